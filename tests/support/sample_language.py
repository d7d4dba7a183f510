"""A small language that uses every form of statement, for the tests of the tools."""

import math

from quotient.rules.loader import parse_rules

RULES = """\
sort Matrix
property rows(Matrix) -> int
property columns(Matrix) -> int
property square(Matrix)
property depth(Matrix) -> int merge min
property transposed(Matrix, Matrix)
op matrix(string, int, int) -> Matrix cost 0
op unknown(string) -> Matrix cost 0
op transpose(Matrix) -> Matrix
op trim(Matrix) -> Matrix
op shallow(Matrix) -> bool
op dot(a: Matrix, b: Matrix) -> Matrix cost rows(a) * columns(a) * columns(b)
fact rows(matrix($name, $r, $c)) = $r
fact columns(matrix($name, $r, $c)) = $c
fact rows(dot(a, b)) = rows(a)
fact columns(dot(a, b)) = columns(b)
fact rows(transpose(a)) = columns(a)
fact columns(transpose(a)) = rows(a)
fact square(m) if rows(m) == columns(m)
fact depth(matrix($name, $r, $c)) = 0
fact depth(transpose(a)) = depth(a) + 1
fact transposed(transpose(a), a)
rule associate: dot(dot(a, b), c) <=> dot(a, dot(b, c))
rule trim-square: trim(m) => m if square(m)
rule twice: transpose(transpose(m)) => m
rule is-shallow: shallow(m) => True if depth(m) < 2

sort Number
op num(rational) -> Number
op sym(string) -> Number
op over(Number, Number) -> Number
op d(Number, Number) -> Number cost 10
op slow(Number) -> Number
op fast(Number) -> Number cost 5
op wait(Number) -> Number
op tile(int, int) -> Number cost 5
op block(int) -> Number
op gcd(int, int) -> int external
op prime(int) -> bool external
replacing rule divide: over(num($a), num($b)) => num($a / $b) if $b != 0
replacing rule lower: slow(x) => fast(x)
rule wait-slow: wait(slow(x)) => x if x is num(2)
rule d-other: d(x, y) => num(0) if x is sym($m) and y is sym($n) and $m != $n
rule cancel: over(a, a) => num(1) unless a == num(0)
rule shrink: tile($a, $b) => block(gcd($a, $b)) if not prime($a)

sort Padded
op leaf(int) -> Padded
op pad(Padded) -> Padded
op use(Padded) -> Padded cost 9
rule pad: a => pad(a)
rule use-padded: use(pad(a)) => a
"""
FUNCTIONS_FILE = """\
from math import gcd

def prime(n):
    if n == 13:
        raise ValueError("unlucky")
    return "no" if n == 14 else n > 1 and all(n % k for k in range(2, n))
"""
FUNCTIONS = {"gcd": math.gcd, "prime": lambda n: n > 1 and all(n % k for k in range(2, n))}
LANGUAGE = {"rules": parse_rules(RULES, "m.rules", functions=FUNCTIONS)}

A, B, C, S = 'matrix("A", 30, 5)', 'matrix("B", 5, 30)', 'matrix("C", 30, 2)', 'matrix("S", 3, 3)'
CHAIN, BEST_CHAIN = f"dot(dot({A}, {B}), {C})", f"dot({A}, dot({B}, {C}))"

# For each feature: an expression, the rule that simplifies it, and the result.
CASES = {
    "computed cost": (CHAIN, "associate", BEST_CHAIN),
    "relation": (f"trim(dot({A}, {B}))", "trim-square", f"dot({A}, {B})"),
    "merge": (f"shallow(transpose({S}))", "is-shallow", "True"),
    "rational": ("over(num(1/2), num(3))", "divide", "num(1/6)"),
    "replacing": ('slow(sym("x"))', "lower", 'fast(sym("x"))'),
    "is": ('d(sym("x"), sym("[red]\\\\\\""))', "d-other", "num(0)"),
    "unless": ('over(sym("x"), sym("x"))', "cancel", "num(1)"),
    "external": ("tile(12, 18)", "shrink", "block(6)"),
    "bare variable": ("use(leaf(1))", "pad", "leaf(1)"),
}
