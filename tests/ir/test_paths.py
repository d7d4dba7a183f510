from functools import reduce
from itertools import islice

import pytest

from quotient import parse
from quotient.ir.paths import at, evaluated_if, toward

x = parse("x")


def is_x(node):
    return node is x


def test_only_the_places_on_the_way_to_a_sought_subterm_are_visited():
    expr = parse("(x + y) * (y - 1) + abs(x)")
    assert [path for path, _ in toward(expr, is_x)] == [(), (0,), (0, 0), (0, 0, 0), (1,), (1, 0)]
    assert [path for path, _ in toward(expr, is_x, last_first=True)] == [(), (1,), (1, 0), (0,), (0, 0), (0, 0, 0)]
    assert all(at(expr, path) is node for path, node in toward(expr, is_x))
    assert list(toward(parse("y + 1"), is_x)) == []


def test_a_walk_over_a_shared_subterm_can_be_cut_short():
    doubled = reduce(lambda e, _: e + e, range(60), x)
    assert next(islice(toward(doubled, is_x), 60, None)) == ((0,) * 60, x)


@pytest.mark.parametrize(
    ("text", "truths"),
    [
        ("select(c, x, y)", [None, True, False]),
        ("a and b", [None, True]),
        ("a or b", [None, False]),
        ("x + y", [None, None]),
    ],
)
def test_what_decides_whether_an_argument_is_evaluated(text, truths):
    expr = parse(text)
    assert [evaluated_if(expr, place) for place in range(len(expr.args))] == truths
