import itertools
import json
import subprocess
import sys

import pytest

import quotient as q
from quotient.ir.errors import UndefinedError, UsageError
from quotient.ir.evaluate import evaluate
from quotient.ir.expr import postorder
from quotient.rules.loader import parse_rules

RULES = parse_rules(
    """
    op slow(int) -> int cost 5
    op fused(int) -> int cost 9
    op rand() -> int impure
    rule fuse: slow(x) + slow(x) => fused(x)
    rule double: x * 2 => x + x
    """,
    "costs.rules",
)
TWICE = "slow(a) + slow(a)"


def test_dag_cost_prefers_the_shared_form():
    assert str(q.simplify(TWICE, rules=RULES, builtin=False)) == "fused(a)"
    for exact in (False, True):
        run = q.saturate("slow(a) * 2", rules=RULES, cost="dag", exact=exact)
        assert (str(run.result), run.cost, run.optimal) == (TWICE, 7, exact)


@pytest.mark.parametrize(
    "keywords",
    [{"costs": {"*": 3}}, {"costs": {"mul": 2.5}}, {"cost": {"*": 3}}, {"cost": lambda n: 1 + (n.op.name == "mul")}],
)
def test_ways_to_give_costs(keywords):
    run = q.saturate("x * 2", rules=RULES, **keywords)
    assert (str(run.result), run.cost, run.optimal) == ("x + x", 3, True)
    assert q.saturate("x * 2", rules=RULES).extraction(**keywords) == (run.result, 3, True)


def test_a_declared_operators_cost():
    assert str(q.simplify(TWICE, rules=RULES, builtin=False, costs={"fused": 20})) == TWICE


def test_a_function_sees_literals_and_the_users_own_names():
    seen = set()

    def cost(node):
        seen.add(str(node))
        return 1 if node.op.name != "floordiv" or str(node.args[1]) == "4" else 50

    assert q.saturate("(lambda x: x // (2 + 2))(x)", cost=cost).cost <= 7
    assert "x // 4" in seen
    assert not any("\\u0000" in text for text in seen)


@pytest.mark.parametrize("effort", ["fast", "full"])
def test_a_result_is_no_dearer_than_its_input_in_the_model(effort):
    run = q.saturate("x - x // 4 * 4", costs={"%": 100}, effort=effort)
    assert (run.result, run.cost) == (run.input, 10)
    assert q.saturate("x - x // 4 * 4", effort=effort).extract(costs={"%": 100}) == run.input


def test_a_settled_run_extracts_under_other_models():
    run = q.saturate("(i * 4 + j) // 4 + x * x", assume="0 <= j < 4")
    assert run.extraction("dag", exact=True) == (run.result, 4, True)
    assert run.extraction(costs={"*": 2}) == (run.result, 6, True)
    assert run.extraction() == (run.result, 5, True)


def test_what_is_not_given_is_as_in_the_run():
    run = q.saturate("slow(a) * 2", rules=RULES, cost="dag", costs={"slow": 6})
    assert (run.cost, run.extraction("tree").cost, run.extraction("tree", costs={}).cost) == (8, 9, 8)


@pytest.mark.parametrize("cost", ["tree", "dag"])
@pytest.mark.parametrize("text", ["? * 2", "rand() * 2"])
def test_no_cost_duplicates_an_any_or_an_effect(text, cost):
    assert str(q.simplify(text, rules=RULES, cost=cost, costs={"*": 99})) == text


def test_each_any_counts_in_a_dag():
    unknown = q.Any()
    assert q.saturate(unknown - unknown, cost="dag").cost == 3


def test_no_cost_exposes_a_division():
    rules = parse_rules("rule cancel: x // y * 0 => 0", "cancel.rules")
    text = "select(n != 0, x // n * 0 + x, 0) + min(x, 0)"
    for cost in ("tree", "dag"):
        result = q.simplify(text, rules=rules, cost=cost, costs={"select": 50, "constant": 9, "//": 0})
        assert evaluate(result, {"n": 0, "x": -3}) == -3


def test_costs_do_not_change_a_verdict():
    assert q.prove("x % 4 < 4", costs={"constant": 0, "<": 0, "%": 0, "variable": 0}) is True
    assert q.prove("x < x + 1", cost=lambda node: 99 * (str(node) == "True")) is True


@pytest.mark.parametrize("cost", ["tree", "dag"])
def test_results_keep_their_meaning_and_report_their_cost(cost):
    prices = {"floormod": 11, "mul": 0, "select": 7}

    def measure(expr):
        if cost == "dag":
            return sum(prices.get(node.op.name, node.op.cost) for node in postorder(expr))
        return prices.get(expr.op.name, expr.op.cost) + sum(map(measure, expr.args))

    for text in [
        "x - x // y * y + x // y",
        "select(y != 0, x % y, x) + x * 0",
        "(x + y) * (x + y) - x * x",
        "-(x - y)",
    ]:
        run = q.saturate(text, cost=cost, costs=prices, max_nodes=150)
        assert run.cost == measure(run.result) <= measure(run.input)
        for x, y in itertools.product(range(-2, 3), repeat=2):
            try:
                expected = evaluate(run.input, {"x": x, "y": y})
            except UndefinedError:
                continue
            assert evaluate(run.result, {"x": x, "y": y}) == expected


def test_a_lambda_reaches_the_workers():
    results = q.simplify_many(["x - x // 4 * 4"], cost=lambda n: 99 if n.op.symbol == "%" else 1, effort="fast", jobs=2)
    assert list(map(str, results)) == ["x - x // 4 * 4"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"costs": {"flordiv": 1}}, "did you mean `floordiv`"),
        ({"costs": {3: 1}}, "no operator"),
        ({"costs": {"+": -1}}, "the cost of `\\+` must be a number"),
        ({"costs": {"+": float("nan")}}, "not nan"),
        ({"costs": 3}, "a mapping"),
        ({"costs": {}, "cost": {}}, "once"),
        ({"cost": "dags"}, "'tree' or 'dag'"),
        ({"cost": lambda node: None}, "value for x must be a number"),
        ({"cost": lambda node: 1 // 0}, "failed on x: ZeroDivisionError"),
    ],
)
def test_bad_costs(keywords, message):
    with pytest.raises(UsageError, match=message):
        q.simplify("x", **keywords)
    with pytest.raises(UsageError, match=message):
        q.saturate("x").extract(**keywords)


@pytest.mark.parametrize("keywords", [{}, {"effort": "fast"}, {"rules": RULES}, {"cost": "dag", "costs": {"%": 2}}])
def test_an_export_extracts_to_the_runs_cost(keywords):
    run = q.saturate("(x - x // 4 * 4) * 2", **keywords)
    data = json.loads(json.dumps(run.serialize()))
    assert q.extract(data, cost=keywords.get("cost", "tree")).cost == run.cost


def test_networkx_graph():
    graph = q.saturate("x - x // 4 * 4", effort="fast").to_networkx()
    tops = {graph.nodes[name]["op"]: graph.nodes[name] for name in graph[graph.graph["root"]]}
    assert list(tops) == ["-", "%"]
    assert [graph.nodes[name]["op"] for own in tops["%"]["children"] for name in graph[own]] == ["x", "4"]
    assert all(graph.nodes[a]["kind"] != graph.nodes[b]["kind"] for a, b in graph.edges)


def test_fast_effort_loads_no_engine_under_any_cost():
    code = "import sys, quotient as q; q.simplify('x + x', effort='fast', cost='dag'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"egglog", "networkx", "highspy"}.intersection(loaded)


def test_a_subterm_keeps_its_written_form_where_that_shares_more():
    assert str(q.simplify("(x - 4) // 4 - 4 % 4 * y", cost="dag")) == "(x - 4) // 4"
