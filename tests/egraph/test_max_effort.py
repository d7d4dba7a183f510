"""Max effort reaches forms that lie beyond dearer ones, and keeps every promise of the default effort."""

import pytest

import quotient as q
from random_queries import Case, cases, index_case, points, random_case, value_at

UPHILL = [
    ("min(a * 10 + b, c) // 5 - a * 2", "min(c - a * 10, b) // 5"),
    ("min(a + 20, b) - min(a, b - 2)", "max(min(b - a, 20), 2)"),
    ("x * x + 2 * x * y + y * y", "(x + y) * (x + y)"),
    ("x // 3 + (x + 1) // 3 + (x + 2) // 3", "x"),
    ("abs(a - b) + a + b", "max(a, b) * 2"),
    ("x // 4 + (x + 1) // 4 + (x + 2) // 4 + (x + 3) // 4", "x"),
    ("(n + 2) // 3 % 5 * (k + 9)", "n // -3 % -5 * (-9 - k)"),
    ("(x % 6 + 20) // 6", "select(x % 6 < 4, 3, 4)"),
]
RANDOM = [*cases(random_case, 40, seed=71), *cases(index_case, 15, seed=72)]


@pytest.mark.parametrize(("text", "cheapest"), UPHILL)
def test_the_cheapest_form_is_reached_and_explained(text: str, cheapest: str) -> None:
    run = q.saturate(text, effort="max")
    assert run.result.cost <= q.parse(cheapest).cost
    q.check_explanation(run.explain())


@pytest.mark.parametrize("case", RANDOM)
def test_a_result_is_equal_explained_and_no_dearer_than_the_default(case: Case) -> None:
    run = q.saturate(case.expr, assume=case.assumptions, effort="max")
    assert run.result.cost <= q.simplify(case.expr, assume=case.assumptions).cost
    for point in points(case):
        if (expected := value_at(case.expr, point)) is not None:
            assert value_at(run.result, point) == expected
    q.check_explanation(run.explain())


def test_a_result_does_not_depend_on_the_queries_before_it() -> None:
    texts = [text for text, _ in UPHILL]
    forward = [q.simplify(text, effort="max") for text in texts]
    backward = [q.simplify(text, effort="max") for text in reversed(texts)]
    assert list(map(str, forward)) == list(map(str, reversed(backward)))
