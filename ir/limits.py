"""The sizes past which input is refused."""

from numbers import Rational

MAX_FILE_BYTES = 16 * 2**20  # one .rules file, or one expression's text
MAX_EGRAPH_BYTES = 256 * 2**20  # one e-graph in JSON
MAX_NODES = 500_000  # distinct nodes of one expression
MAX_DEPTH = 100_000
MAX_DIGITS = 20_000  # of a literal, written or computed
MAX_LITERAL: int = 10**MAX_DIGITS - 1
MAX_BITS = MAX_LITERAL.bit_length()  # for sizing work; some numbers of so many bits are past the limit
MAX_FOLDED_SHIFT = 4_096  # `1 << k` for a greater literal is left as it is written
MAX_PRINTED_NODES = 5_000_000  # a shared subterm counts each time that it is printed
MAX_INCLUDES = 200  # files reached from one .rules file
MAX_PATTERN_NODES = 200  # of one side or guard of a rule
MAX_PATTERN_DEPTH = 64  # a rule becomes Python code, in which brackets nest only so deep
MAX_OPERATOR_COST = 10**9  # in a declaration


def is_too_long(value: object) -> bool:
    """Tell whether a value is an integer or a rational with more digits than a literal may have."""
    if isinstance(value, int):
        return abs(value) > MAX_LITERAL
    return isinstance(value, Rational) and max(abs(int(value.numerator)), int(value.denominator)) > MAX_LITERAL
