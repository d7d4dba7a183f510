"""An explanation as data."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from quotient import notebook, rules
from quotient.ir.expr import Expr
from quotient.ir.paths import Path, at
from quotient.proof.verdicts import false_declarations, verdicts_of
from quotient.query.options import Options
from quotient.rules.verdicts import Verdict

AFTER = ""  # the key in `Step.origins` that is no variable's name


def place_of(file: str, line: int | None) -> str:
    """Return `file:line`, with a shipped file by its name alone and a user's as it was given."""
    folder, name = os.path.split(file)
    return f"{name if folder == os.path.dirname(rules.__file__) else file}:{line}"


@dataclass(frozen=True)
class Fact:
    """A claim that a step needed."""

    claim: Expr
    given: tuple[Expr, ...] = ()  # the assumptions and branch conditions that bear on it
    known: tuple[str, ...] = ()  # bounds on its parts, such as `0 <= j <= 3`

    def __str__(self) -> str:
        given = f", given {', '.join(map(str, self.given))}" if self.given else ""
        return f"{self.claim}{given}" + (f"; known {', '.join(self.known)}" if self.known else "")


@dataclass(frozen=True)
class Step:
    """One rewrite of the whole expression, at each of `paths` in turn."""

    rule: str  # a rule's name or, where `direction` is None, a `Builtin`
    before: Expr
    after: Expr
    paths: tuple[Path, ...]
    direction: Literal["forward", "backward"] | None = None
    file: str | None = None
    line: int | None = None
    bindings: Mapping[str, Expr] = field(default_factory=dict)
    negated: bool = False  # whether the subterm is the negation of the rule's side
    facts: tuple[Fact, ...] = ()
    # For `after` and each binding: which of the `?`s and impure terms of `before` each of its own is, or -1 if new.
    origins: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    # For each clause of the guard that holds only by other rules: a chain from it to a claim that the prover shows.
    # Likewise from each property that the rule reads to its value, and from the left of each `is` to its pattern.
    lemmas: tuple[Explanation, ...] = ()
    unless: Expr | None = None  # what was not proved when the rule fired, and is taken to be false

    def to_json(self, verdicts: Mapping[str, Verdict] | None = None) -> dict[str, Any]:
        """Return the step for `json.dump`, with its rule's verdict if that is among the given ones."""
        data: dict[str, Any] = {"rule": self.rule, "before": str(self.before), "after": str(self.after)}
        data["paths"] = [list(path) for path in self.paths]
        if self.direction is not None:
            data |= {"file": self.file, "line": self.line, "direction": self.direction, "negated": self.negated}
            data["bindings"] = {name: str(value) for name, value in self.bindings.items()}
            if verdicts is not None and (verdict := verdicts.get(self.rule)) is not None:
                data |= {"verdict": verdict.value, "verified": verdict is Verdict.PROVED}
        data["facts"] = [
            {"claim": str(fact.claim), "given": list(map(str, fact.given)), "known": list(fact.known)}
            for fact in self.facts
        ]
        if self.lemmas:
            data["lemmas"] = [lemma._json(lemma.verdicts if verdicts is None else verdicts) for lemma in self.lemmas]
        if self.unless is not None:
            data["unless"] = str(self.unless)
        if self.origins:
            data["origins"] = {
                "after": list(self.origins.get(AFTER, ())),
                "bindings": {name: list(places) for name, places in self.origins.items() if name != AFTER},
            }
        return data

    @property
    def label(self) -> str:
        """The name, with a rule's direction and place."""
        if self.direction is None:
            return self.rule
        way = ", right to left" if self.direction == "backward" else ""
        return f"{self.rule}{way} ({place_of(self.file or '', self.line)})"


@dataclass(frozen=True)
class Explanation:
    """A chain from `input` to `result`, in which each step's `after` is the next one's `before`."""

    input: Expr
    result: Expr
    steps: tuple[Step, ...]
    assumptions: tuple[Expr, ...]
    _options: Options = field(repr=False, compare=False)
    _matched: tuple[str, ...] = field(default=(), repr=False, compare=False)  # the user's rules that lowering matched

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    @cached_property
    def verdicts(self) -> Mapping[str, Verdict]:
        """The verdict of `check` on each rule that the chain may rest on, by name. A user's rule is verified now.

        A fact may rest on any rule that lowering matched, since it rewrites the assumptions and the guards too.
        """
        steps = list(self._every_step())
        names = [step.rule for step in steps if step.direction is not None]
        names += self._matched if any(step.facts for step in steps) else ()
        terms = [*self.assumptions, *[term for step in steps for term in (step.before, step.after)]]
        return verdicts_of(names, self._options) | false_declarations(terms, self._options)

    @property
    def verified(self) -> bool:
        """Whether every rule that is used is proved."""
        return all(verdict is Verdict.PROVED for verdict in self.verdicts.values())

    def _every_step(self) -> Iterator[Step]:
        for step in self.steps:
            yield step
            for lemma in step.lemmas:
                yield from lemma._every_step()

    def to_json(self) -> dict[str, Any]:
        """Return what `explain --json` prints, for `json.dump`."""
        verdicts = {name: verdict.value for name, verdict in self.verdicts.items()}
        return {**self._json(self.verdicts), "verified": self.verified, "verdicts": verdicts}

    def _json(self, verdicts: Mapping[str, Verdict]) -> dict[str, Any]:
        return {
            "input": str(self.input),
            "result": str(self.result),
            "assume": list(map(str, self.assumptions)),
            "steps": [step.to_json(verdicts) for step in self.steps],
        }

    def __str__(self) -> str:
        lines = [f"  {self.input!r}"]
        for step in self.steps:
            lines += [f"    by {step.label}", *[f"      as {fact}" for fact in step.facts]]
            lines += [f"      unless {step.unless}, which was not proved"] * (step.unless is not None)
            lines += [f"      {line}" for lemma in step.lemmas for line in str(lemma).splitlines()]
            lines.append(f"= {step.after!r}")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        def row(place: int) -> list[str]:
            step = self.steps[place]
            return [f"{place + 1:,}. =", notebook.code(step.after, notebook.WHOLE), _html_notes(step)]

        assumed = [["assuming", notebook.listed(self.assumptions, notebook.code)]] if self.assumptions else []
        chain = [["", notebook.code(self.input, notebook.WHOLE)], *notebook.rows_of(range(len(self.steps)), row)]
        return notebook.table(f"Explanation in {notebook.counted(len(self.steps), 'step')}", [*assumed, *chain])


def _html_notes(step: Step) -> str:
    """Return a step's rule, the part that it changed unless that is the whole, and what it rests on."""
    code, joined = notebook.code, notebook.joined

    def change(path: Path) -> str:
        return joined(code(at(step.before, path)), " ⇒ ", code(at(step.after, path)))

    def lemma(shown: Explanation) -> str:
        return joined(code(shown.input), " ⇒ ", code(shown.result))

    notes = [joined("by ", code(step.label))]
    if any(step.paths):
        notes.append(notebook.listed(step.paths, change, most=1))
    if step.facts:
        notes.append(joined("as ", notebook.listed(step.facts, lambda fact: code(fact.claim), most=3)))
    if step.lemmas:
        notes.append(joined("where ", notebook.listed(step.lemmas, lemma, most=3)))
    if step.unless is not None:
        notes.append(joined("unless ", code(step.unless), ", which was not proved"))
    return notebook.lines(*notes)
