"""`q.EGraph`: an e-graph that its user drives."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import quotient as q
from quotient.ir.errors import ContradictionError, UsageError
from quotient.rules.loader import parse_rules
from quotient.saturation.schedule import Schedule

RING = parse_rules(
    """
sort R
op plus(R, R) -> R
op twice(R) -> R
op zero() -> R
op wrap(R) -> R cost 0
op rand() -> int impure
rule swap: plus(a, b) => plus(b, a)
rule regroup: plus(a, plus(b, c)) <=> plus(plus(a, b), c)
rule double: plus(a, a) => twice(a)
rule unit: plus(a, zero()) => a
""",
    "ring.rules",
)


@pytest.fixture(params=[True, False], ids=["builtin", "alone"])
def g(request):
    return q.EGraph(rules=RING, builtin=request.param)


def chain(names):
    return names[0] if len(names) == 1 else f"plus({names[0]}, {chain(names[1:])})"


def test_terms_meet_when_the_rules_have_run(g):
    first, second = g.add("plus(a, plus(b, c))"), g.add("plus(c, plus(b, a))")
    assert not g.equal(first, second)
    assert g.run().stop == "saturated"
    assert g.equal(first, second) and g.equal("plus(a, b)", "plus(b, a)") and not g.equal("a", "b")
    assert q.check_explanation(g.explain(first, second))


def test_looking_up_adds_nothing(g):
    g.add("plus(a, b)")
    assert g.equal("twice(z)", "twice(z)") and not g.equal("twice(a)", "plus(a, a)")
    assert g.run(until=("twice(a)", "plus(a, a)")).stop == "saturated"
    assert (str(g.extract("twice(plus(a, b))")), g.nodes, g.match("twice(x)")) == ("twice(plus(a, b))", 4, [])


def test_a_run_stops_at_its_goal(g):
    names = [f"v{number}" for number in range(16)]
    start, goal = g.add(chain(names)), chain([*names[:-2], names[-1], names[-2]])
    report = g.run(until=(start, goal), max_nodes=10**6)
    assert (report.stop, len(report.iterations), report.nodes < 100) == ("goal", 1, True)
    assert [step.rule for step in g.explain(start, goal)] == ["swap"]
    assert g.run(until=(start, goal)).iterations == []


def test_a_run_goes_on_from_the_last(g):
    g.add("plus(a, plus(b, a))")
    stops = [g.run(max_iterations=1).stop for _ in range(6)]
    assert (stops[0], stops[-1], g.extract("plus(a, plus(b, a))").cost) == ("iteration-limit", "saturated", 4)


def test_only_the_named_rules_run(g):
    g.add("plus(zero(), a)")
    report = g.run(only=["swap"])
    assert (report.iterations[0].applied, g.equal("plus(zero(), a)", "a")) == ({"swap": 1}, False)
    g.run(only="unit")
    assert g.equal("plus(zero(), a)", "a")
    with pytest.raises(UsageError, match="did you mean `swap`"):
        g.run(only=["swop"])


def test_a_union_is_closed_under_congruence_and_explained(g):
    g.add("plus(twice(a), b)")
    g.union("twice(a)", "b")
    assert g.equal("wrap(wrap(b))", "wrap(wrap(twice(a)))")
    g.run()
    assert str(g.extract("plus(twice(a), b)")) == "twice(b)"
    explanation = g.explain("plus(twice(a), b)", "twice(b)")
    assert [step.rule for step in explanation] == ["assumption", "double"]
    assert q.check_explanation(explanation.to_json(), rules=RING)
    with pytest.raises(q.QuotientError, match="step 1"):
        q.check_explanation(explanation, assume=[])


@pytest.mark.parametrize("cost", ["tree", "dag", {"twice": 0}], ids=str)
def test_cycles(g, cost):
    g.union("wrap(a)", "a")
    g.union("plus(a, twice(a))", "a")
    g.run(max_nodes=200)
    assert g.equal("plus(wrap(wrap(a)), twice(plus(a, twice(a))))", "a")
    assert str(g.extract("twice(plus(wrap(a), twice(a)))", cost=cost)) in ("twice(a)", "twice(wrap(a))")
    assert q.check_explanation(g.explain("wrap(wrap(wrap(a)))", "a"))


def test_extraction_takes_costs(g):
    g.add("plus(a, a)")
    g.run()
    assert [str(g.extract("plus(a, a)", cost=cost)) for cost in (None, {"twice": 9})] == ["twice(a)", "plus(a, a)"]


def test_matches_have_their_bindings(g):
    g.add("(plus(a, a), plus(b, twice(c)), x * 3)")
    g.run()
    assert sorted(str(match["x"]) for match in g.match("twice(x)")) == ["a", "c"]
    (match,) = g.match("$k * v")
    assert (str(match.term), {name: str(term) for name, term in match.bindings.items()}) == (
        "x * 3",
        {"$k": "3", "v": "x"},
    )


def test_a_scope_is_undone(g):
    g.add("plus(a, b)")
    with g.scope():
        g.union("a", "zero()")
        with pytest.raises(KeyError), g.scope():
            g.union("twice(b)", "b")
            raise KeyError
        g.run()
        assert g.equal("plus(a, b)", "b") and not g.equal("twice(b)", "b")
    assert (g.nodes, g.equal("plus(a, b)", "b")) == (3, False)
    g.add("plus(b, plus(c, zero()))")
    g.run()
    assert g.equal("plus(a, b)", "plus(b, a)") and not g.equal("a", "zero()")
    assert g.explain("plus(b, plus(c, zero()))", "plus(c, b)").assumptions == ()


def test_the_shipped_rules_and_the_assumptions():
    g = q.EGraph(assume="0 <= j < 4")
    terms = [g.add(text) for text in ("(i * 4 + j) // 4 + k", "k + n", "x - x // 4 * 4")]
    g.union("n", "i")
    g.run()
    assert g.equal(terms[0], terms[1]) and g.equal("(i * 4 + j) // 4", "i")
    assert str(g.extract(terms[2])) == "x % 4"
    assert q.check_explanation(g.explain(terms[0], terms[1]))


def test_a_union_says_nothing_of_a_bound_namesake():
    g = q.EGraph()
    g.add("(lambda x: x + 1, x + 1)")
    g.union("x", 3)
    g.run()
    assert [str(g.extract(text)) for text in ("lambda x: x + 1", "x + 1")] == ["lambda x: x + 1", "4"]


def test_unknown_dimensions_and_impure_terms_stay_apart():
    g, unknown = q.EGraph(rules=RING), q.Any()
    terms = [g.add(term) for term in (unknown - unknown, "rand() - rand()", unknown + 0)]
    g.run()
    assert [g.extract(term) for term in terms] == [*terms[:2], unknown]
    assert not g.equal("?", "?") and not g.equal("rand()", "rand()")
    for term in ("rand()", unknown):
        with pytest.raises(UsageError, match="impure"):
            g.union(term, 1)


@pytest.mark.parametrize("pair", [("u > 0", "True"), ("False", "u < v")], ids=str)
def test_a_union_of_claims_is_explained(g, pair):
    g.union(*pair)
    assert q.check_explanation(g.explain(*pair))


def test_a_union_of_two_literals_is_refused_and_loses_nothing(g):
    g.union("x", 1)
    with pytest.raises(ContradictionError, match="make 1 and 2 equal"):
        g.union("x", 2)
    assert g.equal("x", 1) and not g.equal("x", 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: g.union("zero()", "1"), "int"),
        (lambda g: g.add("plus(a"), "never closed"),
        (lambda g: g.union("(a, b)", "(a, b, c)"), "numbers of fields"),
        (lambda g: g.run(until="a"), "a pair of terms"),
        (lambda g: g.run(max_nodes=0), "at least 1"),
        (lambda g: g.explain("twice(a)", "a"), "not known to be equal"),
        (lambda g: g.match("thrice(a)"), "thrice"),
        (lambda g: q.EGraph(effort="fast"), "always saturates"),
    ],
)
def test_bad_input_is_named(g, call, message):
    with pytest.raises(q.QuotientError, match=message):
        call(g)


def test_an_empty_egraph(g):
    assert "iterations=[]" in repr(g.run())
    assert (g.run().stop, g.nodes, g.match("twice(x)"), str(g.extract("zero()"))) == ("saturated", 0, [], "zero()")


def test_it_outlives_an_interrupt(g, monkeypatch):
    def step(*_):
        raise KeyboardInterrupt

    g.add("plus(zero(), plus(a, a))")
    g.run(max_iterations=1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt), g.scope():
        patch.setattr(Schedule, "step", step)
        g.union("a", "zero()")
        g.run()
    assert g.equal("plus(a, a)", "twice(a)") and not g.equal("a", "zero()")
    g.run()
    assert str(g.extract("plus(zero(), plus(a, a))")) == "twice(a)"


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_it_may_pass_from_thread_to_thread(g):
    with ThreadPoolExecutor(1) as other:
        term = other.submit(g.add, "plus(a, a)").result()
        g.run()
        assert str(other.submit(g.extract, term).result()) == "twice(a)"
