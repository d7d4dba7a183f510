"""Fast effort without the built-in normal form: constant folding and the given rules, matched as they are written.

This is innermost rewriting, with no e-graph. Once a node's children are finished, it takes the first rule that is eager
or lowers its cost, and the result is rewritten in turn. With `a + 0 => a` and `a * 1 => a`, the term `(x + 0) * 1`
becomes `x * 1` and then `x`. The late rules get a second pass over the result.
"""

from __future__ import annotations

from collections.abc import Sequence

from quotient.core import Application, Builtin, CompiledRule, Core, Use
from quotient.ir.expr import Expr, postorder, with_args
from quotient.ir.ops import Op
from quotient.query.report import Outcome
from quotient.rules.model import Stage
from quotient.rules.patterns import folded
from quotient.saturation.ematching import written_matches
from quotient.saturation.instances import Refusal, attempt
from quotient.saturation.merges import Merge

Bindings = dict[Expr, Expr]

_ENTER, _REWRITE, _FINISH = range(3)


class Greedy:
    """Rewrites a term at once. `result` equals the input, and `merges` are the steps to it, in order."""

    def __init__(self, core: Core, root: Expr) -> None:
        self.merges: list[Merge] = []
        self._core = core
        self._limits = core.limits
        self._limits.allow_for(sum(1 for _ in postorder(root)))
        rules = sorted((r for r in core.rules if r.applies_as_written), key=lambda rule: rule.stage is not Stage.EAGER)
        normal = self._rewrite(root, [rule for rule in rules if rule.stage in (Stage.EAGER, Stage.PLAIN)])
        late = [rule for rule in rules if rule.stage is Stage.LATE]
        self.result = self._rewrite(normal, late) if late else normal

    def _rewrite(self, root: Expr, rules: Sequence[CompiledRule]) -> Expr:
        """Rewrite the children first, and then apply the first rule that helps, until nothing changes."""
        by_op: dict[Op, list[CompiledRule]] = {}
        for rule in rules:
            by_op.setdefault(rule.rewrite.lhs.op, []).append(rule)
        results: dict[Expr, Expr] = {}
        work = [(_ENTER, root, root)]
        while work:
            phase, node, after = work.pop()
            if phase == _FINISH:
                results[node] = results[after]
            elif phase == _REWRITE:
                after = with_args(node, [results[arg] for arg in node.args])
                if after is node:
                    after = self._step(node, by_op.get(node.op, ()))
                if after is not node:
                    work += [(_FINISH, node, after), (_ENTER, after, after)]
            elif node not in results:
                results[node] = node  # a term met again on the way is left as it is, which ends any cycle
                work += [(_REWRITE, node, node), *[(_ENTER, arg, arg) for arg in reversed(node.args)]]
        return results[root]

    def _step(self, node: Expr, rules: Sequence[CompiledRule]) -> Expr:
        if (value := folded(node)) is not None and value.cost <= node.cost:
            self.merges.append(Merge(node, value, Builtin.FOLD))
            return value
        for rule in rules:
            for bindings in written_matches(rule.rewrite.lhs, node):
                if self._limits.reached is not None:
                    return node
                self._limits.count_match()
                after = self._attempt(rule, bindings, node)
                if after is not node:
                    self.merges.append(Merge(node, after, Use(rule, bindings)))
                    return after
        return node

    def _attempt(self, rule: CompiledRule, bindings: Bindings, node: Expr) -> Expr:
        """Return what the rule makes of the node if that helps, or else the node."""
        log = self._core.log
        if log is not None:
            log.charge_to(rule)
        tried = attempt(self._core, rule, bindings, node)
        if isinstance(tried, Refusal):
            after, cause, outcome = None, tried.cause, tried.outcome
        else:
            helps = tried.cost < node.cost or rule.stage is Stage.EAGER
            after, cause, outcome = tried, None, Outcome.FIRED if helps else Outcome.COST
        if log is not None:
            terms = tuple([bindings[variable] for variable in rule.variables])
            log.applications.append(Application(rule, node, terms, outcome, after, cause, 0))
            log.charge_to(None)
        return after if after is not None and outcome is Outcome.FIRED else node
