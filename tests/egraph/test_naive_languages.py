"""What goes wrong first when rules from egg are written in this language as they stand."""

import pytest

import quotient as q
from quotient.rules.loader import parse_rules

QUOTIENTS = """
sort R
op num(int) -> R
op over(R, R) -> R
op times(R, R) -> R
rule split: over(times(a, b), times(a, c)) => over(b, c) unless a == num(0) or c == num(0)
"""


@pytest.mark.parametrize(("zero", "fires"), [("a", False), ("b", True), ("c", False)])
def test_each_side_of_an_or_in_unless_is_looked_up_and_adds_no_term(zero, fires):
    graph = q.EGraph(rules=parse_rules(QUOTIENTS), builtin=False)
    term = graph.add("over(times(a, b), times(a, c))")
    graph.union(zero, "num(0)")
    before = graph.nodes
    assert graph.run().nodes == before + fires
    assert graph.equal(term, "over(b, c)") == fires


@pytest.mark.parametrize("word", ["let", "if", "lambda"])
def test_an_operator_named_by_a_keyword_gets_a_hint(word):
    with pytest.raises(q.QuotientError, match=f"choose another, such as `{word}_`"):
        parse_rules(f"sort T\nop {word}(T, T) -> T")
