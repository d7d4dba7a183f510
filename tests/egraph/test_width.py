"""With `width=`, a result that is computed with wrapping is right wherever the input does not overflow."""

import pytest

import quotient as q
from machine import wrong_point
from quotient.ir.errors import UsageError
from quotient.ir.scope import free_variables
from quotient.rules.loader import parse_rules
from random_queries import cases, random_case

HAZARDS = [
    ("a // b // c", "b > 0 and c > 0"),
    ("a // b < c", "b > 0"),
    ("a + (b - a) // 2", None),
    ("i % 7 * (j % 7) % 7", None),
    ("y > 0 and x > 0", None),
]


@pytest.mark.parametrize("effort", ["fast", "full", "max"])
@pytest.mark.parametrize(("text", "fact"), HAZARDS)
def test_what_would_overflow_is_left(text, fact, effort):
    assert str(q.simplify(text, assume=fact, width=32, effort=effort)) == text


@pytest.mark.parametrize(
    ("text", "fact", "result"),
    [
        ("a // b // c", "0 < b < 1000 and 0 < c < 1000", "a // (b * c)"),
        ("a + (b - a) // 2", "0 <= a < 1000 and 0 <= b < 1000", "(a + b) // 2"),
        ("a * b - a * b + c", None, "c"),
        ("(a * 4 + b * 4) // 4", None, "a + b"),  # which fits, since four times it does
        ("a // b // c + (i * 4 + j) // 4", "0 <= j < 4 and b > 0 and c > 0", "a // b // c + i"),
        ("(a + (b - a) // 2 + 0) * 1 + x % 4 // 4", None, "a + (b - a) // 2"),
        ("x + 5 < y + 0", None, "x + 5 < y"),
        ("(a + 7) // 8 - 1 < (b + a) // 8 - 1 + 1", None, "7 - (a + 7) % 8 <= b"),
        ("select(c > 0, x + 1, x + 2)", None, "select(c > 0, 1, 2) + x"),
        ("x < 9 and x * 1 + 100 > y", None, "x < 9 and y < x + 100"),
        ("let v = a + b in v // 2 // 3", None, "(a + b) // 6"),
        ("x // 65536 // 65536 + 0", None, "x // 65536 // 65536"),
    ],
)
def test_the_safe_steps_are_kept(text, fact, result):
    run = q.saturate(text, assume=fact, width=32)
    assert str(run.result) == result
    assert run.cost == run.result.cost
    assert (explanation := run.explain()).result is run.result
    assert q.check_explanation(explanation)


def test_an_atom_that_overflows_is_not_hidden_in_a_sum():
    expr = q.parse("truncdiv(n, 4) != 0")
    assert str(q.simplify(expr)) == "abs(n) >= 4"
    assert q.simplify(expr, width=8) is expr  # abs(-128) does not fit


@pytest.mark.parametrize("text", ["2147483647 + 1", "1 << 31 >> 31", "x | 1 << 31 < 0"])
def test_an_input_that_always_overflows_is_left(text):
    assert q.simplify(text, width=32) is q.parse(text)


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("i * 1664525u % 256u", "i * 1664525LL % 256LL"),
        ("i * 8u + 0u", "i * 8"),
        ("std::min((int)threadIdx.x, 4) + 0", "std::min((int)threadIdx.x, 4)"),
    ],
)
def test_a_result_in_c_keeps_the_range_of_an_unsigned_value(text, result):
    assert q.to_text(q.simplify(text, assume="i >= 0", notation="c"), notation="c", like=text) == result


def test_a_wider_type_allows_more():
    assert str(q.simplify("x // 65536 // 65536", width=64)) == "x // 4294967296"


def test_a_result_is_still_equal_on_all_integers():
    assert str(q.simplify("x < 2147483648", width=32)) == "x < 2147483648"
    assert q.prove("x <= 2147483647", width=32) is None


@pytest.mark.parametrize(("effort", "count"), [("fast", 120), ("full", 200), ("max", 40)])
def test_random_results_are_right_at_every_point_of_six_bits(effort, count):
    changed = unsafe = 0
    for case in cases(random_case, count, seed=6):
        if len(free_variables(case.expr, *case.assumptions)) <= 2:
            result = q.simplify(case.expr, assume=case.assumptions, width=6, effort=effort)
            assert wrong_point(case.expr, result, case.assumptions, 6) is None, (case, result)
            changed += result.cost < case.expr.cost
            unsafe += q.simplify(case.expr, assume=case.assumptions, effort=effort) is not result
    assert changed > count // 5
    assert unsafe


@pytest.mark.parametrize(("text", "fact"), HAZARDS[1:4])
def test_the_judge_sees_an_overflow(text, fact):
    expr, facts = q.parse(text.replace("c", "5")), [q.parse(fact)] if fact else []
    assert wrong_point(expr, q.simplify(expr, assume=facts), facts, 6) is not None


@pytest.mark.parametrize("builtin", [True, False])
@pytest.mark.parametrize("effort", ["fast", "full"])
def test_a_users_rule_is_held_to_the_width(builtin, effort):
    rules = parse_rules(
        "op f(int) -> int\nrule mid: a + (b - a) // 2 => (a + b) // 2\nrule drop: f(x) => x", "my.rules"
    )
    options = {"rules": rules, "builtin": builtin, "effort": effort, "width": 32}
    assert str(q.simplify("max(a + (b - a) // 2, f(c))", **options)) in (
        "max(a + (b - a) // 2, c)",
        "max(c, a + (b - a) // 2)",
    )
    assert q.why_not("mid", "a + (b - a) // 2", **options).outcome == "unsafe"


def test_why_not_gives_the_bound_that_would_allow_a_rule():
    (name,) = [step.rule for step in q.saturate("a // b // c", assume="b > 0 and c > 0").explain().steps if step.file]
    answer = q.why_not(name, "a // b // c", assume="b > 0 and c > 0", width=32)
    assert (answer.outcome, answer.reason) == ("unsafe", "it might overflow 32 bits: needs b * c <= 2147483647")
    assert (answer.remedy.keywords, str(answer.remedy.result)) == ({"assume": ["b * c <= 2147483647"]}, "a // (b * c)")
    trace = q.trace("a // b // c", assume="b > 0 and c > 0", width=32)
    assert [event.reason for event in trace.events if event.rule == name] == [answer.reason]


def test_every_entry_point_takes_a_width():
    text = "a + (b - a) // 2"
    assert str(q.simplify_many([text], width=32, jobs=2)[0]) == text
    assert str(q.Analyzer(width=32, assume="a != 7").simplify(text)) == text
    assert str(q.saturate(text, width=32).extract("dag")) == text
    graph = q.EGraph(width=32)
    graph.add(text)
    graph.run(max_iterations=2)
    assert graph.equal(text, "(a + b) // 2")
    assert str(graph.extract(text)) == text


@pytest.mark.parametrize("width", [1, 0, 257, "32", True, 32.0])
def test_a_bad_width_is_refused(width):
    with pytest.raises(UsageError, match="width must be a number of bits"):
        q.simplify("x", width=width)


def test_a_deep_input_is_checked_without_recursion():
    x = q.parse("x")
    for _ in range(600):
        x = (x + 0) // 2 + 1
    assert q.simplify(x, width=32).cost <= x.cost
