"""Showing a user's rule where the normal form or a shipped rule got there first and did the same."""

from __future__ import annotations

from collections.abc import Iterator

from quotient.core import Builtin, Chain, CompiledRule, Core, Edit, Use, compiled_rules
from quotient.ir.expr import Expr
from quotient.ir.forms import Forms
from quotient.ir.paths import Path, at
from quotient.query.options import Options
from quotient.rules.loader import shipped_rules
from quotient.saturation.ematching import written_matches
from quotient.saturation.instances import Refusal, attempt


class UsersRules:
    """The rules that are not shipped, matched as they are written."""

    def __init__(self, core: Core, options: Options) -> None:
        shipped = set(shipped_rules()) if options.builtin else set()
        self.rules = dict.fromkeys(rule for rule in compiled_rules(options.rules) if rule.rewrite.rule not in shipped)
        self._core = core

    def uses(self, node: Expr) -> Iterator[tuple[CompiledRule, dict[Expr, Expr], Expr]]:
        """Yield each rule that applies at the root of a term, with its bindings and what it makes of the term."""
        for rule in self.rules:
            may_apply = rule.rewrite.lhs.op is node.op and rule.applies_as_written
            for bindings in written_matches(rule.rewrite.lhs, node) if may_apply else ():
                after = attempt(self._core, rule, bindings, node)
                if not isinstance(after, Refusal) and after is not node:
                    yield rule, bindings, after


class Credit:
    """Puts a user's rules into a chain wherever they do what another step did."""

    def __init__(self, core: Core, options: Options, forms: Forms) -> None:
        self._users = UsersRules(core, options)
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
            for rule, bindings, after in self._users.uses(node):
                if after.cost < node.cost and self._forms.same(node, after):
                    chain.edit(path, after, Use(rule, bindings))
                    stack.append((path, True))
                    break

    def claimed(self, edit: Edit) -> Edit:
        """Return the edit under the name of a user's rule that makes it, if there is one."""
        if isinstance(edit.reason, Use) and edit.reason.rule in self._users.rules:
            return edit
        old, new = (edit.new, edit.old) if edit.backward else (edit.old, edit.new)
        for rule, bindings, after in self._users.uses(old):
            if after is new or (edit.reason is not Builtin.NORMALISE and self._forms.same(after, new)):
                return edit._replace(reason=Use(rule, bindings))
        return edit
