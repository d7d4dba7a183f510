"""Extraction under costs that are computed from an operator's arguments and their properties."""

import json

import pytest

import quotient as q
from quotient.ir.deadline import OutOfTimeError
from quotient.ir.errors import CostError, RuleError
from quotient.rules.loader import parse_rules
from quotient.saturation import search
from quotient.tools.cli import main

MATRICES = """
sort Matrix
op matrix(string, int, int) -> Matrix cost 0
property rows(Matrix) -> int
property columns(Matrix) -> int
op dot(a: Matrix, b: Matrix) -> Matrix cost rows(a) * columns(a) * columns(b)
fact rows(matrix($name, $r, $c)) = $r
fact columns(matrix($name, $r, $c)) = $c
fact rows(dot(a, b)) = rows(a)
fact columns(dot(a, b)) = columns(b)
rule associate: dot(dot(a, b), c) <=> dot(a, dot(b, c))
"""
CHAIN = 'dot(dot(matrix("A", 9, 9), matrix("B", 9, 9)), matrix("v", 9, 1))'
ORDERED = 'dot(matrix("A", 9, 9), dot(matrix("B", 9, 9), matrix("v", 9, 1)))'
MODELS = pytest.mark.parametrize(
    "model", [{}, {"cost": "dag"}, {"cost": "dag", "exact": True}], ids=["tree", "dag", "exact"]
)


def best(text, rules, **options):
    run = q.saturate(text, rules=parse_rules(rules, "costs.rules"), **options)
    return str(run.result), run.cost


def weighing(formula, sort="int"):
    return f"sort T\nop leaf() -> T cost 0\nop slow(T) -> T cost 3\nop f(n: {sort}, a: T) -> T cost {formula}\n"


@MODELS
@pytest.mark.parametrize(
    ("formula", "text", "message"),
    [
        ("n - 5", "f(2, leaf())", r"`f\(2, leaf\(\)\)`, which is `n - 5`, is -3, where n = 2; a cost cannot be neg"),
        ("n - 5", "slow(leaf())", r"`f\(0, leaf\(\)\)`, which is `n - 5`, is -5"),
        ("n", "f(k, leaf())", "is unknown, where n = k"),
        ("6 // n", "f(0, leaf())", "is unknown, where n = 0"),
        ("n * n", f"f({10**200}, leaf())", r"is more than 1e\+300"),
    ],
    ids=["negative", "negative-once-rewritten", "variable", "undefined", "huge"],
)
def test_a_cost_that_cannot_be_used_is_an_error(formula, text, message, model):
    with pytest.raises(CostError, match=message):
        best(text, weighing(formula) + "rule r: slow(a) => f(0, a)", **model)


def test_a_fraction_too_large_for_a_float_is_an_error():
    with pytest.raises(CostError, match=r"is more than 1e\+300"):
        best(f"f({10**200}, leaf())", weighing("n * n / 3", "rational"))


@MODELS
def test_a_missing_property_is_named(model):
    with pytest.raises(CostError, match=r"it needs rows\(A\), but no fact gives it a value"):
        best("dot(A, B)", MATRICES, **model)


@MODELS
def test_fractions(model):
    rules = weighing("n / 4", "rational") + "rule r: slow(a) => f(1, f(1/2, a))"
    assert best("slow(leaf())", rules, **model) == ("f(1, f(1/2, leaf()))", 0.375)


@MODELS
def test_a_cycle_that_costs_nothing_is_not_entered(model):
    rules = weighing("n") + "rule pad: slow(a) => f(0, slow(a))\nrule drop: f(0, a) => a"
    assert best("slow(f(0, f(0, leaf())))", rules, **model) == ("slow(leaf())", 3)


@MODELS
def test_a_string_chooses_the_cost(model):
    rules = weighing('select(n == "fast", 1, 10)', "string") + 'rule r: f("plain", a) => f("fast", a)'
    assert best('f("plain", leaf())', rules, **model) == ('f("fast", leaf())', 1)


@pytest.mark.parametrize("effort", ["fast", "full", "max"])
def test_a_size_may_be_arithmetic(effort):
    text = 'dot(matrix("A", 2 + 1, 3), matrix("B", 3, 2 * 2))'
    assert best(text, MATRICES, effort=effort) == ('dot(matrix("A", 3, 3), matrix("B", 3, 4))', 36)


@pytest.mark.parametrize(
    ("costs", "expected"),
    [
        (None, (ORDERED, 162)),
        ({"constant": 0}, (ORDERED, 162)),
        ({"constant": 1}, (ORDERED, 171)),
        ({"matrix": 0.5}, (ORDERED, 163.5)),
        ({"dot": 1}, (CHAIN, 2)),
        (lambda node: 2, (CHAIN, 28)),
    ],
)
def test_literals_are_free_and_given_costs_come_first(costs, expected):
    assert best(CHAIN, MATRICES, costs=costs) == expected


def test_literals_still_cost_one_without_a_computed_cost():
    assert best("f(7, leaf())", weighing("2")) == ("f(7, leaf())", 3)


@MODELS
def test_the_exported_e_graph_has_the_costs(model, tmp_path, capsys):
    path = tmp_path / "graph.json"
    path.write_text(json.dumps(q.saturate(CHAIN, rules=parse_rules(MATRICES, "costs.rules")).serialize()))
    flags = ["--cost", model.get("cost", "tree"), *["--exact"] * ("exact" in model)]
    assert main(["extract", str(path), "--json", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["cost"] == 162


def test_a_kept_e_graph_extracts_by_them():
    graph = q.EGraph(rules=parse_rules(MATRICES, "costs.rules"))
    graph.add(CHAIN)
    graph.run()
    assert [str(graph.extract(CHAIN, cost=cost)) for cost in ("tree", "dag", {"dot": 1})] == [ORDERED, ORDERED, CHAIN]


NAMED = 'let n = 9 in let A = matrix("A", n, n) in let B = matrix("B", n, n) in dot(dot(A, B), matrix("v", n, 1))'


@MODELS
def test_facts_see_through_a_let(model):
    assert best(NAMED, MATRICES, **model) == (ORDERED, 162)


def test_a_let_is_seen_through_wherever_terms_are_read():
    rules = parse_rules(MATRICES, "costs.rules")
    graph = q.EGraph(rules=rules)
    graph.add(NAMED)
    graph.run()
    assert str(graph.extract(NAMED)) == ORDERED
    assert [step.rule for step in q.saturate(ORDERED, rules=rules).explain(NAMED).steps] == ["associate"]


def test_two_lets_of_one_name_keep_their_own_sizes():
    text = '(let a = matrix("A", 2, 2) in dot(a, a), let a = matrix("B", 3, 3) in let a = dot(a, a) in dot(a, a))'
    assert [best(text, MATRICES, cost=cost)[1] for cost in ("tree", "dag")] == [1 + 8 + 3 * 27, 1 + 8 + 2 * 27]


@pytest.mark.parametrize(
    "text", ["let a = f(?, leaf()) in (a, a)", "let a = f(k, leaf()) in lambda k: (a, a, k)"], ids=["any", "capture"]
)
def test_a_let_stays_where_writing_it_out_would_change_the_meaning(text):
    run = q.saturate(text, rules=parse_rules(weighing("2") + "property light(T)", "costs.rules"))
    assert str(run.input) == text


@MODELS
def test_an_assumption_gives_a_size(model):
    text = 'dot(dot(matrix("A", n, n), matrix("B", n, n)), matrix("v", n, 1))'
    assert best(text, MATRICES, assume="n == 9", **model) == (ORDERED, 162)
    assert best("f(k, leaf())", weighing("n"), assume="4 == k", **model) == ("f(4, leaf())", 4)


def test_a_run_with_no_time_left_to_extract_keeps_what_it_put_aside(monkeypatch):
    contents = search.Search.contents

    def too_late(self):
        if self.iterations:
            raise OutOfTimeError("the time ran out")
        return contents(self)

    monkeypatch.setattr("quotient.saturation.best._FIRST_EXTRACTION", 10)  # nodes, which the first iteration passes
    monkeypatch.setattr(search.Search, "contents", too_late)
    assert best(CHAIN, MATRICES, timeout=1000) == (ORDERED, 162)


@MODELS
@pytest.mark.parametrize("options", [{}, {"builtin": False}, {"effort": "max"}, {"costs": {"+": 2}}], ids=str)
def test_a_query_of_integers_alone_is_priced_as_without_the_file(model, options):
    plain = q.saturate("x + 3", **model, **options)
    assert best("x + 3", MATRICES, **model, **options) == ("x + 3", plain.cost)


def test_a_formula_counts_when_only_saturation_brings_its_operator_in():
    rules = "op fused(a: int, b: int, c: int, n: int) -> int cost n\nrule fuse: x * y + x * z => fused(x, y, z, 700)"
    result, cost = best("a * (b + c)", rules, effort="max", max_iterations=4)
    assert "fused" not in result and cost == 5


@pytest.fixture
def interrupted(monkeypatch):
    """Saturate, with Ctrl-C pressed after the last iteration, and return the interrupt."""

    def finish(self):
        self._best.put_aside(self.database)
        raise KeyboardInterrupt

    def run(text):
        with pytest.raises(KeyboardInterrupt) as caught:
            best(text, MATRICES)
        return caught.value

    monkeypatch.setattr(search.Search, "finish", finish)
    return run


def test_ctrl_c_reports_the_computed_cost(interrupted):
    interrupt = interrupted(CHAIN)
    assert (str(interrupt.best), interrupt.cost) == (ORDERED, 162)


def test_ctrl_c_reports_no_best_term_while_a_cost_is_unknown(interrupted):
    assert not hasattr(interrupted("dot(a, b)"), "best")


@pytest.mark.parametrize(("formula", "fraction"), [("0.5", "1/2"), ("n * 0.25", "1/4")])
def test_a_decimal_cost_is_shown_as_a_fraction_in_a_file_without_rationals(formula, fraction):
    with pytest.raises(RuleError, match=f"hint: write `{fraction}`"):
        parse_rules(weighing(formula), "costs.rules")
