"""Users' rules as users meet them: guards, stages, limits, stop reasons and batches."""

import subprocess
import sys

import pytest

import quotient as q
from quotient.core import Core
from quotient.query.model import make_query
from quotient.query.options import resolve
from quotient.rules.loader import parse_rules
from quotient.saturation.greedy import Greedy

OPS = "op f(int) -> int cost 5\nop g(int) -> int cost 5\nop h(int, int) -> int\nop zero() -> int cost 0\n"
AC = "rule commute: x + y => y + x\nrule associate: (x + y) + z <=> x + (y + z)\n"
BOTH = pytest.mark.parametrize("builtin", [True, False], ids=["builtin", "alone"])


def run(expr, rules, **keywords):
    return q.saturate(expr, rules=parse_rules(OPS + rules, "my.rules"), **keywords)


def long_sum(count, name="v"):
    return " + ".join(f"{name}{number}" for number in range(count))


@BOTH
@pytest.mark.parametrize(
    ("rules", "expr", "assume", "result"),
    [
        ("rule a: h(x, x) <=> f(x)", "f(y)", None, "h(y, y)"),
        ("rule a: h(x, x) => f(x)", "f(y)", None, "f(y)"),
        ("rule a: f(x) => g(g(x))\nrule b: g(g(x)) => x", "f(y)", None, "y"),
        ("rule a: f(x) => x if x > 0", "f(y)", "y > 4", "y"),
        ("rule a: f(x) => x if x > 0", "f(y)", "y >= 0", "f(y)"),
        ("rule a: f(x) => x if x != 0", "f(y)", None, "f(y)"),
        ("rule a: f($c) => $c + 1 if $c % 2 == 0", "h(f(1 + 3), f(3))", None, "h(5, f(3))"),
        ("rule a: f(x) => x if known(x)", "h(f(y), f(?))", None, "h(y, f(?))"),
        ("rule a: f(x) => h(x, x)", "h(f(y), f(?))", None, "h(h(y, y), f(?))"),
        ("rule a: h(x, x) => 0", "h(?, ?)", None, "h(?, ?)"),
        ("rule a: x == x => True", "? == ?", None, "? == ?"),
        ("rule a: f(x) => x if x > 0\nrule b: g(x) => 1", "f(g(y))", None, "1"),
        ("rule a: zero() => 0\nrule b: f($c) => $c + 7 if $c >= 0", "f(zero())", None, "7"),
        ("op even(x: int) -> bool = x % 2 == 0\nrule a: f(x) => x if even(x)", "f(y)", "y % 4 == 0", "y"),
        ("op dear(int) -> int cost 50\nrule a: dear(x) => 8 // x", "dear(n)", None, "dear(n)"),
        ("op dear(int) -> int cost 50\nrule a: dear(x) => 8 // x", "dear(n)", "n > 0", "8 // n"),
        ("rule a: x and y => y and x", "n != 0 and 8 // n < 3", None, "n != 0 and 8 // n < 3"),
    ],
)
def test_result(rules, expr, assume, result, builtin):
    assert str(run(expr, rules, assume=assume, builtin=builtin).result) == result


@BOTH
def test_a_disabled_rule_runs_in_neither_direction(builtin):
    assert str(run("f(y)", "rule a: h(x, x) <=> f(x)", disable="a", builtin=builtin).result) == "f(y)"


@BOTH
@pytest.mark.parametrize(
    ("stage", "result"), [("eager rule", "y"), ("rule", "f(y)"), ("late rule", "f(y)")], ids=["eager", "plain", "late"]
)
def test_lowering_takes_a_dearer_step_only_if_it_is_eager(stage, result, builtin):
    rules = f"{stage} a: f(x) => g(h(x, 1))\nrule b: g(h(x, 1)) => x"
    assert str(run("f(y)", rules, effort="fast").result if builtin else greedy("f(y)", rules).result) == result
    assert str(run("f(y)", rules, builtin=builtin).result) == "y"


def greedy(expr, rules):
    options = resolve({"rules": parse_rules(OPS + rules, "my.rules"), "builtin": False})
    query = make_query(expr, (), options.rules, proving=False)
    core = Core(query, options)
    return Greedy(core, core.input)


@pytest.mark.parametrize(
    ("rules", "expr", "result"),
    [
        ("", "x - x + 2 * (3 + 4)", "x - x + 14"),
        ("rule a: x * 1 => x", "1 * (y * (3 - 2))", "y"),
        ("rule a: x - x // y * y => x % y", "z - 4 * (z // 4)", "z % 4"),
        ("rule a: f(x) => x if x > 0", "f(2) + f(-2) + f(y)", "2 + f(-2) + f(y)"),
        ("late rule a: f(x) => x\nrule b: g(f(x)) => 1", "g(f(y)) + f(y)", "1 + y"),
        ("eager rule a: h(x, y) => h(y, x)", "h(p, r)", "h(p, r)"),
    ],
)
def test_greedy_rewriting_without_the_normal_form(rules, expr, result):
    assert str(greedy(expr, rules).result) == result


def test_greedy_rewriting_does_not_load_egglog():
    code = "import sys, quotient.saturation.greedy; sys.exit('egglog' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@BOTH
@pytest.mark.parametrize(
    ("rules", "expr", "keywords", "stop"),
    [
        (AC, long_sum(4), {}, "saturated"),
        (AC, long_sum(30), {}, "node-limit"),
        (AC, long_sum(6), {"max_nodes": 100}, "node-limit"),
        (AC, long_sum(6), {"max_iterations": 2}, "iteration-limit"),
        (AC, long_sum(30), {"max_nodes": 10**7, "max_iterations": 10**3, "timeout": 0.05}, "time-limit"),
        ("rule a: f(x) => f(g(x))", "f(y)", {}, "iteration-limit"),
        ("rule a: f(x) => h(f(g(x)), f(h(x, 1)))", "f(y)", {"max_nodes": 500}, "node-limit"),
    ],
)
def test_stop_reason(rules, expr, keywords, stop, builtin):
    done = run(expr, rules, builtin=builtin, **keywords)
    assert (done.stop, done.cost) == (stop, done.report.input_cost)
    assert len(done.report.iterations) <= keywords.get("max_iterations", 30)


def test_saturation_finds_every_grouping_and_order():
    last = run(long_sum(5), AC, builtin=False).report.iterations[-1]
    assert (last.classes, last.nodes) == (2**5 - 1, 3**5 - 2**6 + 1 + 5)


def test_a_literal_that_outgrows_its_limit_is_no_error():
    done = run("f(3) + (y - y)", "rule a: f($c) => f($c * $c)")
    assert (str(done.result), done.stop) == ("f(3)", "node-limit")


@BOTH
def test_a_rule_is_held_back_only_near_the_node_limit(builtin):
    wide = "(" + ", ".join(f"f(v{number})" for number in range(200)) + ")"
    rules = "rule a: f(x) => g(g(x))\nrule b: g(g(x)) => x"
    cut, whole = (run(wide, rules, builtin=builtin, max_nodes=nodes) for nodes in (600, 900))
    assert (cut.stop, cut.report.iterations[0].held_back["a"] > 50) == ("node-limit", True)
    assert (whole.stop, whole.cost, whole.report.iterations[0].held_back) == ("saturated", 201, {})


def test_every_match_that_lowering_declined_is_tried():
    terms = " + ".join(f"f(v{number})" for number in range(12))
    rules = "op k(int, int) -> int cost 90\nrule a: f(x) + f(y) => k(x, y)\nrule b: k(x, y) => h(x, y) if y < 0 < x"
    # Only lowering can pair terms that are not neighbours, and it finds over a hundred pairs.
    done = run(terms, rules, assume=["v9 > 0", "v0 < 0"])
    assert "h(v9, v0)" in str(done.result)


def test_an_explosive_rule_leaves_room_for_a_slow_one():
    done = run(f"h({long_sum(12)}, f(8))", AC + "rule a: f($c) => f($c - 1)\nrule b: f(0) => 0", builtin=False)
    assert (str(done.result.args[1]), done.stop) == ("0", "node-limit")


def test_matches_are_bounded_before_they_are_sought():
    # Once all the products are one class, the long pattern matches in 40 ** 5 ways.
    zeros = "(" + ", ".join(f"0 * v{number}" for number in range(40)) + ")"
    rules = parse_rules("rule a: 0 * x => 0\nrule b: a * b * c * d * e * f => a * b * c * d * (e * f)", "my.rules")
    results = q.simplify_many([zeros, "0 * x + y"], rules=rules, builtin=False)
    assert [result.cost for result in results] == [41, 3]
    assert q.saturate(zeros, rules=rules, builtin=False).stop == "node-limit"


@BOTH
def test_a_run_does_not_depend_on_the_queries_before_it(builtin):
    from quotient.engine.driver import run_query

    def summary(done):
        steps = [(i.nodes, i.classes, i.cost, i.applied, i.blocked, i.held_back) for i in done.report.iterations]
        return done.result, done.stop, steps

    rules = parse_rules(OPS + AC + "rule a: f(x) + g(x) => 1\nrule b: f(x) => f(g(x)) if x > 2", "my.rules")
    options = resolve({"rules": rules, "builtin": builtin, "max_nodes": 400, "max_iterations": 8})
    texts = [long_sum(9), "f(v0) + 1 + g(v0)", long_sum(5), "f(3) + 1", f"g(v1) + {long_sum(4)} + f(v1)", "1 + 1"]
    queries = [make_query(text, (), rules, proving=False) for text in texts]
    forward = [summary(run_query(query, options)) for query in queries]
    assert [summary(run_query(query, options)) for query in reversed(queries)] == forward[::-1]
