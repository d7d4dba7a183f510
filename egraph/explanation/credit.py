"""Showing a user's rule where the normal form or a shipped rule got there first and did the same."""

from __future__ import annotations

from collections.abc import Iterator

from quotient.core import Core
from quotient.explanation.edits import Chain, Edit, Use
from quotient.explanation.forms import Forms
from quotient.explanation.places import Path, at
from quotient.ir.expr import Expr
from quotient.lowering.lowering import Lowering
from quotient.lowering.steps import Builtin
from quotient.matching.library import Law, library_for
from quotient.options import Options
from quotient.rules.loader import shipped_rules
from quotient.saturation.greedy import written_matches
from quotient.saturation.instances import Refusal, attempt


class UsersLaws:
    """The laws that are not shipped, matched as they are written."""

    def __init__(self, lowering: Lowering, options: Options) -> None:
        shipped = set(shipped_rules()) if options.builtin else set()
        self.laws = dict.fromkeys(law for law in library_for(options.rules).laws if law.rewrite.rule not in shipped)
        self._core = Core(lowering, options.builtin)

    def uses(self, node: Expr) -> Iterator[tuple[Law, dict[Expr, Expr], Expr]]:
        """Each law that applies at the root of a term, with its bindings and what it makes of the term."""
        for law in self.laws:
            for bindings in written_matches(law.rewrite.lhs, node, {}) if law.rewrite.lhs.op is node.op else ():
                after = attempt(self._core, law, bindings, node)
                if not isinstance(after, Refusal) and after is not node:
                    yield law, bindings, after


class Credit:
    def __init__(self, lowering: Lowering, options: Options, forms: Forms) -> None:
        self._users = UsersLaws(lowering, options)
        self._forms = forms

    def take_ring_steps(self, chain: Chain) -> None:
        """Apply the rules that shorten a subterm as normalising would, children first."""
        stack: list[tuple[Path, bool]] = [((), False)]
        while stack:
            path, entered = stack.pop()
            node = at(chain.current, path)
            chain.spend(1 + len(path) // 8)
            if not entered:
                stack += [(path, True), *[((*path, n), False) for n in reversed(range(len(node.args)))]]
                continue
            for law, bindings, after in self._users.uses(node):
                if after.cost < node.cost and self._forms.same(node, after):
                    chain.edit(path, after, Use(law, bindings))
                    stack.append((path, True))
                    break

    def claimed(self, edit: Edit) -> Edit:
        """The edit under the name of a user's rule that makes it, if there is one."""
        if isinstance(edit.reason, Use) and edit.reason.law in self._users.laws:
            return edit
        old, new = (edit.new, edit.old) if edit.backward else (edit.old, edit.new)
        for law, bindings, after in self._users.uses(old):
            if after is new or (edit.reason is not Builtin.NORMALISE and self._forms.same(after, new)):
                return edit._replace(reason=Use(law, bindings))
        return edit
