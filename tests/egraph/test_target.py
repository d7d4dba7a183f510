"""`target="cpu"` prices a term as a compiler emits it and brings in no slow form; `loops=` favours hoisting."""

import pytest

import quotient as q
from oracle import fault
from quotient.ir import ops
from quotient.ir.errors import UsageError
from quotient.ir.expr import postorder
from random_queries import cases, index_case, points, random_case, value_at


def cost(text, **options):
    """The price of an expression as it stands."""
    return q.saturate(text, builtin=False, effort="fast", **options).cost


@pytest.mark.parametrize(
    ("text", "fact", "result"),
    [
        ("1 - (y + 6) // 7", None, "(7 - y) // 7"),
        ("1 - (y + 6) // 7", "y >= 0", "1 - (y + 6) // 7"),
        ("0 < i * 16 + j", None, "i * 16 + j > 0"),
        ("i0 > 0 and i1 > 0", None, "i0 > 0 and i1 > 0"),
        ("select(x < y, x, y)", None, "select(x < y, x, y)"),
        ("(i + n - 1) % n", "0 <= i < n", "(i + n - 1) % n"),
        ("(i + n - 1) % n + (k * 4 + j) // 4", "0 <= i < n and 0 <= j < 4 and k >= 0", "(i + n - 1) % n + k"),
        ("(x * 4 + y) % 4", None, "y % 4"),  # its dividend could be negative already
        ("min(x + 1, y + 1) - 1", None, "min(x, y)"),
        ("x % 8 * 3 + x // 8 * 24", "x >= 0", "x * 3"),
    ],
)
def test_forms(text, fact, result):
    run = q.saturate(text, assume=fact, target="cpu")
    assert str(run.result) == result
    assert run.cost <= cost(text, assume=fact, target="cpu")
    assert run.explain().result is run.result
    assert q.check_explanation(run.explain())


def test_divisions_have_three_prices_and_a_fix_up():
    known = [cost(text, target="cpu", assume="x >= 0 and n > 0") for text in ("x + n", "x // 8", "x // 7", "x // n")]
    assert known == [1, 1, 4, 14]
    assert [cost(text, target="cpu") for text in ("x // 8", "x // 7", "x // n", "truncdiv(x, 8)")] == [1, 8, 18, 3]


def test_a_quotient_and_its_remainder_are_one_division():
    facts = "0 <= i < n * 4"
    assert cost("i % n + i // n", target="cpu", assume=facts) == 15
    assert str(q.simplify("i % n * 4 + i // n", target="cpu", assume=facts)) == "i % n * 4 + i // n"


def test_the_users_prices_win_over_the_targets():
    run = q.saturate("i0 > 0 and i1 > 0", target="cpu", costs={"and": 9})
    assert (str(run.result), run.cost) == ("i0 > 0 and i1 > 0", 15)


def test_why_not_names_the_unwanted_form():
    (name,) = [step.rule for step in q.saturate("(i + n - 1) % n", assume="0 <= i < n").explain().steps if step.file]
    answer = q.why_not(name, "(i + n - 1) % n", assume="0 <= i < n", target="cpu")
    assert (answer.outcome, answer.reason) == ("unsafe", "it would bring in a dividend that may be negative")


@pytest.mark.parametrize("effort", ["fast", "full"])
@pytest.mark.parametrize(("make", "count"), [(random_case, 60), (index_case, 15)])
def test_random_results_are_right_and_bring_in_nothing(make, count, effort):
    def has(root, test):
        return any(test(node) for node in postorder(root))

    for case in cases(make, count, seed=4):
        run = q.saturate(case.expr, assume=case.assumptions, target="cpu", loops=["i0", "x"], effort=effort)
        problem = fault(case, run.result)
        assert problem is None or "which costs" in problem  # by the default cost
        for test in (
            lambda node: node.op in (ops.MIN, ops.MAX),
            lambda node: node.op.divides and node.args[1].op is ops.CONST and node.args[1].value < 0,
        ):
            assert has(case.expr, lambda node: node.op.divides and node.args[1].args) or has(run.result, test) <= has(
                case.expr, test
            )
        if make is index_case:
            dividends = [node.args[0] for node in postorder(run.result) if node.op.divides]
            assert all(value_at(dividend, point) >= 0 for point in points(case) for dividend in dividends)


@pytest.mark.parametrize(
    ("text", "loops", "result"),
    [
        ("i + k * n + 4", ["k", "i"], "k * n + 4 + i"),
        ("i + k * n + 4", ["i", "k"], "i + 4 + k * n"),
        ("i * m * n", ["i"], "m * n * i"),
        ("i + k * 8 < n", ["k", "i"], "i < n - k * 8"),
    ],
)
def test_what_can_be_hoisted_stands_together(text, loops, result):
    run = q.saturate(text, target="cpu", loops=loops)
    assert str(run.result) == result
    assert run.cost < cost(text, target="cpu")
    assert q.check_explanation(run.explain())


def test_hoisting_yields_to_the_width():
    assert str(q.simplify("i + k * 8 < n", loops=q.variables("k i"), width=32)) == "k * 8 + i < n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "gpu"}, "target must be 'cpu'"),
        ({"loops": ["i", "i"]}, "the loop `i` is given twice"),
        ({"loops": [3]}, "loops takes variables or their names"),
        ({"loops": q.parse("i + 1")}, "a loop is named by its variable"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        q.simplify("i", **options)
