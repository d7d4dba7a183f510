"""The e-graph ends within a third of its node limit, even where one e-class has most of the matches."""

import pytest

import quotient as q
from quotient.rules.loader import parse_rules
from quotient.saturation.database import Database

RULES = parse_rules("""
sort R
op num(int) -> R
op plus(R, R) -> R
op times(R, R) -> R
op minus(R, R) -> R
replacing rule fold-plus: plus(num($a), num($b)) => num($a + $b)
replacing rule fold-times: times(num($a), num($b)) => num($a * $b)
replacing rule fold-minus: minus(num($a), num($b)) => num($a - $b)
rule swap-plus: plus(a, b) => plus(b, a)
rule swap-times: times(a, b) => times(b, a)
rule regroup-plus: plus(a, plus(b, c)) => plus(plus(a, b), c)
rule regroup-times: times(a, times(b, c)) => times(times(a, b), c)
rule subtract: minus(a, b) => plus(a, times(num(-1), b))
rule times-zero: times(a, num(0)) => num(0)
rule pad-plus: a => plus(a, num(0))
rule pad-times: a => times(a, num(1))
rule cancel: minus(a, a) => num(0)
rule distribute: times(a, plus(b, c)) <=> plus(times(a, b), times(a, c))
""")
TERM = "plus(num(1), minus(y, times(minus(num(2), num(1)), y)))"


@pytest.fixture
def rewinds(monkeypatch):
    sizes, rewind = [], Database.rewind
    monkeypatch.setattr(Database, "rewind", lambda self, length: sizes.append(self.size) or rewind(self, length))
    return sizes


@pytest.mark.parametrize(("limit", "until"), [(100, None), (2_250, (TERM, "y")), (4_000, None)])
def test_a_share_that_overshoots_is_taken_back(limit, until, rewinds):
    graph = q.EGraph(rules=RULES, builtin=False)
    graph.add(TERM)
    report = graph.run(max_nodes=limit, until=until)
    assert report.stop == "node-limit"
    assert max(iteration.nodes for iteration in report.iterations) <= limit * 4 / 3 < min(rewinds)
    assert graph.equal(TERM, "num(1)") and not graph.equal(TERM, "y")


def test_a_run_is_explained_after_a_share_was_taken_back(rewinds):
    run = q.saturate(TERM, rules=RULES, builtin=False, max_nodes=100)
    assert rewinds and str(run.result) == "num(1)"
    assert q.check_explanation(run.explain(), rules=RULES)
    assert len(run.serialize()["nodes"]) == run.report.iterations[-1].nodes <= 133
