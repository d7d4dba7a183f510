"""Rules that match without end sit out some iterations, so that a long chain of modest rules gets to its end."""

import pytest

import quotient as q
from quotient.rules.loader import parse_rules
from quotient.saturation.search import Search

TEXT = """
sort R
op num(int) -> R
op plus(R, R) -> R
op times(R, R) -> R
op wait(int, R) -> R cost 50
op done() -> R
rule swap-plus: plus(a, b) => plus(b, a)
rule swap-times: times(a, b) => times(b, a)
rule regroup-plus: plus(a, plus(b, c)) => plus(plus(a, b), c)
rule regroup-times: times(a, times(b, c)) => times(times(a, b), c)
rule distribute: times(a, plus(b, c)) <=> plus(times(a, b), times(a, c))
rule pad-plus: a => plus(a, num(0))
rule pad-times: a => times(a, num(1))
rule count: wait($n, a) => wait($n - 1, a) if $n > 0
rule finish: wait(0, a) => done()
"""
RING = parse_rules(TEXT)
SLOW = "wait(16, times(plus(a, b), plus(c, times(a, b))))"


def graph_of(term):
    graph = q.EGraph(rules=RING, builtin=False)
    graph.add(term)
    return graph


def test_a_goal_is_reached_past_rules_that_explode():
    report = graph_of(SLOW).run(until=(SLOW, "done()"), max_nodes=100_000)
    assert (report.stop, len(report.iterations)) == ("goal", 17)
    assert report.nodes < 20_000


def test_a_run_without_a_goal_backs_off_once_it_is_short_of_room():
    assert str(q.simplify(SLOW, rules=RING, builtin=False, max_nodes=20_000)) == "done()"


def test_a_ban_is_no_saturation():
    total = "plus(a, plus(b, plus(c, plus(d, plus(e, f)))))"
    sums = ["swap-plus", "regroup-plus"]
    report = graph_of(total).run(until=(total, "done()"), only=sums, max_iterations=100)
    assert (report.stop, report.nodes) == ("saturated", 3**6 - 2**7 + 1 + 6)
    assert any(iteration.held_back for iteration in report.iterations)


@pytest.mark.parametrize("until", [None, (SLOW, "done()")])
def test_a_short_run_bans_no_rule(until):
    report = graph_of(SLOW).run(until=until, max_iterations=4, max_nodes=1_000_000)
    assert report.nodes > 250
    assert not any(iteration.held_back for iteration in report.iterations)


FOLDING = """
rule fold-plus: plus(num($a), num($b)) => num($a + $b)
rule fold-times: times(num($a), num($b)) => num($a * $b)
rule times-zero: times(a, num(0)) => num(0)
rule plus-zero: plus(a, num(0)) => a
rule times-one: times(a, num(1)) => a
"""


def test_rules_that_match_often_pass_over_constants():
    graph = q.EGraph(rules=(rules := parse_rules(TEXT + FOLDING)), builtin=False)
    term = graph.add("plus(times(plus(x, num(3)), plus(x, num(1))), times(y, num(0)))")
    report = graph.run(until=(term, "plus(plus(times(x, x), times(num(4), x)), num(3))"), max_nodes=100_000)
    assert report.stop == "goal" and report.nodes < 500
    assert q.check_explanation(graph.explain(term, "plus(plus(times(x, x), times(num(4), x)), num(3))"), rules=rules)


def test_constants_are_taken_apart_before_a_run_counts_as_saturated():
    graph = graph_of(total := "plus(a, plus(b, plus(c, plus(d, e))))")
    graph.union(total, "num(0)")
    report = graph.run(until=(total, "done()"), only=["swap-plus", "regroup-plus"])
    assert report.stop == "saturated"
    assert len(graph.match("plus(x, y)")) == 3**5 - 2**6 + 1


def test_a_near_goal_is_explained_without_the_log_of_a_large_run(monkeypatch):
    run, replayed, history = q.saturate(SLOW, rules=RING, builtin=False), [], Search.history
    monkeypatch.setattr(Search, "history", lambda search: replayed.append(search.size) or history(search))
    assert [step.rule for step in run.explain(SLOW.replace("16", "15")).steps] == ["count"]
    assert max(replayed) < 100 < 1_000 < run.report.iterations[-1].nodes
