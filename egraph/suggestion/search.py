"""From an example to its suggestion: compare the two terms, generalise, and take the most general rule that is proved.

A rule is judged as it will be printed. Its text is loaded, Z3 must prove it, and its test must pass.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from quotient.check.rule_tests import run_tests
from quotient.engine.entry import solve_query, whole
from quotient.engine.smt import decide
from quotient.ir import deadline, ops
from quotient.ir.errors import LimitError, RuleError, UsageError
from quotient.ir.expr import HAS_ANY, HAS_BITS, IMPURE, TRUE, Expr, make, postorder
from quotient.ir.scope import free_variables
from quotient.proof.wording import told_point
from quotient.query.model import Query
from quotient.query.options import Options, resolve
from quotient.rules.loader import merge, parse_rules, shipped_rules
from quotient.rules.meaning import Interpreter
from quotient.rules.model import Rule, RuleSet
from quotient.rules.verdicts import Verdict
from quotient.rules.verifier import is_proved, verify
from quotient.suggestion import writing
from quotient.suggestion.cheaper import find_cheaper
from quotient.suggestion.drafts import Draft
from quotient.suggestion.example import Example, as_rule
from quotient.suggestion.generalise import Generaliser, can_be_a_rule
from quotient.suggestion.model import Suggestion

_FILE_NAME = "suggested.rules"
_SEARCH_SHARE = 0.6  # of a timeout, for generalising; the rest is for the proofs


def suggestion(query: Query, options: Options, name: str | None) -> Suggestion:
    """Return the suggestion for a query, whose goal is sought if it has none."""
    expr = query.expr
    for term in (expr, *query.assumptions, *[query.goal] * (query.goal is not None)):
        if term is not None and (term.flags & (HAS_ANY | IMPURE) or any(n.op is ops.BOX for n in postorder(term))):
            raise UsageError(f"no rule can be made of {term!r}: put a variable in the place of each `?` or impure term")
    taken = {rule.name for rule in (*options.rules, *shipped_rules())}
    if name is not None:
        writing.check_name(name)
    with deadline.within(options.timeout):
        goal = find_cheaper(query, options) if query.goal is None else query.goal
        if goal is None:
            return Suggestion(expr, None, reason=f"nothing cheaper than {expr!r} was found")
        query = replace(query, goal=goal)
        if (unequal := _difference(query, goal)) is not None:
            return unequal
        failed = Suggestion(expr, goal, reached_by=_reached_by(query, goal, options))
        if (obstacle := _obstacle(expr, goal)) is not None:
            return replace(failed, reason=obstacle)
        generaliser = Generaliser(Example(query, options))
        with suppress(deadline.OutOfTimeError), deadline.within(options.timeout and options.timeout * _SEARCH_SHARE):
            generaliser.run()
        for alike in generaliser.candidates():
            texts = [
                writing.file_text(draft, query, options.rules, name or taken, failed.reached_by, is_split)
                for draft in alike
                for is_split in (False, True)[: 1 + (draft.before is not expr)]
            ]
            if (text := _verified(texts, options, alike[-1] is generaliser.drafts[0])) is not None:
                return replace(failed, text=text, rules=parse_rules(text, _FILE_NAME))
        return replace(failed, reason=_why_not_proved(generaliser.drafts))


def _verified(texts: Sequence[str], options: Options, is_last: bool) -> str | None:
    """Return the first of some files with one meaning whose test passes, if their rule is verified."""
    with suppress(RuleError, LimitError):  # it is past the limits of a rule
        for text in texts:
            if _passes(rules := parse_rules(text, _FILE_NAME), options):
                caveat = _caveat(rules.rules[0], is_last)
                return None if caveat is None else writing.with_comment(text, caveat) if caveat else text
    return None


def _caveat(rule: Rule, is_last: bool) -> str | None:
    """Return "" if a rule is proved, what is known of it if it has bit operators and is bounded, and otherwise None."""
    if not (is_last or (rule.lhs.flags | rule.rhs.flags) & HAS_BITS):
        return "" if is_proved(rule) else None
    found = verify(rule)
    return found.reason if found.verdict in (Verdict.PROVED, Verdict.BOUNDED) else None


def _difference(query: Query, goal: Expr) -> Suggestion | None:
    """Return a refusal if a point is found at which the goal differs from the input, or is undefined."""
    interpret, expr = Interpreter(), query.expr
    facts = (*query.assumptions, interpret(expr).defined)
    for claim, told in (
        (interpret(goal).defined, "is undefined"),
        (make(ops.EQ, (expr, goal), None, ops.BOOL), "differs"),
    ):
        if claim is not TRUE:
            found = decide(Query(claim, facts, proving=True))
            if found.counterexample is not None or found.verdict is False:
                where = f" at {told_point(found.counterexample)}" if found.counterexample else ""
                reason = f"the two are not equal: {goal!r} {told}{where}"
                return Suggestion(expr, goal, reason=reason, counterexample=found.counterexample)
    return None


def _reached_by(query: Query, goal: Expr, options: Options) -> tuple[str, ...] | None:
    """Return the rules that lead to the goal, if the result is at least as cheap and is shown equal to it."""
    run = solve_query(replace(query, goal=None), options, whole)
    if run.result.cost > goal.cost or run.result is query.expr:
        return None
    return tuple(dict.fromkeys(step.rule for step in run.explain() if step.direction is not None))


def _obstacle(expr: Expr, goal: Expr) -> str | None:
    if can_be_a_rule(expr, goal):
        return None
    if expr is goal:
        return "the two are the same, so no rule is needed"
    if new := [variable for variable in free_variables(goal) if variable not in free_variables(expr)]:
        return f"no rule can bring in `{new[0]}`, which {expr!r} does not have"
    return f"{expr!r} cannot be the left side of a rule, which needs an operator"


def _passes(rules: RuleSet, options: Options) -> bool:
    """Tell whether a file's tests pass beside the rules that are loaded, and as `check` would run them."""
    tests = [(test, None if test.by is None else rules.rules[0]) for test in rules.tests]
    loaded = replace(resolve({"builtin": options.builtin}), rules=merge(options.rules, rules), user_rules=True)
    return all(result.passed for own in (loaded, resolve({"rules": rules})) for result in run_tests(tests, own))


def _why_not_proved(drafts: list[Draft]) -> str:
    if not drafts:
        return "no rule was found: the part in which the two differ is too large"
    found = verify(as_rule(drafts[0]))
    return f"no rule could be proved: {found.reason or 'the engine cannot prove the guard that it needs'}"
