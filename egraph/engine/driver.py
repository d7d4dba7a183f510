"""From a query to its run: lower it, saturate if that may gain, and pick the cheapest safe term.

Start here to follow a query. `_Job` opens a `Core` on it and has the input lowered, where most queries end. If a rule
tied in cost, or the rules, costs or effort call for it, a `Search` saturates an e-graph that starts with both the
input and its lowered form. `Selection` keeps the cheapest term so far that is safe to put in the input's place.
"""

from __future__ import annotations

import gc
import math
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

from quotient.core import CompiledRule, Core, Limits, compiled_rules
from quotient.engine.run import Run
from quotient.extraction.terms import Selection, require_solver
from quotient.ir import deadline, ops
from quotient.ir.declared import DeclaredOp, needs_egraph
from quotient.ir.errors import ContradictionError, CostError, LimitError, PropertyError, UndefinedError
from quotient.ir.expr import HAS_BINDER, Expr, postorder
from quotient.ir.notations.frames import framed
from quotient.query.abbreviations import expanded
from quotient.query.model import Query
from quotient.query.options import Options, within_frame
from quotient.query.report import Report, Stop
from quotient.rules.model import RuleSet
from quotient.saturation.ematching import written_matches
from quotient.saturation.greedy import Greedy
from quotient.saturation.merges import Lowered, Merge
from quotient.saturation.search import Search

if TYPE_CHECKING:
    from quotient.proof.blame import Audit

T = TypeVar("T")

_OVERTIME = 0.4  # seconds past the timeout in which a stage may wind up, and so keep what it has gained


def solve(query: Query, options: Options, keep: Callable[[Run], T]) -> T:
    """Return what `keep` takes from a query's run. The rest is freed while it is still in the processor's cache."""
    if query.proving and (options.is_restricted or not options.default_cost):  # a verdict is never computed
        options = replace(options, cost="tree", prices=None, width=None, target=None, loops=(), notation=None)
        options = replace(options, computes_costs=False)
    options = within_frame(options, query.frame)
    require_solver(options)
    with _CollectorPaused():
        return keep(run_query(query, options))


def run_query(query: Query, options: Options) -> Run:
    """Return the run of one query, or raise its error."""
    if query.expr.flags & HAS_BINDER or query.goal is not None:
        goal = None if query.goal is None else expanded(query.goal, options.rules)
        query = replace(query, expr=expanded(query.expr, options.rules), goal=goal)
    if options.computes_costs and not _may_reach_a_formula(query, options.rules):
        options = replace(options, computes_costs=False)
    try:
        job = _without_users_rules(query, options) or _Job(query, options)
        return job.saturate_and_report(options)
    except (ContradictionError, UndefinedError):
        if _is_audited(options):
            from quotient.proof.blame import blame_for_error  # so that other runs do not load it

            blame_for_error(query, options)
        raise
    except RecursionError:
        raise LimitError("the rules or definitions nest too deeply for Python's stack") from None


def _may_reach_a_formula(query: Query, rules: RuleSet) -> bool:
    """Tell whether a query's e-graph may come to hold an operator whose cost is computed.

    It cannot if the query has nothing that is declared, and each rule of the user's needs something that is.
    """

    def uses_a_declaration(*roots: Expr) -> bool:
        return any(isinstance(node.op, DeclaredOp) or node.sort in rules.sorts for node in postorder(*roots))

    terms = (query.expr, *query.assumptions, *([] if query.goal is None else [query.goal]))
    left_sides = (rule.rewrite.lhs for own in _users_rules(rules).values() for rule in own)
    return uses_a_declaration(*terms) or not all(map(uses_a_declaration, left_sides))


def _without_users_rules(query: Query, options: Options) -> _Job | None:
    """Lower a query as the shipped rules alone would have it, unless a rule of the user's turns out to match.

    Only such a rule calls for a wide search, so one that cannot match changes neither the result nor the time.
    """
    if not (options.user_rules and options.builtin):
        return None
    rules, plain = _users_rules(options.rules), replace(options, user_rules=False)

    def has_match(root: Expr) -> bool:
        nodes = list(postorder(root))
        pairs = ((rule, node) for node in nodes for op in (node.op, ops.VAR) for rule in rules.get(op, ()))
        found = (True for rule, node in pairs for _ in written_matches(rule.rewrite.lhs, node))
        return any(needs_egraph(node.op) for node in nodes) or any(found)

    if not (plain.default_cost and (rules or any(map(needs_egraph, options.rules.operators)))):
        return None
    if has_match(query.expr) or any(map(has_match, query.assumptions)):
        return None
    job = _Job(query, plain)
    return None if job.core.matched_users_rules or has_match(job.lowered) else job


@lru_cache(maxsize=32)
def _users_rules(rules: RuleSet) -> dict[ops.Op, list[CompiledRule]]:
    """Return the rules that are not shipped, by the operator at the top of their left sides."""
    by_operator: dict[ops.Op, list[CompiledRule]] = {}
    for rule in compiled_rules(rules):
        if not (rule.is_shipped or rule.rewrite.rule.is_fact):
            by_operator.setdefault(rule.rewrite.lhs.op, []).append(rule)
    return by_operator


def _is_audited(options: Options) -> bool:
    """Whether a rule of the user's could be caught making unequal numbers or truths equal."""
    if options.validate or not (options.user_rules and options.blames):
        return options.validate
    sorts = {rule.rewrite.lhs.sort for rules in _users_rules(options.rules).values() for rule in rules}
    return not sorts.isdisjoint((*ops.LITERALS, ops.SAME))


class _CollectorPaused:
    """Terms are made by the thousand and live until their query ends, so looking for garbage meanwhile finds none."""

    def __enter__(self) -> None:
        self._was_enabled = gc.isenabled()
        if self._was_enabled:  # otherwise another thread may have paused it, and be about to enable it
            gc.disable()

    def __exit__(self, *_: object) -> None:
        if self._was_enabled:
            gc.enable()


class _Job:
    """One query on its way. Making it lowers the query, and `saturate_and_report` does the rest."""

    def __init__(self, query: Query, options: Options) -> None:
        self._query = query
        self._options = options
        self._limits = Limits(options)
        self._greedy: list[Merge] = []
        self._audit: Audit | None = None
        self._is_restricted = False  # whether lowering declines the steps that make a result illegal
        self._is_worth_a_search = True  # at the default effort
        try:
            with deadline.within(None if options.timeout is None else options.timeout + _OVERTIME):
                self._open_core(query)
                self._stop = self._lower() if options.builtin else self._rewrite_as_written()
        except deadline.OutOfTimeError:
            if not hasattr(self, "_selection"):
                self._open_core(
                    replace(query, assumptions=(), assumption_cache=None)
                )  # the input is its own answer, and needs none
            self._stop = Stop.TIME_LIMIT

    def _open_core(self, query: Query) -> None:
        self.core = Core(
            query, self._options, self._limits, lazily=not (self._options.explores or self._options.is_restricted)
        )
        self.lowered = self.core.input
        self._selection = Selection(self.core, self._options, self.core.input)

    def _lower(self) -> Stop | None:
        """Return the reason to stop here, if there is one."""
        core, options = self.core, self._options
        if self._query.proving and not options.explores and core.is_contingent():
            return Stop.SETTLED
        taken = self._offer_lowered()
        reached = self._limits.reached
        if reached is Stop.TIME_LIMIT or (reached is not None and options.effort != "max"):
            return reached
        if options.effort == "fast":
            return Stop.LOWERED
        if self._selection.best.op is ops.CONST and options.prices is None:  # nothing is cheaper, shared or not
            return Stop.SETTLED
        self._is_worth_a_search = reached is None and (
            not taken or options.explores or not options.default_cost or core.has_ties()
        )
        return None if self._is_worth_a_search or options.effort == "max" else Stop.SETTLED

    def _offer_lowered(self) -> bool:
        """Lower the input, or without the built-in normal form rewrite it as written; return whether that is taken."""
        core = self.core
        if self._options.builtin:
            self.lowered = core.lower_input(self._query.proving)
            self._greedy = [Merge(core.input, self.lowered, Lowered())]
        else:
            greedy = Greedy(core, core.input)
            self.lowered, self._greedy = greedy.result, greedy.merges
        if self._options.loops:
            self._selection.offer(core.input)  # which may gain by regrouping alone
        if self._options.effort == "fast" and self._has_a_replaced_node():
            self._selection.give_up_best()
        taken = self._selection.offer(self.lowered)
        self._selection.keep_best()
        if self._options.is_restricted and (self._selection.met_illegal or not taken) and not self._is_restricted:
            self._is_restricted = True
            core.restrict()
            self._selection = Selection(core, self._options, core.input)
            return self._offer_lowered()
        return taken

    def _has_a_replaced_node(self) -> bool:
        """Tell whether a replacing rule applies to a part of the input as it is written."""
        if not self._options.rules.replaces:
            return False
        from quotient.proof.credit import UsersRules  # so that other runs do not load it

        uses = map(UsersRules(self.core, self._options).uses, postorder(self.core.input))
        return any(rule.rewrite.rule.replacing for found in uses for rule, _, _ in found)

    def _rewrite_as_written(self) -> Stop | None:
        """Run fast effort without the built-in normal form."""
        if self._options.effort != "fast":
            return None
        self._offer_lowered()
        return self._limits.reached or Stop.LOWERED

    def saturate_and_report(self, given: Options) -> Run:
        """Return the run. It keeps the options as they were `given`, for what is asked of it later."""
        options, stop, search = self._options, self._stop, None
        if _is_audited(options):
            from quotient.proof.blame import Audit  # so that other runs do not load it

            self._audit = Audit(self._query, options, self.core)
            self._audit.lowered(self._greedy)
        report = Report(self._query.expr.cost, self._selection.best.cost, stop or Stop.LOWERED)
        if stop is None:
            with closing(search := Search(self.core, options)):
                self._saturate(search)
            report.stop, report.iterations = search.stop, search.iterations
        else:
            self._selection.price_alone()
            self._selection.optimal = stop in (Stop.SETTLED, Stop.LOWERED) and (options.cost == "tree" or options.exact)
            if self._audit is not None and options.builtin:
                self._audit.as_written(self.core.input)
        if options.computes_costs:
            costs = map(self._selection.cost_of, (self.core.input, self.lowered))
            report.input_cost, report.lowered_cost = (math.inf if cost is None else cost for cost in costs)
        return Run(self._query, given, self._selection, search, report, run_query, self._greedy)

    def _saturate(self, search: Search) -> None:
        """Max effort first does all that the default does, so that its result is never dearer."""
        try:
            search.add_lowered(self.core.input)
            if self._is_worth_a_search:
                self._search(search)
            if self._options.effort == "max" and search.stop not in (Stop.TIME_LIMIT, Stop.GOAL):
                self._limits.go_uphill(len(search.iterations))
                self._search(search)
        except PropertyError as error:
            from quotient.proof.conflict import with_rules  # so that other runs do not load it

            raise with_rules(error, search) from None
        except KeyboardInterrupt as interrupt:
            search.abandon()
            selection, found = self._selection, [search.best_so_far] if search.roots else []
            with suppress(CostError, PropertyError):  # no term is the best while a cost is unknown
                selection.price_alone(*found)
                for term in found:
                    selection.offer(term)
                vars(interrupt).update(best=framed(selection.result(), self._query.frame), cost=selection.cost)
            raise

    def _search(self, search: Search) -> None:
        goal, audit = self._query.goal, self._audit
        reached = None if goal is None else lambda: search.are_equal(self.core.input, goal)
        search.run(reached, watch=None if audit is None else audit.watch)
        best = search.finish()
        if audit is not None and search.is_open:
            audit.searched(search, best)
        left = self._limits.seconds_left
        self._selection.search(search, best, None if left is None else left + _OVERTIME)
