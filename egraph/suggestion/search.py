"""From an example to its suggestion: compare the two terms, generalise, and take the most general rule that is proved.

A rule is judged as it will be printed. Its text is loaded, its test must pass, and Z3 must prove it. Only for bit
operators is the verdict `bounded` enough, if a search among wider inputs finds no fault, and then the file says so.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from quotient.check.rule_tests import run_tests
from quotient.engine.entry import solve_query, whole
from quotient.engine.smt import decide
from quotient.ir import deadline, ops
from quotient.ir.errors import EvaluationError, LimitError, RuleError, UsageError
from quotient.ir.evaluate import evaluate
from quotient.ir.expr import HAS_ANY, HAS_BITS, IMPURE, TRUE, Expr, make, postorder
from quotient.ir.scope import free_variables
from quotient.proof.wording import told_literal, told_point
from quotient.query.model import Query
from quotient.query.options import Options, resolve
from quotient.rules.loader import merge, parse_rules
from quotient.rules.meaning import Interpreter
from quotient.rules.model import RuleSet
from quotient.rules.verdicts import Verdict
from quotient.rules.verifier import fails_at_a_greater_width, is_proved, verify
from quotient.suggestion.cheaper import find_cheaper
from quotient.suggestion.drafts import Draft, can_be_a_rule
from quotient.suggestion.example import Example, as_rule
from quotient.suggestion.generalise import Generaliser
from quotient.suggestion.model import Suggestion
from quotient.suggestion.writing import Writer, check_name, told_reach

_FILE_NAME = "suggested.rules"
_SHARE = 0.5  # of the time that is left, for the search for a goal and again for generalising


def suggestion(query: Query, options: Options, name: str | None) -> Suggestion:
    """Return the suggestion for a query, whose goal is sought if it has none."""
    for term in (query.expr, *query.assumptions, *[goal for goal in [query.goal] if goal is not None]):
        if term.flags & (HAS_ANY | IMPURE) or any(node.op is ops.BOX for node in postorder(term)):
            raise UsageError(f"no rule can be made of {term!r}: put a variable for each `?`, box or impure term")
    check_name(name, options.rules)
    found = Suggestion(query.expr, query.goal)
    try:
        with deadline.within(options.timeout):
            with deadline.within(_share_of_time(options)):
                goal = find_cheaper(query, options) if query.goal is None else query.goal
            if goal is None:
                return replace(found, reason=f"nothing cheaper than {query.expr!r} was found")
            found, query = replace(found, goal=goal), replace(query, goal=goal)
            if (unequal := _difference(query, goal)) is not None:
                return unequal
            found = replace(found, reached_by=_reached_by(query, goal, options))
            found = _with_rule(found, query, options, Writer(query, options.rules, name, found.reached_by))
    except deadline.OutOfTimeError:
        found = replace(found, reason="the time ran out before a rule was proved")
    is_untold = not found and found.reached_by is not None and found.goal is not query.expr
    return replace(found, reason=f"{found.reason}\n{told_reach(found.reached_by or ())}") if is_untold else found


def _share_of_time(options: Options) -> float | None:
    return None if options.timeout is None else deadline.seconds_left() * _SHARE


def _difference(query: Query, goal: Expr) -> Suggestion | None:
    """Return a refusal if a point is found at which the goal differs from the input, or is undefined."""
    interpret, expr = Interpreter(), query.expr
    if interpret(expr).defined is not TRUE:  # this raises the error for an input that is defined nowhere
        decide(Query(make(ops.EQ, (expr, expr), None, ops.BOOL), query.assumptions, proving=True))
    # The last is there so that the point has a value for each variable.
    facts = (
        *query.assumptions,
        interpret(expr).defined,
        *[make(ops.EQ, (v, v), None, ops.BOOL) for v in free_variables(expr, goal)],
    )
    for claim in (interpret(goal).defined, make(ops.EQ, (expr, goal), None, ops.BOOL)):
        found = None if claim is TRUE else decide(Query(claim, facts, proving=True), refutes=True)
        if found is not None and (point := found.counterexample) is not None:
            sides = " but ".join(f"{side!r} is {_told_value(side, point)}" for side in (expr, goal))
            reason = f"the two are not equal\ncounterexample: {told_point(point) or 'any point'}, where {sides}"
            return Suggestion(expr, goal, reason=reason, counterexample=point)
        if found is not None and found.verdict is False:
            return Suggestion(expr, goal, reason="the two are equal at no point")
    return None


def _told_value(term: Expr, point: Mapping[str, Any]) -> str:
    try:
        return told_literal(evaluate(term, point))
    except EvaluationError:
        return "undefined"


def _reached_by(query: Query, goal: Expr, options: Options) -> tuple[str, ...] | None:
    """Return the loaded rules that lead to the goal or to something as cheap, if they do."""
    run = solve_query(replace(query, goal=None), options, whole)
    most = goal.cost if options.default_cost else solve_query(Query(goal, query.assumptions), options, whole).cost
    if run.cost > most or run.result is query.expr:
        return None
    return tuple(dict.fromkeys(step.rule for step in run.explain() if step.direction is not None))


def _with_rule(found: Suggestion, query: Query, options: Options, writer: Writer) -> Suggestion:
    """Return a suggestion with its rule, or else with the reason why it has none."""
    expr, goal = found.expr, query.goal
    assert goal is not None
    if not can_be_a_rule(expr, goal):
        return replace(found, reason=_obstacle(expr, goal))
    generaliser = Generaliser(Example(query, options))
    with suppress(deadline.OutOfTimeError), deadline.within(_share_of_time(options)):
        generaliser.run()
    if not generaliser.drafts:
        return replace(found, reason="no rule was found: the part in which the two differ is too large")
    for alike in generaliser.candidates():
        if (text := _verified(alike, writer, options)) is not None:
            return replace(found, text=text, rules=parse_rules(text, _FILE_NAME))
        deadline.check()
    why = verify(as_rule(generaliser.drafts[0])).reason or "the engine does not apply it to the example"
    return replace(found, reason=f"no rule could be verified: {why}")


def _obstacle(expr: Expr, goal: Expr) -> str:
    if expr is goal:
        return "the two are the same, so no rule is needed"
    if new := [variable for variable in free_variables(goal) if variable not in free_variables(expr)]:
        return f"no rule can bring in `{new[0]}`, which {expr!r} does not have"
    return f"{expr!r} cannot be the left side of a rule, which needs an operator"


def _verified(alike: Iterable[Draft], writer: Writer, options: Options) -> str | None:
    """Return the file of the first of some drafts with one meaning whose tests pass, if that is verified."""
    with suppress(RuleError, LimitError):  # it is past the limits of a rule, or of the time
        for draft in alike:
            for is_split in (False, True)[: 1 + writer.is_about_a_part(draft)]:
                if _passes(rules := parse_rules(text := writer.text(draft, is_split), _FILE_NAME), options):
                    rule = rules.rules[0]
                    if not (rule.lhs.flags | rule.rhs.flags) & HAS_BITS:
                        return text if is_proved(rule) else None
                    found = verify(rule)
                    is_bounded = found.verdict is Verdict.BOUNDED and not fails_at_a_greater_width(rule)
                    is_enough = is_bounded or found.verdict is Verdict.PROVED
                    return writer.text(draft, is_split, found.reason) if is_enough else None
    return None


def _passes(rules: RuleSet, options: Options) -> bool:
    """Tell whether a file's tests pass beside the rules that are loaded, and as `check` would run them."""
    tests = [(test, None if test.by is None else rules.rules[0]) for test in rules.tests]
    loaded = replace(resolve({"builtin": options.builtin}), rules=merge(options.rules, rules), user_rules=True)
    return all(result.passed for own in (loaded, resolve({"rules": rules})) for result in run_tests(tests, own))
