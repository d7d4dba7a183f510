"""Rules inside egglog: what they compute there, what they ask of Python, and the limits that hold them."""

import logging
import pickle
import random
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict
from itertools import product

import pytest

import quotient as q
from quotient.core import Core
from quotient.engine.run import record_of
from quotient.ir import ops
from quotient.ir.evaluate import evaluate
from quotient.ir.expr import const, make
from quotient.rules.loader import parse_rules
from quotient.saturation import database, history
from quotient.saturation.forecast import most_matches, most_matches_in
from quotient.saturation.journal import Choose, Note

OPS = """
sort M
op k(int) -> int
op f(int) -> int cost 5
op g(int) -> int
op two(int, int) -> int
op even(int) -> bool
op one() -> int cost 3
op uno() -> int cost 3
op add(M, M) -> M commutative
op sub(M, M) -> M
op zero() -> M
"""
SUMS = "rule associate: a + b + c <=> a + (b + c)\n"
CANCEL = SUMS + "rule cancel: a + -a => 0\nrule zero: a + 0 => a\n"
BOTH = pytest.mark.parametrize("builtin", [True, False], ids=["builtin", "alone"])


def language(rules):
    return parse_rules(OPS + rules, "my.rules")


def run(expr, rules, builtin=False, **keywords):
    return q.saturate(expr, rules=language(rules), builtin=builtin, **keywords)


def long_sum(count):
    return " + ".join(f"v{number}" for number in range(count))


def is_accepted(done):
    explanation = done.explain()
    rules = record_of(done).options.rules
    return q.check_explanation(explanation) and q.check_explanation(explanation.to_json(), rules=rules, builtin=False)


@pytest.mark.parametrize("op", [op for op in ops.BUILTIN.values() if op.total], ids=lambda op: op.name)
def test_egglog_folds_each_operator_as_python_does(op):
    numbers = [0, 1, -1, 2, -3, 7, -7, 2**30, -(2**31) - 1, 2**61 - 1, -(2**62), 2**63, -(2**64)]
    sorts = [ops.INT if sort == ops.SAME else sort for sort in op.params]
    values = product(*[numbers if sort == ops.INT else [False, True] for sort in sorts])
    result = ops.INT if op.result == ops.SAME else op.result
    nodes = [make(op, tuple(map(const, point)), None, result) for point in values]
    nodes = [node for node in nodes if not op.shifts or op.folded(*[arg.value for arg in node.args]) is not None]
    graph = q.EGraph(builtin=False)
    graph.add(q.tuple_(*nodes))
    assert graph.run().stop == "saturated"
    assert [node for node in nodes if not graph.equal(node, const(evaluate(node, {}, total=True)))] == []


@pytest.mark.parametrize("bits", [(3, 4), (30, 31), (31, 32), (40, 41), (62, 1), (100, 200)], ids=str)
def test_arithmetic_on_literals_never_overflows(bits):
    done = run(f"k({2 ** bits[0]}) * k({-(2 ** bits[1])})", "rule a: k($a) * k($b) => k($a * $b) if $a > $b")
    assert (str(done.result), is_accepted(done)) == (f"k({-(2 ** sum(bits))})", True)


def test_a_rule_may_hold_a_long_literal():
    rules = f"rule a: f({2**70}) => g({2**80})\nrule b: f($c) => $c if $c > {2**90}"
    result = run(f"(f({2**70}), f({2**71}), f({2**91}))", rules).result
    assert str(result) == f"(g({2**80}), f({2**71}), {2**91})"


@pytest.mark.parametrize("value", [5, 2**62, -(2**70)])
def test_a_negated_literal_is_a_literal(value):
    done = run("f(-one())", f"rule a: one() => {value}\nrule b: f($c) => $c if $c == {-value}")
    assert (done.result.value, is_accepted(done)) == (-value, True)


def test_no_two_unknown_dimensions_cancel():
    assert str(run("x + (? + (y + -?))", CANCEL).result).count("?") == 2
    assert str(run("x + (? + (y + -x))", CANCEL).result) in ("? + y", "y + ?")


def test_the_two_orders_of_a_commutative_operator_are_one_class():
    done = run("sub(add(p, r), add(r, p))", "rule a: sub(x, x) => zero()")
    assert (str(done.result), is_accepted(done)) == ("zero()", True)
    assert str(run("two(x * y, y * x)", "rule a: two(x, x) => 0").result) == "0"


@pytest.mark.parametrize(
    ("expr", "result"),
    [("select(p, 1, 1)", "1"), ("select(p, r, r) and p", "r and p"), ("select(p, zero(), zero())", "zero()")],
)
def test_a_rule_with_open_sorts_matches_at_each(expr, result):
    assert str(run(expr, "rule a: select(c, x, x) => x").result) == result


@BOTH
@pytest.mark.parametrize(
    ("rules", "expr", "assume", "result"),
    [
        ("rule e: f(x) => g(x)\nrule t: two(x, y) => x if f(x) == g(x)", "two(u, v)", None, "u"),
        ("rule t: two(x, y) => x if f(x) == g(x)", "two(u, v)", None, "two(u, v)"),
        ("rule e: one() => uno()\nrule t: g(x) => x if one() == uno()", "(g(u), one())", None, "(u, one())"),
        ("rule e: one() => uno()\nrule t: g(x) => x if one() != uno()", "g(u)", None, "g(u)"),
        ("rule e: one() => uno()\nrule t: g(x) => x if x > 0 or one() < uno() + 1", "g(u)", None, "u"),
        ("rule e: even(x * 2) => True\nrule t: g(x) => x if even(x)", "(g(u * 2), g(u))", None, "(u * 2, g(u))"),
        ("rule e: k(x) => f(x)\nrule t: two(x, y) => x if k(x) > 0", "two(u, v)", "f(u) > 5", "u"),
        ("rule e: k(x) => f(x)\nrule t: two(x, y) => x if k(x) > 0", "two(u, v)", "f(u) > -5", "two(u, v)"),
        ("rule e: k(x) => f(x)\nrule t: g(x) => x if f(x) > 0", "g(u) + k(u)", "k(u) > 0", "u + k(u)"),
        (
            "rule e: one() => uno()\nrule s: k(x) => x if one() == uno()\nrule t: g(x) => x if k(x) == x",
            "g(u)",
            None,
            "u",
        ),
        ("rule e: one() => uno()\nrule t: f(x) => (let y = x in y) if one() == uno()", "f(u)", None, None),
    ],
)
def test_a_guard_sees_the_egraph(rules, expr, assume, result, builtin):
    done = run(expr, rules, builtin, assume=assume)
    assert str(done.result) == result or (result is None and done.cost < 6)
    assert q.check_explanation(done.explain())


def test_a_guard_that_needs_other_rules_is_explained_by_a_lemma():
    rules = language("rule e: one() => uno()\nrule t: g(x) => x if one() == uno()")
    data = q.saturate("g(u)", rules=rules, builtin=False).explain().to_json()
    assert [step["rule"] for step in data["steps"][0]["lemmas"][0]["steps"]] == ["e"]
    assert q.check_explanation(data, rules=rules, builtin=False)
    assert q.why_not("t", "(g(u), one())", rules=rules, builtin=False).outcome == "fired"
    with pytest.raises(q.QuotientError, match="in its guard"):
        q.check_explanation(data, rules=rules, builtin=False, disable="e")
    del data["steps"][0]["lemmas"]
    with pytest.raises(q.QuotientError, match=r"its guard one\(\) == uno\(\) is not proved"):
        q.check_explanation(data, rules=rules, builtin=False)


@pytest.mark.parametrize("claim", ["f(1) == f(2)", "f(1) < f(2) or x > 0", "one() + uno() != 3", "f(1) * f(2) >= f(3)"])
def test_a_claim_about_operators_over_literals_is_unknown(claim):
    assert q.prove(claim, rules=language("")) is None
    assert q.prove(claim, rules=language(""), assume=["f(3) > f(4)", "one() <= uno()"]) is None


def test_the_prover_is_asked_once_for_each_distinct_request(monkeypatch):
    asked, unproved = [], Core.unproved
    monkeypatch.setattr(
        Core, "unproved", lambda core, rule, terms, *rest: asked.append(terms) or unproved(core, rule, terms, *rest)
    )
    done = run(
        f"{long_sum(7)} + g(p) + g(r)", SUMS + "rule a: g(x) + y => y + x if x > 0", assume="p > 0", max_nodes=3000
    )
    assert ("g(p)" in str(done.result), "g(r)" in str(done.result), len(asked)) == (False, True, 2)


def test_a_plain_run_logs_nothing(monkeypatch):
    monkeypatch.setattr(history.SearchHistory, "__init__", None)
    done = run("x + (y + (z + -x))", CANCEL)
    assert (done.cost, done.report.iterations[-1].cost) == (3, 3)
    with pytest.raises(TypeError):
        done.explain()


def test_a_report_fills_itself_in():
    report = run("g(f(x)) + f(-1)", "rule a: f(x) => g(x) if x >= 0", assume="x > 0").report
    first = asdict(pickle.loads(pickle.dumps(report)).iterations[0])
    assert (first["nodes"], first["classes"], first["cost"]) == (7, 6, 10)
    assert (report.iterations[0].applied, report.iterations[0].blocked) == ({"a": 1}, {"a": 1})


@pytest.mark.parametrize(
    "rule", ["f(f(x)) => x", "abs(abs(x)) * 12345 => 0", "x % 977 => 0 if x == 0", "x + x + x + x => x * 4"]
)
def test_a_rule_that_cannot_match_changes_nothing(rule):
    rules = language(f"rule mine: {rule}")
    for expr in ["(i * 4 + j) // 4 + k", "min(a + 1, b) - a", "x - x // 4 * 4", "abs(x) % 5"]:
        ours, usual = q.saturate(expr, rules=rules), q.saturate(expr)
        assert (ours.result, ours.stop, len(ours.report.iterations)) == (
            usual.result,
            usual.stop,
            len(usual.report.iterations),
        )


def test_a_shipped_rule_matches_through_a_class_that_a_users_rule_made():
    assert str(run("g(x) * 4 + x % 4", "rule a: g(x) => x // 4", builtin=True).result) == "x"


@pytest.mark.parametrize("limit", [300, 5_000, 30_000])
def test_the_graph_grows_to_its_node_limit_and_no_further(limit):
    done = run(long_sum(14), SUMS, max_nodes=limit)
    assert done.stop == "node-limit"
    assert limit <= done.report.iterations[-1].nodes <= 1.3 * limit


def test_rules_that_run_in_shares_still_saturate():
    roomy, tight = (run(long_sum(6), SUMS, max_nodes=limit) for limit in (10**6, 900))
    shares = [entry for entry in record_of(tight).search.database.journal.entries if isinstance(entry, Choose)]
    assert (tight.stop, tight.report.iterations[-1].classes) == (roomy.stop, 2**6 - 1) == ("saturated", 63)
    assert any(share.low for share in shares)


def test_the_forecast_counts_the_matches():
    rules = language(SUMS + "rule b: (a + 1) * (b + c) => a if a > 9")
    search = record_of(
        q.saturate(f"({long_sum(4)} + 1) * (x + y + z)", rules=rules, builtin=False, max_iterations=3)
    ).search
    compiled = [entry.rules for entry in search.database.journal.entries if isinstance(entry, Note)][-1]
    bounds, engine = most_matches(search.database, compiled, 0), search.database.engine
    engine.run_in_turn([f"find-all-{rule.number}" for rule in compiled])
    found = engine.sizes()
    in_python = most_matches_in(search._best.read(search.database, whole=True), compiled)
    search.close()
    assert max(bounds.values()) > 100
    assert in_python == {rule: found.get(f"Matched{rule.number}", 0) for rule in compiled}
    assert {r: n for r, n in bounds.items() if r.source} == {
        r: found[f"Matched{r.number}"] for r in compiled if r.source
    }


@pytest.mark.parametrize("seed", range(6))
def test_extraction_in_egglog_finds_what_reading_everything_does(seed, monkeypatch):
    def term(depth):
        if not depth:
            return rng.choice(["x", "y", "z", "0", "1", "2"])
        forms = ["({} + {})", "({} * {})", "(-{})", "h({}, {}, {})", "f({})"]
        return rng.choice(forms).format(*[term(rng.randrange(depth)) for _ in range(2)], "x").replace("h(", "w(")

    rng = random.Random(seed)
    text = f"({term(4)} + {term(4)}) * {term(3)}"
    rules = CANCEL + "rule d: a * (b + c) <=> a * b + a * c\nrule o: a * 1 => a\nrule f: f(a) => g(a) + 0"
    whole = run(text, rules, max_nodes=500)
    monkeypatch.setattr(database.Database, "is_small", False)
    partial = run(text, rules, max_nodes=500)
    assert partial.cost == whole.cost < whole.input.cost or partial.result is partial.input is whole.result
    assert q.check_explanation(partial.explain())


def test_an_answer_is_the_same_whatever_ran_before():
    def summary():
        done = q.saturate(f"x + ({long_sum(7)} + -x) * 1", rules=rules, builtin=False, max_nodes=900)
        return done.result, [iteration.nodes for iteration in done.report.iterations], done.serialize()

    text = CANCEL + "rule o: a * 1 => a"
    rules = language(text)
    first, rules = summary(), language(text)
    q.simplify_many(["-q * 1 + 3", "1 + (2 + f(y))", long_sum(9)], rules=rules, builtin=False)
    assert summary() == first


def test_an_answer_does_not_depend_on_when_the_best_term_was_put_aside(monkeypatch):
    def result(interval):
        monkeypatch.setattr("quotient.saturation.best._EXTRACTION_INTERVAL", interval)
        return run(f"2 * (p * 1 + {long_sum(7)})", SUMS + "rule o: a * 1 => a\nrule d: 2 * a => a * 2").result

    assert result(0) is result(1e9)


def test_a_timeout_returns_the_best_term_so_far():
    done = run(f"{long_sum(18)} + 0", CANCEL, max_nodes=10**8, max_iterations=100, timeout=1.5)
    assert (done.stop, done.cost) == ("time-limit", 35)


def test_egglog_writes_nothing_to_the_hosts_log():
    code = f"""if True:
        import logging, quotient as q
        from quotient.rules.loader import parse_rules
        logging.basicConfig(level={logging.NOTSET})
        print(q.simplify("x + (y + -x)", rules=parse_rules({CANCEL!r}), builtin=False))
    """
    assert subprocess.check_output([sys.executable, "-c", code], stderr=subprocess.STDOUT) == b"y\n"


def test_the_temporary_folder_may_be_cleaned_away(tmp_path, monkeypatch):
    rules = language(CANCEL)
    monkeypatch.setattr(tempfile, "tempdir", str(folder := tmp_path / "tmp"))
    for _ in range(2):
        assert str(q.simplify("x + (y + -x)", rules=rules, builtin=False)) == "y"
        assert not list(folder.iterdir())
        shutil.rmtree(folder)


def test_a_rules_test_stops_at_its_goal(monkeypatch):
    sizes, close = [], database.Database.close
    monkeypatch.setattr(database.Database, "close", lambda self: sizes.append(self.size) or close(self))
    rest = long_sum(12)
    report = q.check(language(SUMS + f"test {rest} + x + y => {rest} + (x + y)"), builtin=False)
    assert [test.passed for test in report.tests] == [True]
    assert 0 < max(sizes) < 500


def test_a_repeated_variable_does_not_make_a_rule_look_explosive():
    graph = q.EGraph(rules=language("rule a: two(k(x), k(x)) => f(x)\nrule b: k(x) => one()"), builtin=False)
    graph.add(f"({', '.join(f'two(k(v{n}), k(v{n}))' for n in range(200))})")
    assert graph.run(max_nodes=2_000).stop == "saturated"
    assert len(graph.match("f(x)")) == 200
    assert not any(isinstance(entry, Choose) for entry in graph._search.database.journal.entries)
