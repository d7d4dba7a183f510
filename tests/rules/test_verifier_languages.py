"""Verdicts on rules with rationals, strings, `is`, `unless`, properties and external operators."""

import math
import random
from fractions import Fraction

import pytest

import quotient as q
from quotient.check.redundancy import redundancies
from quotient.ir import ops
from quotient.ir.evaluate import evaluate
from quotient.ir.expr import apply, literal, var
from quotient.ir.rationals import DIVIDE, FROM_INTEGER, ON_RATIONALS
from quotient.query.options import Options
from quotient.rules.externals import checked_calls
from quotient.rules.lints import guard_never_holds
from quotient.rules.loader import parse_rules, shipped_rules
from quotient.rules.meaning import Interpreter
from quotient.rules.solver import satisfy
from quotient.rules.verifier import verify

DECLARATIONS = """
sort E
op num(rational) -> E
op sym(string) -> E
op plus(E, E) -> E
op same(e: E) -> E = e
op over(a: rational, b: rational) -> rational = a / b
op real(a: rational) -> rational = a
op whole(n: int) -> rational = n
op name(s: string) -> string = s
op blur(rational) -> rational
op mean(rational, rational) -> rational commutative
op gcd(int, int) -> int external
op length(string) -> int external
property rows(E) -> int
property size(int) -> int
property least(int) -> int merge min
property small(int)
property below(int, int)
"""
FUNCTIONS = {"gcd": math.gcd, "length": len}


def language(text, functions=FUNCTIONS):
    return parse_rules(DECLARATIONS + text, functions=functions)


def rule(text):
    return language(f"rule it: {text}").rules[0]


def sampled(text, **functions):
    rules = language(f"rule it: {text}", FUNCTIONS | functions)
    return verify(rules.rules[0], checked_calls(rules.operators, rules.functions))


@pytest.mark.parametrize(
    "text",
    [
        "over(a, a) => 1 if a != 0",
        "over(a, 2) + over(a, 2) => a",
        "over(a, b) * b => a if b != 0",
        "over(over(a, b), c) <=> over(a, b * c)",
        "over(a, b) + over(c, d) => over(a * d + c * b, b * d) if b != 0 and d != 0",
        "over(a * a - b * b, a - b) => a + b if a != b",
        "real(a) * a + b * b >= 2 * a * b => True",
        "over(a, b) < over(c, b) => a < c if b > 0",
        "abs(real(a)) => max(a, -a)",
        "min(real(a), b) + max(a, b) => a + b",
        "select(c, real(a), a) => a",
        "whole(n) > 0 => whole(n) >= 1",
        "whole(n // 2) * 2 <= whole(n) => True",
        "over(whole(n * m), whole(m)) => whole(n) if m != 0",
        "num(over(a, 1)) => num(a)",
        "num($a + 0) => num($a)",
        "blur(a + b) - blur(b + a) => 0",
        "mean(a, 1/2) => mean(2/4, a)",
        "select(c, (real(a), n + 0), (a, n))[0] => a",
        'name("a") == "b" => False',
        'name(s) == "a" and s == "b" => False',
        'name($s) == "a" => False if $s != "a"',
        "x + y => a * 2 + y if x is a + a",
        "x * 1 => a // b if x is a // b",
        "x - y => a if x is a + b and y is b + 0",
        "x * 0 + y => y if x is a + 1 or x is a * 2",
        "same(e) => num($a) if e is num($a)",
        "e => same(e)",
        "x * 1 => x if small(x)",
        "x + 0 => x + y - y if below(x, y)",
        "x * 0 => size(x) - size(x + 0)",
        "x * 0 => least(x) - least(x)",
        "x * 0 => $q - size(x) if size(x) == $q",
        "gcd(a + 0, b) => gcd(a, b)",
        "x + 0 => x unless x == 3",
    ],
)
def test_proved(text):
    assert verify(rule(text)).verdict == "proved"


@pytest.mark.parametrize(
    ("text", "point", "guard"),
    [
        ("real(a) > 0 => a >= 1", {"a": Fraction(1, 2)}, None),
        ("over(a, a) => 1", {"a": 0}, "a != 0"),
        ("real(a) * 0 => 0 / a", {"a": 0}, "a != 0"),
        ("whole(n) * 0 => 0 / (n // 1)", {"n": 0}, "n // 1 != 0"),
        ("whole(n) * 0 => 0 / whole(n)", {"n": 0}, "whole(n) != 0"),
        ("abs(real(a)) => a", {"a": -1}, "a >= 0"),
        ("over(whole(n), 2) => whole(n // 2)", {"n": 1}, None),
        ("real(a) * 1009 == 17 => False", {"a": Fraction(17, 1009)}, None),
        ("real(a) * a == 289/10201 and a > 0 => False", {"a": Fraction(17, 101)}, None),
        ('name(s) == "text" => False', {"s": "text"}, None),
        ('name(s) == "a" => True', {"s": "b"}, None),
        ('name(s) == "a" and n == 12345 => n == 12345', {"s": "b", "n": 12345}, None),
        ("x * 1 => a if x is a + 1", {"a": 0, "x": 1}, None),
        ("x * 1 => a if x is a * 2 and a > 5000", {"a": 5001, "x": 10002}, None),
        ("x * 1 => x + 0 // a if x is a + 1", {"a": 0, "x": 1}, "x is a + 1 and a != 0"),
        ("x // y => 1 unless y == 0", {"x": 0, "y": 1}, None),
    ],
)
def test_refuted(text, point, guard):
    found = verify(rule(text))
    assert found.verdict == "refuted"
    assert found.counterexample.point == point
    if guard is not None:
        assert found.guard == guard
        assert verify(rule(f"{text.split(' if ')[0]} if {guard}")).verdict == "proved"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("real(a) * a == 2 => False", "it fails at an irrational point, but no rational one was found"),
        ("real($a) * $a == 2 => False", "it fails at an irrational point, but no rational one was found"),
        ("blur(1/2) => blur(0)", "`blur` has no definition"),
        ('sym("a") => sym("b")', "`sym` has no definition"),
        ("e => plus(e, num(0))", "`num` has no definition, `plus` has no definition"),
        ("x % 8 => x if small(x)", "it rests on the property `small`"),
        ("x + 0 => y if below(x, y)", "it rests on the property `below`"),
        ("x + 0 => $q if size(x) == $q", "it rests on the property `size`"),
        ("x - y => least(x) - least(y) if x == y", "it rests on the property `least`"),
        ("gcd(a, a) => abs(a)", "`gcd` is external and was given no function"),
    ],
)
def test_unchecked(text, reason):
    found = verify(rule(text))
    assert (found.verdict, found.reason) == ("unchecked", reason)


def test_an_irrational_model_does_not_hide_a_rational_counterexample():
    found = verify(rule("real(a) * a == 2 or a * 2 == 3 => False"))
    assert found.counterexample.point == {"a": Fraction(3, 2)}


@pytest.mark.parametrize("seed", range(40))
def test_the_solver_gives_a_rational_term_its_one_value(seed):
    rng = random.Random(seed)
    operators = [DIVIDE, *[op for op in ON_RATIONALS.values() if op.result == ops.RATIONAL]]
    point = {var(name, ops.RATIONAL): Fraction(rng.randint(-3, 3), rng.randint(1, 3)) for name in "ab"}
    leaves = [*point, apply(FROM_INTEGER, var("n")), literal(Fraction(-2, 3), ops.RATIONAL)]
    point[var("n")] = rng.randint(-3, 3)

    def term(depth):
        op = rng.choice(operators)
        return apply(op, *(term(depth - 1) for _ in op.params)) if depth else rng.choice(leaves)

    whole = term(3)
    claim = apply(ops.EQ, whole, literal(evaluate(whole, point, total=True), ops.RATIONAL))
    a, b, n = (apply(ops.EQ, variable, literal(value, variable.sort)) for variable, value in point.items())
    assert satisfy(Interpreter()(a & b & n & claim).value).point == point
    assert satisfy(Interpreter()(a & b & n & ~claim).value).impossible


@pytest.mark.parametrize(
    ("text", "guard"),
    [
        ("over(a, a) => 1 unless a == 0", "a != 0"),
        ("x // x => 1 unless x is 0", "x != 0"),
        ("abs(real(a)) => a unless a < 0", "a >= 0"),
        ("x % n => x if x >= 0 unless x >= n", "x >= 0 and x < n"),
        ("x // x => 1 unless x is y * 0", "x != 0"),
        ("x // x => 1 unless small(x)", "x != 0"),
        ("x % 2 => 1 unless x is y * 2", None),
        ("x + 1 => x unless x == x", None),
        ("plus(a, b) => a unless b == num(0)", None),
    ],
)
def test_unless_is_no_guard(text, guard):
    found = verify(rule(text))
    assert (found.verdict, found.guard) == ("unchecked", guard)
    assert found.reason.startswith(f"it fires whenever `{text.split(' unless ')[1]}` is not proved")
    assert (f"`if {guard}`" in found.reason) == (guard is not None)


def test_a_rule_that_is_wrong_beside_its_exception_says_so():
    assert verify(rule("x // y => 1 unless y == 0")).reason == "the sides differ, even where `y == 0` is false"


def test_no_shipped_rule_has_unless():
    assert [rule.name for rule in shipped_rules() if rule.unless is not None] == []


@pytest.mark.parametrize(
    ("text", "point"),
    [
        ("gcd(a, a) => a", {"a": -1}),
        ("$a * $b => $g if gcd($a, $b) == $g and $g > 2 and $b > $a > 0", {"$a": 3, "$b": 6, "$g": 3}),
        ('length(s) => 1 if s != "a"  and s != "four"  or s == "four"', {"s": "four"}),
    ],
)
def test_a_given_function_can_refute(text, point):
    assert sampled(text).counterexample.point == point


def test_sampling_proves_nothing():
    found = sampled("gcd(a, a) => abs(a)")
    assert found.verdict == "unchecked"
    assert found.reason.startswith("`gcd` is external; it holds at ")


@pytest.mark.parametrize(("function", "said"), [(lambda a, b: 1 // 0, "ZeroDivisionError"), (lambda a, b: "1", "'1'")])
def test_a_function_that_fails_refutes_nothing(function, said):
    found = sampled("gcd(a, b) => a", gcd=function)
    assert found.verdict == "unchecked"
    assert said in found.reason
    assert "holds" not in found.reason


def test_a_function_is_sampled_past_the_points_where_it_fails():
    assert sampled("gcd(a, b) => a", gcd=lambda a, b: a // b).counterexample.point == {"a": 1, "b": -1}


def test_a_variable_may_have_the_name_of_an_external_operator():
    assert sampled("gcd(`gcd`, 0) => `gcd`").counterexample.point == {"gcd": -1}


@pytest.mark.parametrize(
    ("guard", "never"),
    [
        ("0 < $a and $a < 1", False),
        ("$a * $a == 2 or $a * 1009 == 1", False),
        ("$a * $a < 0", True),
        ('e is sym($s) and $s != "a" and $s != "b"', False),
        ('e is sym($s) and $s == "a" and $s == "b"', True),
        ("e is plus(x, y) and e is num($b)", False),
        ("rows(e) == $r and $r > 2", False),
        ("rows(e) > 2 and rows(e) < 2", True),
        ("rows(e) == $r and least($r) < least($r + 0)", False),
        ("$a > 0 unless $a > 0", False),
    ],
)
def test_guards_that_never_hold(guard, never):
    assert guard_never_holds(rule(f"plus(num($a), e) => e if {guard}")) is never


@pytest.mark.parametrize(
    ("first", "second", "is_repeat"),
    [
        ("rule a: x // x => 1 unless x == 0", "rule b: y // y => 1 unless 0 == y", True),
        ("rule a: x // x => 1 unless x == 0", "rule b: y // y => 1 if y == 0", False),
        ("rule a: x // x => 1 unless x == 0", "rule b: y // y => 1", False),
        ("rule a: x // x => 1 unless x == 0", "rule b: y // y => 1 unless y <= 0", False),
        ("replacing rule a: same(e) => e", "rule b: same(e) => e", False),
        ("replacing rule a: same(e) => e", "replacing rule b: same(f) => f", True),
        ("rule a: real(a) => a if a > 1/2", "rule b: real(b) => b if 1/2 < b", True),
        ('rule a: sym("a") => num(0)', 'rule b: sym("b") => num(0)', False),
        ("rule a: x * 1 => x if x is y + 1", "rule b: x * 1 => x if x == x + 1", False),
    ],
)
def test_repeats(first, second, is_repeat):
    assert any(found.is_repeat for found in redundancies(Options(language(f"{first}\n{second}")))) is is_repeat


@pytest.mark.parametrize("sort", ["rational", "string"])
def test_a_file_that_declares_the_sort_itself_keeps_its_verdicts(sort):
    text = f"""
        sort {sort}
        op first(a: {sort}, b: {sort}) -> {sort} = a
        op f({sort}, int) -> {sort}
        rule right: first(a, b) => a
        rule wrong: first(a, b) => b
        rule unknown: f(a, 0) => a
        rule nonlinear: f(a, (x * y + z) // y) => f(a, x + z // y) if y != 0
    """
    assert [verify(rule).verdict for rule in parse_rules(text)] == ["proved", "refuted", "unchecked", "proved"]


@pytest.mark.parametrize(
    ("claim", "truth"),
    [
        ("real(a) <= 0 or a >= 1", None),
        ("real(a) * a >= 0", True),
        ("real(a) * a != 2", None),
        ("over(a, a) == 1", True),
        ("whole(n) * 2 == 1", False),
        ('name(s) == "a" and s == "b"', False),
        ('name(s) == "a" or s == "b"', None),
        ("size(x) >= 0", None),
        ("small(x)", None),
        ("x != y or size(x) == size(y)", True),
        ("gcd(x, y) == gcd(y, x)", None),
    ],
)
def test_claims(claim, truth):
    assert q.prove(claim, rules=language(""), smt=True, effort="fast") is truth
