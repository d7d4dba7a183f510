"""Properties and the facts that give them: values, relations, `merge`, and conflicts."""

from fractions import Fraction

import pytest

import quotient as q
from quotient.ir.errors import PropertyError, UsageError
from quotient.query.report import Stop
from quotient.rules.loader import parse_rules

MATRICES = """
sort M
op matrix(string, int, int) -> M
op dot(M, M) -> M
op flip(M) -> M
op stack(M, M) -> M
op trim(M) -> M
op eye(int) -> M
property rows(M) -> int
property columns(M) -> int
property square(M)
fact rows(matrix($name, r, c)) = r
fact columns(matrix($name, r, c)) = c
fact rows(dot(a, b)) = rows(a)
fact columns(dot(a, b)) = columns(b)
fact rows(flip(a)) = columns(a)
fact columns(flip(a)) = rows(a)
fact rows(stack(a, b)) = rows(a) + rows(b)
fact columns(stack(a, b)) = columns(a)
fact square(m) if rows(m) == columns(m)
rule trim-square: trim(m) => m if square(m)
"""
TREES = """
sort T
op leaf(int) -> T
op ratio(rational) -> T
op node(T, T) -> T
op wrap(T) -> T
"""
A, B = 'matrix("A", 2, 3)', 'matrix("B", 3, 2)'
BOTH = pytest.mark.parametrize("builtin", [True, False], ids=["builtin", "alone"])


def load(text):
    return parse_rules(text, "my.rules")


def graph_of(text, *terms, **keywords):
    graph = q.EGraph(rules=load(text), **keywords)
    for term in terms:
        graph.add(term)
    return graph


@BOTH
@pytest.mark.parametrize(
    ("term", "assume", "goes"),
    [
        (f"dot({A}, {B})", None, True),
        (f"dot({A}, flip({B}))", None, False),
        (A, None, False),
        (f'stack({A}, matrix("C", 1, 3))', None, True),
        (f'stack({A}, matrix("C", 2, 3))', None, False),
        ('matrix("C", n, n)', None, True),
        ('matrix("C", n, m)', None, False),
        ('matrix("C", n, m)', "n == m", True),
        ('matrix("C", n, m)', "n <= m", False),
        ('stack(matrix("C", n, 2 * n), matrix("D", n, 2 * n))', None, True),
        ('stack(matrix("C", n, 3 * n), matrix("D", n, 3 * n))', None, False),
        (f'stack(matrix("C", {2**62}, {2**63}), matrix("D", {2**62}, {2**63}))', None, True),
        (f'stack(matrix("C", {2**62 - 1}, {2**63}), matrix("D", {2**62 - 1}, {2**63}))', None, False),
        ("m", None, False),
        ("m", "square(m)", True),
        ("m", "rows(m) == 4 and columns(m) == 4", True),
        ("m", "rows(m) == 4 and columns(m) == 5", False),
        ("dot(m, flip(m))", "rows(m) == 4", True),
        ('matrix("C", ?, ?)', None, False),
    ],
)
def test_a_guard_asks_for_a_property(term, assume, goes, builtin):
    result = q.simplify(f"trim({term})", rules=load(MATRICES), assume=assume, builtin=builtin)
    assert str(result).startswith("trim") != goes


@BOTH
def test_a_right_side_reads_a_property(builtin):
    rules = load(MATRICES + "op inverse(M) -> M\nrule cancel: dot(a, inverse(a)) => eye(rows(a) * 1)")
    assert str(q.simplify(f"dot({A}, inverse({A}))", rules=rules, builtin=builtin)) == "eye(2)"
    assert str(q.simplify("dot(m, inverse(m))", rules=rules, builtin=builtin)) == "dot(m, inverse(m))"


def test_a_property_in_a_query_becomes_its_value():
    rules = load(MATRICES)
    assert str(q.simplify(f"rows(flip({A})) * 10 + rows({A})", rules=rules)) == "32"
    assert str(q.simplify('rows(stack(matrix("C", n, 1), matrix("D", 1 - n, 1)))', rules=rules)) == "1"
    assert q.prove(f"square(dot({A}, {B}))", rules=rules) is True
    assert q.prove(f"square({A})", rules=rules) is None


def test_an_egraph_tells_properties():
    graph = graph_of(MATRICES, A)
    nodes = graph.nodes
    assert graph.properties(f"dot({A}, {B})") == {"rows": 2, "columns": 2, "square": True}
    assert graph.property("rows", 'matrix("C", n, 1)') is q.parse("n")
    assert graph.property("rows", "unknown") is None
    assert graph.property("square", A) is False
    assert graph.nodes == nodes
    with pytest.raises(UsageError, match="did you mean `rows`"):
        graph.property("row", A)
    with pytest.raises(UsageError, match="takes 1 argument, got 2"):
        graph.property("rows", A, A)


def test_a_union_passes_properties_on_and_a_scope_takes_them_back():
    graph = graph_of(MATRICES, "trim(dot(m, flip(m)))")
    with graph.scope():
        graph.union("m", A)
        graph.run()
        assert graph.property("columns", "flip(m)") == 2
        assert graph.equal("trim(dot(m, flip(m)))", "dot(m, flip(m))")
    graph.run()
    assert graph.property("columns", "flip(m)") is None
    assert not graph.equal("trim(dot(m, flip(m)))", "dot(m, flip(m))")


def test_one_query_leaves_no_property_to_the_next():
    rules = load(MATRICES)
    results = [str(q.simplify("trim(m)", rules=rules, assume=assume)) for assume in ("square(m)", None) * 2]
    assert results == ["m", "trim(m)"] * 2


def test_a_property_climbs_a_deep_term():
    term = A
    for _ in range(301):
        term = f"flip({term})"
    assert graph_of(MATRICES).property("rows", term) == 3


@pytest.mark.parametrize(("merge", "pick"), [("min", min), ("max", max)])
@pytest.mark.parametrize(
    "values",
    [(3, 5), (-3, 2, 0), (2**70, 5), (-(2**70), -(2**71), 2**64), (Fraction(1, 3), Fraction(2, 7), Fraction(-9, 2))],
)
def test_merge_keeps_the_extreme(merge, pick, values):
    sort, leaf = ("int", "leaf") if isinstance(values[0], int) else ("rational", "ratio")
    graph = graph_of(f"{TREES}property bound(T) -> {sort} merge {merge}\nfact bound({leaf}($c)) = $c")
    for value in values:
        graph.union("t", f"{leaf}({value})")
    assert graph.property("bound", "t") == pick(values)


def test_a_merged_value_improves_as_rules_run():
    facts = """
property depth(T) -> int merge min
fact depth(leaf(n)) = 0
fact depth(node(a, b)) = max(depth(a), depth(b)) + 1
rule turn: node(node(a, b), c) <=> node(a, node(b, c))
rule shallow: wrap(t) => t if depth(t) <= 3
"""
    term = "leaf(0)"
    for number in range(1, 8):
        term = f"node({term}, leaf({number}))"
    graph = graph_of(TREES + facts, f"wrap({term})")
    assert graph.property("depth", term) == 7
    graph.run()
    assert graph.property("depth", term) == 3
    assert graph.equal(f"wrap({term})", term)
    assert str(q.simplify(f"depth({term})", rules=load(TREES + facts))) == "3"


@BOTH
@pytest.mark.parametrize("more", ["", "op sized(n: int) -> T cost n"], ids=["fixed costs", "computed costs"])
def test_arithmetic_on_a_merged_value_in_a_query_is_folded(more, builtin):
    facts = "property depth(T) -> int merge min\nfact depth(leaf(n)) = 0\nfact depth(wrap(t)) = depth(t) + 1\n"
    run = q.saturate("(depth(wrap(leaf(1))) + 1) * 3", rules=load(TREES + facts + more), builtin=builtin)
    assert str(run.result) == "6"
    q.check_explanation(run.explain())


BOUNDS = """
op sq(int) -> int
op next(int) -> int
property lo(int) -> int merge max
fact lo(sq(a)) = 0
fact lo($c) = $c
fact lo(next(a)) = -9
fact lo(next($c)) = $c + 1
"""


@pytest.mark.parametrize("more", ["", "rule r: sq(sq(a)) => sq(a) * sq(a)"], ids=["facts alone", "with a rule"])
@pytest.mark.parametrize(
    ("text", "assumed", "expected"),
    [
        ("lo(sq(a)) == 5", ["sq(a) == 5"], "True"),
        ("lo(sq(a)) + b", ["5 <= sq(a) <= 5"], "5 + b"),
        ("lo(sq(a) - sq(a) + 3) == 3", [], "True"),
        ("(select(sq(a) == 5, lo(sq(a)), 7), lo(sq(a)))", [], "(select(sq(a) == 5, 0, 7), 0)"),
        ("(lo(next(lo(sq(a)))), lo(next(0)))", [], "(1, 1)"),
        ("lo(sq(a)) + b == b - 1", ["lo(sq(a)) == -1"], "True"),
        ("(lo(sq(a)) >= 3, lo(sq(a)))", ["lo(sq(a)) >= 3"], "(True, lo(sq(a)))"),
    ],
)
def test_a_merged_property_is_read_as_one_value(text, assumed, expected, more):
    rules = load(BOUNDS + more)
    run = q.saturate(text, assume=assumed, rules=rules)
    assert str(run.result) == expected
    assert q.check_explanation(run.explain(), rules=rules)
    assert expected != "True" or q.prove(text, assume=assumed, rules=rules) is True


def test_a_value_that_grows_round_a_cycle_stops_at_a_limit():
    facts = "property size(T) -> int merge max\nfact size(leaf(n)) = 1\nfact size(wrap(t)) = size(t) + 1\n"
    run = q.saturate("wrap(leaf(1))", rules=load(f"{TREES}{facts}rule unwrap: wrap(t) => t"), max_iterations=3)
    assert (str(run.result), run.stop) == ("leaf(1)", Stop.ITERATION_LIMIT)


def test_a_relation_binds_variables():
    facts = """
property holds(T, int)
fact holds(leaf($n), $n)
fact holds(node(a, b), $n) if holds(a, $n) or holds(b, $n)
rule find: wrap(t) => leaf($n) if holds(t, $n) and $n > 6
"""
    rules = load(TREES + facts)
    assert str(q.simplify("wrap(node(leaf(1), node(leaf(7), leaf(2))))", rules=rules)) == "leaf(7)"
    assert str(q.simplify("wrap(node(leaf(1), leaf(6)))", rules=rules)) == "wrap(node(leaf(1), leaf(6)))"


def test_a_fact_about_built_in_terms():
    facts = """
op aligned(int) -> bool cost 9
property even(int)
fact even($c) if $c % 2 == 0
fact even(a * b) if even(a)
fact even(a + b) if even(a) and even(b)
rule is-aligned: aligned(x) => True if even(x)
"""
    rules = load(facts)
    assert q.prove("aligned(x * 4 + 6 * y)", rules=rules) is True
    assert q.prove("aligned(x * 4 + 3 * y)", rules=rules) is None


@BOTH
def test_two_values_are_an_error_that_names_both_facts(builtin):
    rules = load(MATRICES + "rule wrong: flip(a) => a")
    with pytest.raises(PropertyError) as caught:
        q.simplify(f"flip({A})", rules=rules, builtin=builtin)
    message = str(caught.value)
    assert "has two values" in message
    assert "my.rules:12: fact rows(matrix($name, r, c)) = r" in message
    assert "my.rules:16: fact rows(flip(a)) = columns(a)" in message
    assert str(q.simplify('flip(matrix("S", 2, 2))', rules=rules, builtin=builtin)) == 'matrix("S", 2, 2)'


def test_two_terms_as_values_conflict_unless_they_are_proved_equal():
    rules = load(MATRICES + "rule swap: flip(a) => a")
    assert str(q.simplify('flip(matrix("S", n + n, 2 * n))', rules=rules)).startswith("matrix")
    with pytest.raises(PropertyError, match="has two values"):
        q.simplify('flip(matrix("S", n, m))', rules=rules)


def test_an_assumption_can_conflict_with_a_fact():
    with pytest.raises(PropertyError, match="as it is assumed"):
        q.simplify(f"trim({A})", rules=load(MATRICES), assume=f"rows({A}) == 9")


def test_a_conflict_within_a_scope_leaves_the_egraph_usable():
    graph = graph_of(MATRICES, A, B)
    with pytest.raises(PropertyError), graph.scope():
        graph.union(A, B)
        graph.run()
    assert graph.properties(A) == {"rows": 2, "columns": 3}


def leaves(count):
    return "(" + ", ".join(f"wrap(leaf({number}))" for number in range(count)) + ")"


def test_a_fact_that_would_match_too_often_is_left_out():
    rules = load(f"{TREES}property triple(T, T, T)\nfact triple(a, b, c)\nrule r: wrap(t) => t if triple(t, t, t)")
    assert str(q.simplify(leaves(3), rules=rules)) == "(leaf(0), leaf(1), leaf(2))"
    run = q.saturate(leaves(400), rules=rules)
    assert (str(run.result), run.stop) == (leaves(400), Stop.NODE_LIMIT)


def test_a_relation_that_multiplies_matches_keeps_to_the_node_limit():
    text = "property seen(T)\nfact seen(leaf(n))\nrule r: wrap(t) => node(t, node(a, b)) if seen(a) and seen(b)"
    graph = graph_of(TREES + text, leaves(40))
    report = graph.run(max_nodes=8_000, max_iterations=1)
    assert 3_000 < report.nodes < 12_000


def test_a_join_on_a_shared_variable_is_not_taken_for_a_product():
    text = "property twin(T, T)\nfact twin(wrap(x), node(x, y))"
    graph = graph_of(TREES + text, leaves(2_100), leaves(2_100).replace("wrap(", "node(").replace("))", "), t)"))
    assert graph.property("twin", "wrap(leaf(7))", "node(leaf(7), t)")
