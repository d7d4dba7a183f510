"""The `.rules` file of a suggestion: a named rule with plain variables, and the example as its test."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

from quotient.ir import expr as exprs
from quotient.ir import ops
from quotient.ir.declared import DeclaredOp
from quotient.ir.errors import UsageError
from quotient.ir.expr import TRUE, Expr, postorder, var
from quotient.ir.scope import bound_by, free_variables
from quotient.query.model import Query
from quotient.rules.loader import shipped_rules
from quotient.rules.model import RuleSet, is_literal_variable
from quotient.suggestion.drafts import Draft

_LINE = 120
_DEARER = (
    "# The goal costs more than the input, so this rule alone simplifies nothing, and it can slow saturation down."
)
_WORDS = {ops.FLOORDIV: "div", ops.FLOORMOD: "mod"}


def check_name(name: object, loaded: RuleSet) -> None:
    """Raise an error unless a new rule can have this name, or it is None."""
    if not (name is None or (isinstance(name, str) and re.fullmatch(r"\w[\w-]*", name, re.ASCII))):
        raise UsageError(f"a rule's name is made of letters, digits, `-` and `_`, with no `-` first, unlike {name!r}")
    if any(rule.name == name for rule in (*loaded, *shipped_rules())):
        raise UsageError(f"there is a rule called `{name}` already: choose another name")


def told_reach(names: Sequence[str]) -> str:
    """Return the sentence that says by which rules the loaded ones reach the goal."""
    return f"The loaded rules already get there, by {', '.join(names) or 'the normal form and the facts alone'}."


@dataclass(frozen=True)
class Writer:
    """Writes the files for one example."""

    query: Query
    language: RuleSet
    name: str | None  # None to make one up
    reached_by: Sequence[str] | None

    def is_about_a_part(self, draft: Draft) -> bool:
        return draft.before is not self.query.expr

    def text(self, draft: Draft, is_split: bool, caveat: str = "") -> str:
        """Return a draft's file. If the test `is_split`, the rule alone need rewrite only its part of the example."""
        query, draft = self.query, _with_plain_names(draft, {op.name for op in self.language.operators})
        name = self.name or _name_for(draft, {rule.name for rule in (*self.language, *shipped_rules())})
        lines = [] if self.reached_by is None else [f"# {told_reach(self.reached_by)}", ""]
        lines += _declarations([query.expr, draft.rhs, *query.assumptions], self.language)
        lines += [f"# {caveat[0].upper()}{caveat[1:]}."] if caveat else []
        lines += [_DEARER] * (draft.after.cost > draft.before.cost and self.reached_by is None)
        guard = [f"if {draft.guard}"] * (draft.guard is not TRUE)
        lines.append(_wrapped([f"rule {name}:", f"{draft.lhs} => {draft.rhs}", *guard]))
        part = replace(query, expr=draft.before, goal=draft.after)
        lines += [_test(part, name), _test(query, None)] if is_split else [_test(query, name)]
        return "\n".join([*lines, ""])


def _declarations(terms: Sequence[Expr], language: RuleSet) -> list[str]:
    """Return the user's declarations if the terms need any, so that the file stands alone and beside the user's own."""
    if not any(isinstance(node.op, DeclaredOp) for node in postorder(*terms)):
        return []
    spans = [language.declared_at[op.name] for op in language.operators]
    return [*[f"sort {sort}" for sort in language.sorts], *[span.text for span in spans], ""]


def _with_plain_names(draft: Draft, reserved: Container[str]) -> Draft:
    """Return a draft whose variables are named as rules' usually are, in the order in which they stand."""
    taken = {binder.value for node in postorder(draft.lhs, draft.rhs) for binder in bound_by(node)}
    names = {}
    for variable in free_variables(draft.lhs, draft.guard):
        is_literal = is_literal_variable(variable)
        letters = "abcdefg" if is_literal else "pqr" if variable.sort == ops.BOOL else "xyzwuvst"
        free = (f"{'$' * is_literal}{name}" for name in _numbered(letters, ""))
        taken.add(name := next(name for name in free if name not in taken and name not in reserved))
        names[variable] = var(name, variable.sort)
    lhs, rhs, guard = (exprs.replace(part, names) for part in (draft.lhs, draft.rhs, draft.guard))
    return replace(draft, lhs=lhs, rhs=rhs, guard=guard)


def _name_for(draft: Draft, taken: Container[str]) -> str:
    """Return a name after the left side's chief operators, such as `mod-of-add`, that no loaded rule has."""
    inner = max((arg for arg in draft.lhs.args if arg.args), key=lambda arg: arg.cost, default=None)
    words = [_WORDS.get(node.op, node.op.name) for node in (draft.lhs, inner) if node is not None]
    name = "-of-".join(words) if inner is not None else f"rewrite-{words[0]}"
    return next(found for found in _numbered([name], "-") if found not in taken)


def _numbered(stems: Sequence[str], separator: str) -> Iterator[str]:
    yield from stems
    yield from (f"{stem}{separator}{number}" for number in count(2) for stem in stems)


def _test(query: Query, name: str | None) -> str:
    facts = [f"assuming {', '.join(map(str, query.assumptions))}"] * bool(query.assumptions)
    return _wrapped([f"test {query.expr} => {query.goal}", *facts, *[f"by {name}"] * (name is not None)])


def _wrapped(parts: Sequence[str]) -> str:
    line = " ".join(parts)
    return line if len(line) <= _LINE else "\n    ".join(parts)
