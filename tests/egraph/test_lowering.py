import pytest

import quotient as q


@pytest.mark.parametrize(
    ("expr", "result"),
    [
        ("1 < min(x, max(y, -1))", "min(x, y) >= 2"),
        ("min(min(min(y, 1 - y), z), 0)", "min(min(y, 1 - y), z)"),
        ("max(select(h == -2, 3, h), 9)", "max(h, 9)"),
    ],
)
def test_an_operand_that_never_shows_is_dropped_and_explained(expr, result):
    run = q.saturate(expr)
    assert run.cost == q.parse(result).cost
    assert q.prove(q.eq(run.result, q.parse(result))) is True
    assert q.check_explanation(run.explain()) is True


def test_a_divisor_that_was_rewritten_is_still_known_to_be_evaluated():
    result = q.simplify("select(x != 0, z // select(x + 0 != 0, 6 // max(x, x), 5), 0)")
    assert str(result) == "select(x != 0, z // (6 // x), 0)"


@pytest.mark.parametrize(
    ("expr", "result"),
    [
        ("(y - x) * (y - x) + 12 + z - z", "(y - x) * (y - x) + 12"),
        ("a * c + a * d + b * c + b * d", "(a + b) * (c + d)"),
        ("x * x + 2 * x * y + y * y + z", "(x + y) * (x + y) + z"),
        ("2 * (x // 3) + x % 3", "x - x // 3"),
        ("2 * x + -1 + 0", "x * 2 - 1"),
        ("0 - x", "-x"),
        ("i < 8 and 0 <= i + 0", "i >= 0 and i < 8"),
        ("min(3 % z, max(-14, -8))", "min(3 % z, -8)"),
        ('mark("m", x - x) + 1', 'mark("m", 0) + 1'),
    ],
)
def test_results_are_factored_and_written_as_people_write(expr, result):
    assert str(q.simplify(expr)) == result


def test_an_assumption_is_normalised_to_meet_the_input():
    assert str(q.simplify("(i // 8 + j) % n", assume=["0 <= i // 2 // 4 + j < n"])) == "i // 8 + j"


def test_a_condition_does_not_leak_out_of_its_branch():
    assert str(q.simplify("select(0 <= x < 4, x % 4, y) * (x % 4)")).count("%") == 1
