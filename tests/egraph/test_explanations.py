import json
import random
from itertools import pairwise

import pytest

import quotient as q
from quotient.ir.errors import LimitError, NotShownEqualError, RejectedError, UnsoundRuleError
from quotient.ir.forms import Forms
from quotient.rules.loader import parse_rules
from random_queries import cases, index_case, points, random_case, value_at

RULES = parse_rules(
    """\
op tick() -> int impure
op square(x: int) -> int cost 12 = x * x
op size(int) -> int cost 9
rule my-remainder: x - x // y * y => x % y
rule my-cancel: x - x => 0
rule small: size(x) => x if x < 4
rule open-square: square(x) => (let x = x in x * x)
rule dead-let: (let x = e in b) => b
""",
    "my.rules",
)


def explained(expr, other=None, **keywords):
    """The explanation, once it is found to be a chain that the checker accepts, also from JSON."""
    run = q.saturate(expr, **keywords)
    explanation = run.explain(other)
    data = json.loads(json.dumps(explanation.to_json()))
    end = run.result if other is None else q.parse(other, keywords.get("rules"))
    texts = [str(run.input), *[step[side] for step in data["steps"] for side in ("before", "after")], str(end)]
    assert texts[::2] == texts[1::2]
    assert q.check_explanation(explanation)
    assert q.check_explanation(data, **{key: keywords[key] for key in ("rules", "builtin") if key in keywords})
    return explanation


def names(explanation):
    return [step.rule for step in explanation.steps]


def test_a_rule_step_has_its_source_bindings_and_facts():
    (step,) = explained("y + size(j)", "y + j", assume=["0 <= j < 3", "k > 7"], rules=RULES).steps
    assert (step.rule, step.file, step.line, step.direction, step.paths) == ("small", "my.rules", 6, "forward", ((1,),))
    assert step.bindings == {"x": q.parse("j")}
    assert [str(fact) for fact in step.facts] == ["j < 4, given 0 <= j, j < 3; known 0 <= j <= 2"]


def test_a_guard_rests_on_its_branch():
    (step,) = explained("select(j < 2, size(j), size(j))", rules=RULES, effort="fast").steps
    assert step.paths == ((1,),)
    assert step.facts[0].given == (q.parse("j < 2"),)


def test_every_occurrence_is_rewritten_in_one_step():
    (step,) = explained("f(i % 8) + g(i % 8, i % 8)", assume="0 <= i < 8").steps
    assert step.paths == ((0, 1), (1, 1), (1, 2))


def test_a_comparison_is_rewritten_in_the_users_spelling():
    assert str(explained("3 * y > i % 8 + k", assume="0 <= i < 8").steps[0].after) == "3 * y > i + k"


@pytest.mark.parametrize(
    ("expr", "steps"),
    [
        ("x", []),
        ("x + 2 * 3", ["fold"]),
        ("(x + 1) * (x - 1) - x * x + y", ["normalise"]),
        ("x % 4 < 4", ["facts"]),
        ("(x, y)[1]", ["project"]),
        ("let a = x in a + 1", ["inline"]),
        ("? + 0 - ?", ["normalise"]),
    ],
)
def test_built_in_steps_are_named(expr, steps):
    assert names(explained(expr)) == steps


@pytest.mark.parametrize(
    ("expr", "keywords"),
    [
        ("-truncmod(y, y)", {}),
        ("? * 4 // 4 - ? * 2 // 2 + ? * 0", {}),
        ("a + b + c", {"assume": "a + b == 0"}),
        ("select(n != 0, x * n // n, 7)", {}),
        ("-(2 * 3) + (y - y)", {"rules": RULES, "builtin": False}),
        ("-(y - y)", {"rules": RULES, "builtin": False}),
        ("square(y + 1)", {"rules": RULES, "builtin": False, "effort": "fast"}),
        ("x + (let x = x in 2)", {"rules": RULES, "builtin": False}),
        ("((lambda g: n)(lambda n: x) - tick() * 0) * 2", {"rules": RULES}),
        ("select(n == y or x != 0, 2, f(lambda y: x))", {}),
        ("(x + y) * (x + y) + x // 1", {"cost": "dag"}),
    ],
)
def test_awkward_runs_are_explained(expr, keywords):
    assert explained(expr, **keywords).steps


def test_a_very_deep_input():
    expr = q.parse("x")
    for _ in range(40):
        expr = (expr + q.parse("y")) // 3 * 2 // 2
    assert explained(expr, effort="fast").steps


def test_a_chain_too_long_to_write_is_refused(monkeypatch):
    monkeypatch.setattr("quotient.core.derivation.edits.MAX_CHAIN_WORK", 2_000)
    expr = q.parse("x % 4 % 4")
    for _ in range(30):
        expr = q.call("f", expr, expr)
    with pytest.raises(LimitError, match="too long"):
        q.saturate(expr).explain()


def test_random_chains_are_accepted_and_keep_their_value():
    def make(rng: random.Random):
        return (index_case if rng.random() < 0.1 else random_case)(rng, claim=rng.random() < 0.3)

    for case in cases(make, 150, seed=5):
        chain = explained(case.expr, assume=case.assumptions, validate=True)
        assert not any(a == b == "normalise" for a, b in pairwise(names(chain)))
        for point in points(case, 4):
            if (wanted := value_at(case.expr, point)) is not None:
                assert [value_at(step.after, point) for step in chain] == [wanted] * len(chain.steps)


def test_a_users_rule_shows_where_the_engine_would_do_the_same():
    assert names(explained("a - a // 4 * 4", rules=RULES)) == ["my-remainder"]
    assert names(explained("min(b, a - a)", rules=RULES)) == ["my-cancel"]


def test_without_the_built_in_rules_a_chain_goes_through_the_e_graph():
    rules = parse_rules("rule swap: x + y => y + x\nrule group: x + (y + z) <=> x + y + z\nrule gone: x + -x => 0", "r")
    chain = explained("a + (b + -a)", "0 + b", rules=rules, builtin=False)
    assert names(chain)[-1] == "gone" or names(chain)[-2] == "gone"
    assert set(names(chain)) <= {"swap", "group", "gone"}
    assert len(chain.steps) <= 4


@pytest.mark.parametrize(
    ("expr", "other"),
    [
        ("x % 4", "x - x // 4 * 4"),
        ("max(a, b)", "a + b - min(a, b)"),
        ("min(a, b) <= a", "max(a, c) >= c"),
        ("? + 0", "?"),
        ("f(lambda a: a + 0)", "f(lambda b: b)"),
        ("x < 3 or x > 3", "x != 3"),
    ],
)
def test_another_expression_is_reached(expr, other):
    assert explained(expr, other).steps


def test_a_rule_used_from_its_right_side_says_so():
    (step,) = explained("a % 4", "a - a // 4 * 4", rules=RULES, builtin=False).steps
    assert (step.rule, step.direction) == ("my-remainder", "backward")


@pytest.mark.parametrize(("expr", "other"), [("x", "x + 1"), ("? - ?", "0"), ("f(x)", "g(x)"), ("? * 2", "? + ?")])
def test_what_is_not_shown_equal(expr, other):
    with pytest.raises(NotShownEqualError, match="are not shown equal"):
        q.saturate(expr).explain(other)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"rule": "no-such-rule"}, "no loaded rule"),
        ({"rule": "my-cancel"}, "the rule has"),
        ({"rule": "my-remainder"}, "bindings are not the rule's"),
        ({"rule": "normalise", "direction": None}, "does not make"),
        ({"rule": "facts", "direction": None}, "the facts do not show"),
        ({"direction": "backward"}, "the rule has"),
        ({"bindings": {"x": "y"}}, "the rule has"),
        ({"after": "y + (j + 1)"}, "the rule has"),
        ({"after": "z + j"}, "outside its paths"),
        ({"before": "size(j) + y"}, "not where the chain is"),
        ({"paths": [[5]]}, "no subterm"),
        ({"paths": []}, "outside its paths"),
        ({"paths": "everywhere"}, "`paths` is a list"),
        ({"after": "y +"}, "step 1"),
    ],
)
def test_a_tampered_step_is_rejected(change, fault):
    data = explained("y + size(j)", "y + j", assume="j < 3", rules=RULES).to_json()
    data["steps"][0] |= change
    with pytest.raises(RejectedError, match=fault):
        q.check_explanation(data, rules=RULES)


def test_other_ends_rules_or_assumptions_are_rejected():
    explanation = explained("size(j)", assume="j < 3", rules=RULES)
    with pytest.raises(RejectedError, match="its guard j < 4 is not proved"):
        q.check_explanation(explanation, assume="j < 5")
    with pytest.raises(RejectedError, match="no loaded rule"):
        q.check_explanation(explanation, rules=RULES, disable="small")
    with pytest.raises(RejectedError, match="do not end at its result"):
        q.check_explanation(explanation.to_json() | {"result": "0"}, rules=RULES)


@pytest.mark.parametrize(
    ("rule", "before", "after", "more"),
    [
        ("normalise", "? - ?", "0", {}),
        ("normalise", "? * 2", "? + ?", {"origins": {"after": [0, 0], "bindings": {}}}),
        ("normalise", "tick() * 0", "0", {}),
        ("facts", "p and p", "True and True", {"paths": [[0], [1]]}),
        ("facts", "select(x == 0, f(lambda x: x), 1)", "select(x == 0, f(lambda x: 0), 1)", {"paths": [[1, 1, 1]]}),
        ("facts", "f(lambda z: z)", "f(lambda z: 0)", {"paths": [[1, 1]]}),
        ("inline", "let a = y in f(lambda y: a)", "f(lambda y: y)", {}),
        ("dead-let", "let a = 1 in a", "a", {"direction": "forward", "bindings": {"x": "a", "e": "1", "b": "a"}}),
    ],
)
def test_a_false_step_is_rejected(rule, before, after, more):
    step = {"rule": rule, "before": before, "after": after, "paths": [[]], **more}
    with pytest.raises(RejectedError, match="step 1"):
        q.check_explanation({"steps": [step], "assume": ["z == 0"]}, rules=RULES)


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ("(x + y) * (x - y)", "x * x - y * y", True),
        ("not x < y + 1", "y - x < 0", True),
        ("min(3, min(x, 4))", "min(x, 3)", True),
        ("x == y", "y - x == 0", True),
        ("x < y", "x <= y", False),
        ("x * 2 // 2", "x", False),
        ("min(x, y)", "max(x, y)", False),
    ],
)
def test_what_normalising_may_do(a, b, same):
    assert Forms().same(q.parse(a), q.parse(b)) is same


WRONG = parse_rules(
    """\
op f(int) -> int
rule harmless: min(x, x) => x
rule wrap: x % 5 => 7
rule halve: x // 2 * 2 => x
rule f-one: f(x) => 1
rule f-two: f(x) => 2
rule drop-max: max(x, y) => x
rule absorb: x * 0 => 1
""",
    "wrong.rules",
)


@pytest.mark.parametrize(
    ("expr", "keywords", "verdict"),
    [
        ("a % 5 + b", {}, "rule `wrap` (wrong.rules:3) is unsound"),
        ("a % 5 + b", {"effort": "fast"}, "rule `wrap` (wrong.rules:3) is unsound"),
        ("select(c, a % 5, b)", {"builtin": False}, "rule `wrap` (wrong.rules:3) is unsound"),
        ("a", {"assume": "a % 5 == 1"}, "rule `wrap` (wrong.rules:3) is unsound"),
        ("3 // 2 * 2", {}, "rule `halve` (wrong.rules:4) is unsound"),
        ("min(3, 3) // 2 * 2", {"builtin": False}, "rule `halve` (wrong.rules:4) is unsound"),
        ("a * 0", {}, "rule `absorb` (wrong.rules:8) is unsound"),
        ("f(a) + b", {}, "these cannot all be sound: rule `f-"),
    ],
)
def test_a_clash_is_blamed_on_its_rule(expr, keywords, verdict):
    with pytest.raises(UnsoundRuleError, match="which they never are") as caught:
        q.simplify(expr, rules=WRONG, **keywords)
    assert str(caught.value).splitlines()[-1].startswith(verdict)
    assert "\n    by " in str(caught.value)


def test_blame_fails_one_query_of_a_batch():
    good, bad = q.simplify_many(["min(a, a)", "f(a) + b"], rules=WRONG, return_errors=True)
    assert good == q.parse("a")
    assert isinstance(bad, UnsoundRuleError)


def test_validation_keeps_to_the_assumptions_and_the_branch():
    rules = parse_rules("rule bounded: abs(x) => x if x >= -1", "near.rules")
    assert str(q.simplify("abs(a)", assume="a >= 0", rules=rules, builtin=False, validate=True)) == "a"
    assert q.simplify("select(a > 0, abs(a), 3)", rules=rules, validate=True) == q.simplify("select(a > 0, a, 3)")
    assert str(q.simplify("abs(a)", assume="a >= -1", rules=rules, effort="fast")) == "a"
    with pytest.raises(UnsoundRuleError, match=r"near.rules:1.*at a = -1, the first is 1 and the second is -1"):
        q.simplify("abs(a)", assume="a >= -1", rules=rules, validate=True)


@pytest.mark.parametrize(("kept", "other"), [("max", "min"), ("min", "max")])
def test_a_sum_without_one_extreme_is_the_other_in_one_step(kept, other):
    steps = q.saturate(f"a + b - {other}(a, b)").explain().steps
    assert [(step.rule, str(step.after)) for step in steps] == [(f"sub-{other}-from-sum", f"{kept}(a, b)")]


def test_a_long_sum_is_explained():
    explanation = q.saturate(" + ".join(f"(v{n} * 8 + j) // 8" for n in range(300)), assume="0 <= j < 8").explain()
    assert explanation.result.cost == 599
    assert [step.rule for step in explanation].count("div-take-multiple") == 300
