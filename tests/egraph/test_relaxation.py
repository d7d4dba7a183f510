"""The prover's short cut proves what rounding allows, and nothing that is false."""

import random
from itertools import product

import pytest

import quotient as q
from quotient.core.facts.knowledge import Knowledge
from quotient.core.facts.relaxation import holds_when_relaxed
from quotient.core.terms.algebra import Algebra
from quotient.core.terms.conversion import Conversion
from quotient.ir.evaluate import evaluate

x, y = q.variables("x y")


def is_proved(expr):
    algebra = Algebra()
    return holds_when_relaxed(Knowledge(algebra), Conversion(algebra)(expr))


@pytest.mark.parametrize(
    "expr", [(x + 4) // 2 - x // 2 - 2, (x + y % 8) // 8 + y // 8 - (x + y) // 8, q.max(x, 8) + q.min(x, 8) - x - 8]
)
def test_a_tight_bound_is_proved_and_the_next_is_not(expr):
    assert (is_proved(expr), is_proved(expr - 1)) == (True, False)


def test_the_tightest_proved_bound_holds():
    rng = random.Random(0)

    def wrapped(e, depth):
        if not depth:
            return e
        e, k = wrapped(e, depth - 1), rng.randint(2, 5)
        return rng.choice([e // k * k, e + y % k, e - e % k, q.min(e, x + k), q.max(e, x - k), -(-e // k) * k, e - k])

    proved = 0
    for _ in range(150):
        gap = wrapped(x, 3) - wrapped(x, 2)
        slack = next((slack for slack in range(-12, 20) if is_proved(gap + slack)), None)
        if slack is not None:
            proved += 1
            assert min(evaluate(gap, {x: a, y: b}) for a, b in product(range(-10, 10), range(5))) + slack >= 0
    assert proved > 100
