"""Rules with `is`, `unless`, a bare left side, `replacing`, rationals, strings and external operators."""

import math
from fractions import Fraction

import pytest

import quotient as q
from quotient.ir.errors import ExternalError
from quotient.query.report import Stop
from quotient.rules.loader import parse_rules

MATH = """
sort E
op num(rational) -> E
op sym(string) -> E
op plus(E, E) -> E
op times(E, E) -> E commutative
op over(E, E) -> E
op d(E, E) -> E cost 9
op f(E) -> E cost 9
op big(E) -> E cost 50
op g(int) -> int cost 9
"""
X, Y = 'sym("x")', 'sym("y")'
FOLD = "replacing rule fold: over(num($a), num($b)) => num($a / $b) if $b != 0"
OTHER = "rule other: d(x, y) => num(0) if x is sym($m) and y is sym($n) and $m != $n"
CANCEL = "rule cancel: over(a, a) => num(1) unless a == num(0)"
BOTH = pytest.mark.parametrize("builtin", [True, False], ids=["builtin", "alone"])


def load(text, **functions):
    return parse_rules(MATH + text, "my.rules", functions=functions)


def simplified(term, text, **keywords):
    return str(q.simplify(term, rules=load(text), **keywords))


@BOTH
@pytest.mark.parametrize(
    ("text", "term", "result"),
    [
        (FOLD, "over(num(1), over(num(6), num(4)))", "num(2/3)"),
        (FOLD, f"over(num({10**40}), num({3 * 10**40}))", "num(1/3)"),
        (FOLD, "over(num(1), num(0))", None),
        ("rule r: over(num($a), num($b)) => num($a / $b)", "over(num(1), num(0))", None),
        ("rule r: f(num(1/2)) => num(0)", "plus(f(num(2/4)), f(num(1/3)))", "plus(num(0), f(num(1/3)))"),
        ("rule r: f(num($a)) => num(0) if $a < 1/2", "plus(f(num(1/3)), f(num(1/2)))", "plus(num(0), f(num(1/2)))"),
        ("rule r: f(x) => x", "f(num((1) / 3 + 1/6))", "num(1/2)"),
        (OTHER, f"d({X}, {Y})", "num(0)"),
        (OTHER, f"d({X}, {X})", None),
        (OTHER, f"d({X}, f({Y}))", None),
        (OTHER + "\nrule r: f(x) => x", f"d({X}, f({Y}))", "num(0)"),
        (OTHER, 'd(sym("a) (b"), sym("\\"; é"))', "num(0)"),
        ('rule r: f(sym("x")) => sym("y")', f"plus(f({X}), f({Y}))", f"plus({Y}, f({Y}))"),
        ("rule r: f(x) => b if x is plus(a, b)", f"f(plus({X}, {Y}))", Y),
        ("rule r: f(x) => a if x is plus(a, a)", f"f(plus({X}, {Y}))", None),
        ("rule r: f(x) => a if x is times(num($c), a)", f"f(times({X}, num(2)))", X),
        ("rule r: f(x) => x if x is num($c) or x is sym($n)", f"plus(f({X}), f(num(1)))", f"plus({X}, num(1))"),
        ("rule r: f(x) => x if x is num($c) or x is sym($n)", f"f(plus({X}, {X}))", None),
        ("rule r: g(x) => y if x is y * $c and $c > 2", "g(n * 3)", "n"),
        ("rule r: g(x) => y if x is y * $c and $c > 2", "g(n * 2)", None),
        (CANCEL, f"over({X}, {X})", "num(1)"),
        (CANCEL, "over(num(0), num(0))", None),
        ("rule r: f(x) => x unless x is num($c) and $c < 0", "plus(f(num(-1)), f(num(1)))", "plus(f(num(-1)), num(1))"),
        ("rule r: f(x) => x unless x is num($c) or x is sym($n)", f"plus(f({X}), f(num(1)))", None),
        ("rule r: g($c) => 0 unless $c > 3", "(g(3), g(4))", "(0, g(4))"),
        ("rule pad: a => plus(a, num(0))\nrule r: f(plus(a, b)) => a", f"f({X})", X),
        ("replacing rule r: f(x) => big(x)", f"plus(f({X}), {Y})", f"plus(big({X}), {Y})"),
        ("rule r: f(x) => big(x)", f"f({X})", None),
        ("replacing rule r: f(x) => big(x)", f"f(f({X}))", f"big(big({X}))"),
        ("replacing rule r: times(num(2), x) => big(x)", f"times({X}, num(2))", f"big({X})"),
        ("replacing rule r: f(x) => big(x) if x is num($c)", f"plus(f({X}), f(num(1)))", f"plus(f({X}), big(num(1)))"),
        ("replacing rule r: x * 2 => g(x)", "n * 2", "g(n)"),
        ("replacing rule r: f(x) => plus(f(x), x)", f"f({X})", None),
    ],
)
def test_results(text, term, result, builtin):
    assert simplified(term, text, builtin=builtin) == (result or term)


@BOTH
@pytest.mark.parametrize(("assume", "result"), [(None, "0"), ("n > 5", "g(n)"), ("n < 0", "0")])
def test_unless_asks_the_prover(assume, result, builtin):
    assert simplified("g(n)", "rule r: g(x) => 0 unless x > 3", assume=assume, builtin=builtin) == result


def test_unless_sees_an_assumed_equality():
    assert simplified("over(a, a)", CANCEL, assume="a == num(0)") == "over(a, a)"


def test_unless_is_judged_when_the_rule_fires():
    graph = q.EGraph(rules=load(CANCEL))
    graph.add("over(a, a)")
    graph.run()
    graph.union("b", "num(0)")
    graph.add("over(b, b)")
    graph.run()
    assert graph.equal("over(a, a)", "num(1)")
    assert not graph.equal("over(b, b)", "num(1)")


def test_a_bare_variable_matches_every_class_of_its_sort_alone():
    graph = q.EGraph(rules=load("rule pad: a => plus(a, num(0))"))
    graph.add(f"over(v, {X})")
    assert graph.run().stop is Stop.SATURATED
    assert {str(match["a"]) for match in graph.match("plus(a, num(0))")} == {"v", X, f"over(v, {X})", "num(0)"}


def test_a_replaced_node_is_no_longer_matched():
    graph = q.EGraph(rules=load("replacing rule lower: f(x) => big(x)\nrule drop: f(x) => x"))
    graph.add(f"f({X})")
    graph.run(only="lower")
    graph.add(f"f({X})")
    graph.run()
    assert not graph.equal(f"f({X})", X)
    assert graph.equal(f"f({X})", f"big({X})")
    assert graph.match("f(x)") == []
    assert str(graph.extract(f"f({X})")) == f"big({X})"


@pytest.mark.parametrize("term", [f"times({X}, num(2))", f"times(num(2), {X})"])
def test_a_commutative_node_is_replaced_in_both_orders(term):
    graph = q.EGraph(rules=load("replacing rule lower: times(num(2), x) => big(x)\nrule drop: times(x, num(2)) => x"))
    graph.add(term)
    graph.run(only="lower")
    graph.add(f"plus(times({X}, num(2)), times(num(2), {X}))")
    graph.run()
    assert not graph.equal(term, X)
    assert str(graph.extract(term)) == f"big({X})"


@pytest.mark.parametrize(
    "keywords", [{"effort": "fast"}, {"effort": "max"}, {"cost": "dag"}, {"cost": "dag", "exact": True}]
)
def test_a_replaced_node_is_not_extracted_in_any_mode(keywords):
    assert (
        simplified(f"plus(f({X}), f({X}))", "replacing rule r: f(x) => big(x)", **keywords)
        == f"plus(big({X}), big({X}))"
    )


def test_a_replaced_node_is_not_extracted_from_a_large_graph():
    text = """
replacing rule r: f(x) => big(x)
rule commute: plus(a, b) => plus(b, a)
rule associate: plus(plus(a, b), c) => plus(a, plus(b, c))
"""
    term = "f(v0)"
    for number in range(1, 7):
        term = f"plus({term}, f(v{number}))"
    run = q.saturate(term, rules=load(text), max_nodes=20_000)
    assert run.report.iterations[-1].nodes > 1_500
    assert (str(run.result).count("big("), str(run.result).count("f(")) == (7, 0)


@pytest.mark.parametrize("text", ["rule r: g(x) => b * b if x is g(b)", "replacing rule r: g(g(b)) => b * b"])
def test_an_unknown_is_not_copied(text):
    assert simplified("g(g(v))", text) == "v * v"
    assert simplified("g(g(?))", text) == "g(g(?))"


def test_premises_under_a_binder():
    text = "rule r: g(x) => y if x is y * $c and $c > 2"
    assert simplified("lambda k: g(k * 3)", text) == "lambda k: k"


GCD = "op gcd(int, int) -> int external\nop pair(int, int) -> int cost 9\n"


@BOTH
def test_an_external_operator_runs_once_for_its_arguments(builtin):
    seen = []

    def gcd(a, b):
        seen.append((a, b))
        return math.gcd(a, b)

    rules = load(GCD + "rule r: pair($a, $b) => gcd($a, $b) if gcd($a, $b) > 1", gcd=gcd)
    result = q.simplify(f"(pair(12, 18), pair(4, 9), pair({6**40}, {4**40}), pair(n, 2))", rules=rules, builtin=builtin)
    assert str(result) == f"(6, pair(4, 9), {2**40}, pair(n, 2))"
    assert sorted(seen) == [(4, 9), (12, 18), (6**40, 4**40)]


@BOTH
def test_an_external_operator_folds_in_a_query(builtin):
    rules = load(GCD, gcd=math.gcd)
    assert str(q.simplify("(gcd(2 * 6, 18), gcd(n, 18))", rules=rules, builtin=builtin)) == "(6, gcd(n, 18))"


def test_externals_take_and_give_python_values():
    text = """
op prime(string) -> string external
op half(rational) -> rational external
op is_upper(string) -> bool external
rule rename: f(sym($n)) => sym(prime($n)) if is_upper($n)
rule halve: f(num($a)) => num(half($a))
"""
    rules = load(text, prime=lambda name: name + "'", half=lambda a: Fraction(a) / 2, is_upper=str.isupper)
    result = q.simplify('(f(sym("A")), f(sym("a")), f(num(3)))', rules=rules)
    assert str(result) == '(sym("A\'"), f(sym("a")), num(3/2))'


@BOTH
@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda a, b: a // 0, "ZeroDivisionError"),
        (lambda a, b: "six", "'six'"),
        (lambda a, b: 6.0, "6.0"),
        (lambda a: 1, "TypeError"),
    ],
)
def test_a_failing_function_names_the_rule_and_the_arguments(function, cause, builtin):
    rules = load(GCD + "rule reduce: pair($a, $b) => gcd($a, $b)", gcd=function)
    with pytest.raises(ExternalError) as caught:
        q.simplify("pair(12, 18)", rules=rules, builtin=builtin)
    assert all(part in str(caught.value) for part in ("rule `reduce`", "gcd(12, 18)", cause))


def test_an_egraph_outlives_a_failing_function():
    answers = iter([None, 6])
    graph = q.EGraph(rules=load(GCD + "rule reduce: pair($a, $b) => gcd($a, $b)", gcd=lambda a, b: next(answers)))
    graph.add("pair(12, 18)")
    with pytest.raises(ExternalError):
        graph.run()
    graph.run()
    assert graph.equal("pair(12, 18)", "6")


def test_literals_without_end_stop_at_a_limit():
    run = q.saturate("f(num(3/2))", rules=load("rule square: f(num($a)) => f(num($a * $a))"), max_iterations=60)
    assert (str(run.result), run.stop) == ("f(num(3/2))", Stop.NODE_LIMIT)
