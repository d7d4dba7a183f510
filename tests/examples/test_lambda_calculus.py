"""The lambda calculus example reaches its goals, and agrees with an interpreter that never substitutes."""

import random
import runpy
from pathlib import Path

import pytest

import quotient as q
from quotient.tools.cli import main

FILE = Path(__file__).parents[2] / "examples/lambda_calculus.rules"
SCRIPT = runpy.run_path(str(FILE.with_suffix(".py")))
RULES = q.load_rules(FILE, functions=SCRIPT)
NAMES = ["x", "y", "x'"]
COMPOSE = 'lam("f", lam("g", lam("x", app(var("f"), app(var("g"), var("x"))))))'
REPEAT = """fix(lam("repeat", lam("fun", lam("n", cond(eq(var("n"), num(0)), lam("i", var("i")),
    app(app(var("compose"), var("fun")), app(app(var("repeat"), var("fun")), add(var("n"), num(-1)))))))))"""


def with_compose(body):
    return f'bind("compose", {COMPOSE}, bind("next", {SCRIPT["SUCCESSOR"]}, {body}))'


def composed(times):
    return 'var("next")' if times == 1 else f'app(app(var("compose"), var("next")), {composed(times - 1)})'


GOALS = {
    "under a binder": ('lam("x", add(num(4), app(lam("y", var("y")), num(4))))', 'lam("x", num(8))'),
    "closure": (
        'bind("k", num(5), bind("f", lam("x", add(var("x"), var("k"))), bind("k", num(6), app(var("f"), num(1)))))',
        "num(6)",
    ),
    "renaming": ('bind("y", add(var("x"), var("x")), lam("x", var("y")))', 'lam("x\'", add(var("x"), var("x")))'),
    "compose": (with_compose(composed(2)), 'lam("x", add(var("x"), num(2)))'),
    "fib": (f"app({SCRIPT['FIBONACCI']}, num(4))", "num(3)"),
}


def evaluate(term, scope):
    name, args = term.op.name, term.args
    match name:
        case "num" | "truth":
            return args[0].value
        case "var":
            return scope[args[0].value]
        case "lam":
            return lambda argument: evaluate(args[1], scope | {args[0].value: argument})
        case "bind":
            return evaluate(args[2], scope | {args[0].value: evaluate(args[1], scope)})
        case "cond":
            return evaluate(args[1 if evaluate(args[0], scope) else 2], scope)
    a, b = (evaluate(arg, scope) for arg in args)
    return a(b) if name == "app" else a + b if name == "add" else a == b


def number(rng, depth):
    """Return a term whose value is a number. All of its variables are numbers too."""
    if depth == 0:
        return f'var("{rng.choice(NAMES)}")' if rng.random() < 0.85 else f"num({rng.randrange(3)})"
    a, b, c = (number(rng, rng.randrange(depth)) for _ in range(3))
    test = f"eq({number(rng, 0)}, {number(rng, 0)})"
    bound = f'bind("{rng.choice(NAMES)}", {a}, {b})'
    return rng.choice([f"add({a}, {b})", f"cond({test}, {b}, {c})", bound, f"app({function(rng, depth - 1)}, {a})"])


def function(rng, depth):
    name, a, body = rng.choice(NAMES), number(rng, min(depth, 1)), number(rng, min(depth, 1))
    if depth == 0:
        return f'lam("{name}", add({body}, {a}))'
    inner = function(rng, depth - 1)
    return rng.choice([f'bind("{name}", {a}, {inner})', f'app(lam("{name}", {inner}), {a})'])


@pytest.mark.parametrize("name", GOALS)
def test_a_goal_is_reached_by_a_checked_chain(name):
    graph = q.EGraph(rules=RULES)
    start, goal = graph.add(GOALS[name][0]), GOALS[name][1]
    assert graph.run(until=(start, goal)).stop == "goal"
    assert q.check_explanation(graph.explain(start, goal), rules=RULES)


@pytest.mark.parametrize(("body", "total"), [(composed(7), 7), (f'app(app({REPEAT}, var("next")), num(2))', 2)])
def test_many_compositions_fold_to_one_addition(body, total):
    graph = q.EGraph(rules=RULES)
    start = graph.add(with_compose(body))
    assert graph.run(until=(start, f'lam("x", add(var("x"), num({total})))')).stop == "goal"


@pytest.mark.parametrize(
    ("term", "captured"),
    [
        ('bind("x", num(1), lam("x", var("x")))', 'lam("x", num(1))'),
        ('bind("y", var("x"), lam("x", var("y")))', 'lam("x", var("x"))'),
        ('bind("y", var("x"), lam("x", app(var("y"), var("x\'"))))', 'lam("x\'", app(var("x"), var("x\'")))'),
    ],
)
def test_no_variable_is_captured(term, captured):
    graph = q.EGraph(rules=RULES)
    graph.add(term), graph.add(captured)
    assert graph.run().stop == "saturated"
    assert not graph.equal(term, captured)


def test_random_functions_with_clashing_names_keep_their_values():
    rng, renamed = random.Random(1), 0
    scopes = [dict(zip(NAMES, values, strict=True)) for values in [(1, 100, 10_000), (1, 1, 2), (0, 2, 2)]]
    for _ in range(16):
        run = q.saturate(function(rng, 2), rules=RULES, max_nodes=500)
        for scope in scopes:
            assert evaluate(run.result, scope)(10**6) == evaluate(run.input, scope)(10**6), run.input
        renamed += "''" in str(run.result) or "y'" in str(run.result)
    assert renamed >= 3


def test_the_script_and_the_files_own_tests(capsys):
    runpy.run_path(str(FILE.with_suffix(".py")), run_name="__main__")
    results = [line.removeprefix("  = ") for line in capsys.readouterr().out.splitlines()[1::2]]
    assert results == ['lam("x\'", var("x"))', 'lam("x", add(num(8), var("x")))', "num(3)"]
    assert main(["check", str(FILE), "--functions", str(FILE.with_suffix(".py"))]) == 0
