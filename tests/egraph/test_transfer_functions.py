"""Each transfer function's result holds every value that its operator takes on small sets of integers."""

from functools import cache
from itertools import product
from math import inf

import pytest

from quotient.core import EMPTY
from quotient.core.facts import bits, values
from quotient.ir import ops

BOUNDS = range(-3, 4)
CONGRUENCES = [(1, 0), (2, 0), (2, 1), (3, 0), (3, 1), (3, 2), (4, 1), (4, 2), (6, 3)]
WINDOW = [*range(-9, 10), -1001, -1000, -999, -998, 998, 999, 1000, 1001]  # the far ones stand for the infinite
RAW = [(low, high, *congruence) for low in (-inf, *BOUNDS) for high in (*BOUNDS, inf) for congruence in CONGRUENCES]
SETS = [value for value in dict.fromkeys(values.between(*raw) for raw in RAW) if value != EMPTY]
SETS += [values.exactly(-6), values.exactly(4), values.between(4, 7), values.between(-8, -5), values.between(-8, 8, 4)]


def holds(value, number):
    low, high, modulus, remainder = value
    return low <= number <= high and ((number - remainder) % modulus == 0 if modulus else number == remainder)


@cache
def members(value):
    return [number for number in WINDOW if holds(value, number)]


def missed(result, numbers):
    return [number for number in numbers if not holds(result, number)]


def test_between_keeps_exactly_the_members():
    for raw in RAW:
        value = values.between(*raw)
        assert members(value) == members(raw) == [number for number in WINDOW if values.contains(value, number)]
        assert (value is EMPTY) == (not members(raw))
        assert value is EMPTY or all(abs(bound) == inf or holds(value, bound) for bound in value[:2])


def test_meet_is_exact_and_join_covers_both():
    for a, b in product([*SETS, EMPTY], repeat=2):
        assert members(values.meet(a, b)) == [number for number in members(a) if holds(b, number)], (a, b)
        assert not missed(values.join(a, b), members(a) + members(b)), (a, b)


def test_without_loses_only_that_number():
    for a, number in product(SETS, BOUNDS):
        assert set(missed(values.without(a, number), members(a))) <= {number}, (a, number)


@pytest.mark.parametrize(
    ("transfer", "function"),
    [(values.negative, lambda x: -x), (values.absolute, abs), (values.square, lambda x: x * x)],
)
def test_unary(transfer, function):
    for a in SETS:
        assert not missed(transfer(a), map(function, members(a))), a


BINARY = {op.name: (transfer, op.total) for op, transfer in values.BINARY.items()} | {
    "product": (values.product, ops.MUL.total),
    "sum": (lambda a, b: values.linear([(a, 1), (b, 1)]), ops.ADD.total),
    "linear": (lambda a, b: values.linear([(a, 2), (b, -3)], 5), lambda x, y: 2 * x - 3 * y + 5),
}


ON_BITS = {op.name: (transfer, op.total) for op, transfer in bits.BINARY.items()}


@pytest.mark.parametrize("name", BINARY | ON_BITS)
def test_binary(name):
    transfer, function = (BINARY | ON_BITS)[name]
    for a in SETS:
        images = {y: {function(x, y) for x in members(a)} for y in WINDOW}
        for b in SETS:
            result = transfer(a, b)
            assert not missed(result, set().union(*(images[y] for y in members(b)))), (a, b, result)


@pytest.mark.parametrize("op", bits.ON_BITS, ids=lambda op: op.name)
def test_known_bits(op):
    def has(known, number):
        return number & ~known.unknown == known.ones

    patterns = [bits.Bits(ones, unknown) for ones, unknown in product(range(-8, 8), repeat=2) if not ones & unknown]
    numbers = {known: [number for number in range(-16, 16) if has(known, number)] for known in patterns}
    assert all(has(bits.bits_of(value), number) for value in SETS for number in members(value))
    for a, b in product(patterns, repeat=2):
        result = bits.ON_BITS[op](a, b)
        taken = {op.total(x, y) for x in numbers[a] for y in numbers[b]}
        assert all(has(result, number) for number in taken), (a, b)
        assert not missed(bits.value_of(result), taken), (a, b)


@pytest.mark.parametrize("name", BINARY | ON_BITS)
def test_single_values_give_a_single_value(name):
    transfer, function = (BINARY | ON_BITS)[name]
    for x, y in product(range(-7, 8), repeat=2):
        assert transfer(values.exactly(x), values.exactly(y)) == values.exactly(function(x, y)), (x, y)


@pytest.mark.parametrize("name", BINARY)
@pytest.mark.parametrize("size", [2**63, 2**1100], ids=["past-float-precision", "past-float-range"])
def test_huge_bounds(name, size):
    transfer, function = BINARY[name]
    numbers = [-size - 1, -size, -3, 0, 1, 3, size - 1, size, size + 1]
    sets = [values.between(low, high) for low in (-inf, -size, 1, size) for high in (-size, 3, size + 1, inf)]
    for a, b in product([value for value in sets if value is not EMPTY], repeat=2):
        taken = [function(x, y) for x in numbers if holds(a, x) for y in numbers if holds(b, y)]
        try:
            result = transfer(a, b)
        except OverflowError:  # its caller then knows nothing, which is sound
            assert size > 2**1023
        else:
            assert not missed(result, taken)
