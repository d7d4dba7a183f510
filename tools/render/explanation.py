"""A chain of steps, drawn as a calculation."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from rich.console import Console
from rich.text import Text

from quotient.ir.declared import Property
from quotient.ir.expr import Expr
from quotient.ir.paths import at
from quotient.proof.model import Explanation, Step, place_of
from quotient.tools.render.console import UNLIMITED
from quotient.tools.render.expressions import marked, shortened

_MARGIN = 2
_INDENT = 4
_MAX_GIVEN = 6
_MAX_LEMMAS = 8  # lines for one step


def show_explanation(console: Console, explanation: Explanation, whole: bool = False) -> None:
    """Print each expression with carets under what the next step changes, cut to the console unless `whole`."""
    width = UNLIMITED if whole else console.width - _MARGIN
    for number, step in enumerate(explanation.steps, 1):
        line, carets = marked(step.before, step.paths, width)
        console.print(Text("= " if number > 1 else "  ") + line, soft_wrap=True)
        if line.cell_len <= console.width - _MARGIN:  # under a wrapped line they would point at nothing
            console.print(Text("  ") + carets, soft_wrap=True)
        for note in _notes(number, step, width - _INDENT, cut=line.plain != str(step.before)):
            _indented(console, note)
        lemmas = list(islice(_lemmas(step, 0, set()), None if whole else _MAX_LEMMAS + 1))
        for depth, lemma in lemmas if whole else lemmas[:_MAX_LEMMAS]:
            _indented(console, _told(lemma, width - _INDENT), min(2 * depth, console.width // 4))
        if lemmas[_MAX_LEMMAS:] and not whole:
            _indented(console, Text("and more; -v shows all", "dim"))
    console.print(Text("= " if explanation.steps else "  ") + Text(str(explanation.result), "bold"), soft_wrap=True)


def _indented(console: Console, text: Text, further: int = 0) -> None:
    for line in text.wrap(console, console.width - _INDENT - further):
        line.rstrip()
        console.print(Text(" " * (_INDENT + further)) + line, soft_wrap=True)


def _notes(number: int, step: Step, width: int, cut: bool) -> list[Text]:
    title = Text(f"{number}. ").append(step.rule, "cyan" if step.direction is None else "bold cyan")
    if step.direction is not None:
        title.append(", right to left" * (step.direction == "backward") + ", negated" * step.negated)
        title.append(f"  {place_of(step.file or '', step.line)}", "dim")
    notes = [title]
    if cut:  # the next line may be about another part, so tell here what this one became
        notes.append(Text(f"gives {shortened(at(step.after, step.paths[0]), width - len('gives '))}"))
    if step.bindings:
        notes.append(Text("with " + ", ".join(f"{n} = {shortened(e, width)}" for n, e in step.bindings.items())))
    claims: dict[tuple[tuple[str, ...], tuple[Expr, ...]], list[str]] = {}
    for fact in step.facts:
        claims.setdefault((fact.known, fact.given), []).append(shortened(fact.claim, width))
    for (known, given), texts in claims.items():
        note = Text.assemble((f"as {' and '.join(texts)}", "green"), f"; known {', '.join(known)}" if known else "")
        if given:
            more = f" and {len(given) - _MAX_GIVEN} more" if len(given) > _MAX_GIVEN else ""
            note.append(f"; given {', '.join(shortened(fact, width) for fact in given[:_MAX_GIVEN])}{more}", "dim")
        notes.append(note)
    if step.unless is not None:
        notes.append(Text(f"unless {shortened(step.unless, width)}, which was not proved", "yellow"))
    return notes


def _lemmas(step: Step, depth: int, seen: set[tuple[Expr, Expr]]) -> Iterator[tuple[int, Explanation]]:
    """Yield each lemma of a step once, followed by those on which it rests, with how deep it is."""
    for lemma in step.lemmas:
        if (lemma.input, lemma.result) not in seen:
            seen.add((lemma.input, lemma.result))
            yield depth, lemma
            for inner in lemma.steps:
                yield from _lemmas(inner, depth + 1, seen)


def _told(lemma: Explanation, width: int) -> Text:
    # The facts of a property share a name, so they are told apart by their places.
    names = ", ".join(dict.fromkeys(s.label if s.rule.startswith("fact ") else s.rule for s in lemma.steps))
    start, end = shortened(lemma.input, width), shortened(lemma.result, width)
    told = f"becomes {end}"
    if isinstance(lemma.input.op, Property):
        told = "holds" if lemma.input.op.is_relation else f"is {end}"
    text = Text(f"where {start} {told}, by {names}")
    for unless in dict.fromkeys(step.unless for step in lemma.steps if step.unless is not None):
        text.append(f"; unless {shortened(unless, width)}, which was not proved", "yellow")
    return text
