from dataclasses import replace

import pytest

import quotient as q
from quotient.core import Core
from quotient.core.rewriting.assumptions import Assumed
from quotient.ir.errors import ContradictionError, SortError, UnsoundRuleError, UsageError
from quotient.ir.expr import PARTIAL, postorder
from quotient.query.model import make_query
from quotient.query.options import resolve
from quotient.rules.loader import parse_rules
from random_queries import cases, index_case, random_case

i, j, n = q.variables("i j n")


def test_bind_gives_a_half_open_range():
    a = q.Analyzer()
    a.bind(j, 0, n)
    assert a.simplify((i * n + j) // n) == i
    assert (a.prove(j < n), a.prove(j < n - 1), a.prove(n <= 0)) == (True, None, False)


def test_bind_to_one_value():
    a = q.Analyzer()
    a.bind("n", 4)
    assert (a.simplify(n), a.simplify(i), a.simplify(7)) == (q.parse("4"), i, q.parse("7"))
    with pytest.raises(UsageError, match="takes a variable"):
        a.bind(i + 1, 0, 4)


def test_a_block_forgets_its_facts_and_their_answers():
    a = q.Analyzer()
    assert str(a.simplify("n // 4 * 4")) == "n // 4 * 4"
    with a.assuming("n % 4 == 0"):
        a.bind(i, 0, 1)
        assert (a.simplify("n // 4 * 4"), a.simplify(i)) == (n, q.parse("0"))
    assert (str(a.simplify("n // 4 * 4")), a.simplify(i)) == ("n // 4 * 4", i)


def test_a_contradiction_is_refused_and_loses_nothing():
    a = q.Analyzer(assume="0 <= i < 4")
    with pytest.raises(ContradictionError), a.assuming("i > 9"):
        pass
    assert a.bounds(i) == (0, 3)


def test_facts_are_followed_through_other_variables():
    a = q.Analyzer(assume=["i < j", "unrelated > 0", "j <= n", "n <= 10"])
    assert a.prove("i < 10") is True


@pytest.mark.parametrize(
    ("expr", "bounds", "congruence"),
    [
        ("i * 4 + 1", (1, 29), (4, 1)),
        ("n * 6 + 2", (8, None), (6, 2)),
        ("free", (None, None), (1, 0)),
        ("i - i + 5", (5, 5), (0, 5)),
        ("(n + 3) // 4 * 4 - n", (0, 3), (1, 0)),
        ("min(n, free) - n", (None, 0), (1, 0)),
        ("? + 1", (1, None), (1, 0)),
    ],
)
def test_bounds_and_congruence(expr, bounds, congruence):
    a = q.Analyzer(assume=["0 <= i < 8", "n >= 1"])
    assert (a.bounds(expr), a.congruence(expr)) == (bounds, congruence)


def test_a_name_keeps_its_sort_from_the_assumptions():
    a = q.Analyzer(assume="p")
    assert str(a.simplify("p")) == "True"
    with pytest.raises(SortError):
        a.bounds("p")


def test_a_plain_bool_is_refused():
    with pytest.raises(SortError, match=r"q\.eq"):
        q.Analyzer().prove(i == i)


def test_each_reading_of_a_text_has_its_own_any():
    a = q.Analyzer()
    assert a.simplify("? + 0") != a.simplify("? + 0")


def test_the_assumptions_are_read_once(monkeypatch):
    facts = ["0 <= j < 4", "n % 4 == 0", *[f"0 <= i{k} and (i{k} * 4 + j) // 4 < n" for k in range(30)]]
    analyzer = q.Analyzer(assume=facts)
    monkeypatch.setattr(Assumed, "__init__", lambda *_: pytest.fail("the assumptions were read again"))
    for k in range(30):
        assert str(analyzer.simplify(f"(i{k} + n * {k}) % n")) == f"i{k}"
    assert analyzer.prove("i3 + j < n + 3") is True
    assert analyzer.congruence("n + 6") == (4, 2)


@pytest.mark.parametrize("make", [random_case, index_case])
def test_an_answer_is_that_of_a_query_alone_whatever_came_before(make):
    for case in cases(make, 25, seed=3):
        parts = [part for part in postorder(case.expr) if part.args and not part.flags & PARTIAL][-6:]
        forward, backward = (q.Analyzer(assume=case.assumptions) for _ in range(2))
        results = [forward.simplify(part) for part in parts]
        assert [backward.simplify(part) for part in reversed(parts)] == results[::-1]
        assert [q.Analyzer(assume=case.assumptions).simplify(part) for part in parts] == results


def test_a_checkpoint_undoes_all_that_a_query_did():
    def sizes(assumed):
        facts = assumed.written.facts
        return len(assumed.algebra), len(assumed.convert.terms), len(assumed.written.results), len(facts._values)

    cache, options = {}, resolve({})
    query = replace(
        make_query("select(i < 2, i // n, i % n)", "0 <= i < n", options.rules, proving=False), assumption_cache=cache
    )
    Core(query, options)
    before = sizes(assumed := cache[options.rules].restore())
    assert str(Core(query, options).lower_input(proving=False)) == "select(i < 2, 0, i)"
    assert sizes(assumed) != before
    assert sizes(cache[options.rules].restore()) == before


def test_a_binder_in_a_query_does_not_meet_an_assumption():
    analyzer = q.Analyzer(assume="0 <= i < 4")
    assert str(analyzer.simplify("i // 4")) == "0"
    assert str(analyzer.simplify("(lambda i: i // 4, i // 4)")) == "(lambda i: i // 4, 0)"


def test_the_first_query_gets_the_allowance_of_later_ones():
    options = resolve({})
    query = make_query("x // 2 + y", "(x * 4 + y) // 4 < n", options.rules, proving=False)
    query = replace(query, assumption_cache={})
    assert Core(query, options).limits._end == Core(query, options).limits._end


def test_a_call_on_literals_links_assumptions():
    analyzer = q.Analyzer(rules=parse_rules("op f(int) -> int"), assume=["f(0) > x", "x > 5"])
    assert analyzer.prove("f(0) > 5") is True
    with pytest.raises(ContradictionError):
        analyzer.assume("f(0) < 3")
    assert str(analyzer.simplify("x + 0")) == "x"


def test_a_name_keeps_its_sort():
    analyzer = q.Analyzer(assume="x > 0")
    with pytest.raises(q.QuotientError, match="sort mismatch"):
        analyzer.assume("not x")
    assert analyzer.bounds("x") == (1, None)


def test_an_unsound_rule_is_named_by_bounds_and_by_assume():
    rules = parse_rules("rule bad: a % 4 => 0", "my.rules")
    with pytest.raises(UnsoundRuleError, match="rule `bad`"):
        q.Analyzer(rules=rules, validate=True).bounds("x % 4")
    with pytest.raises(UnsoundRuleError, match="rule `bad`"):
        q.Analyzer(rules=rules, assume="x % 4 == 1")
