"""The calculus example reaches its goals, and all that it takes as equal is so when computed with dual numbers."""

import math
import random
import runpy
from pathlib import Path

import pytest

import quotient as q
from quotient.tools.cli import main

FILE = Path(__file__).parents[2] / "examples/calculus.rules"
RULES = q.load_rules(FILE)
X, Y = 'sym("x")', 'sym("y")'
X2, X3 = f"power({X}, 2)", f"power({X}, 3)"
POSITIVE = [f"positive({X})"]
ROOT = "sqrt(num(5))"
GOALS = {
    "collect": (f"plus({X}, plus({X}, plus({X}, {X})))", f"times(num(4), {X})", []),
    "powers": (f"times(raised(num(2), {X}), raised(num(2), {Y}))", f"raised(num(2), plus({X}, {Y}))", []),
    "golden": (
        f"over(num(1), minus(over(plus(num(1), {ROOT}), num(2)), over(minus(num(1), {ROOT}), num(2))))",
        f"over(num(1), {ROOT})",
        [],
    ),
    "expand": (
        f"times(plus({X}, num(3)), plus({X}, num(1)))",
        f"plus(plus(times({X}, {X}), times(num(4), {X})), num(3))",
        [],
    ),
    "power": (f'd("x", minus({X3}, times(num(7), {X2})))', f"times({X}, minus(times(num(3), {X}), num(14)))", []),
    "product": (f'd("x", minus(times({X}, ln({X})), {X}))', f"ln({X})", POSITIVE),
    "chain": (
        f'd("x", times({X2}, sin(times(num(3), {X}))))',
        f"times({X}, plus(times(num(2), sin(times(num(3), {X}))), times(times(num(3), {X}), cos(times(num(3), {X})))))",
        [],
    ),
    "x to the x": (f'd("x", raised({X}, {X}))', f"times(raised({X}, {X}), plus(ln({X}), num(1)))", POSITIVE),
    "parts": (f'integral("x", times(cos({X}), {X}))', f'plus_c("x", plus(times({X}, sin({X})), cos({X})))', []),
    "logarithm": (f'integral("x", ln({X}))', f'plus_c("x", minus(times({X}, ln({X})), {X}))', POSITIVE),
}
CARELESS = "rule same: over(a, a) => num(1)\nrule none: over(num(0), a) => num(0)\n"
LONG = {"golden", "power", "product", "chain", "parts", "logarithm"}


def dual(term, point):
    """Return a term's value and its derivative by x. The value of a family of functions is their common derivative."""
    name, args = term.op.name, term.args
    if name == "num":
        return float(args[0].value), 0.0
    if name == "sym":
        return point[args[0].value], float(args[0].value == "x")
    a, da = dual(args[1 if name in ("d", "integral", "plus_c") else 0], point)
    if name == "power":
        return a ** (n := args[1].value), n * a ** (n - 1) * da if n else 0.0
    b, db = dual(args[1], point) if name in ("plus", "minus", "times", "over", "raised") else (None, None)
    return {
        "plus": lambda: (a + b, da + db),
        "minus": lambda: (a - b, da - db),
        "times": lambda: (a * b, da * b + a * db),
        "over": lambda: (a / b, (da - a / b * db) / b),
        "raised": lambda: (a**b, a**b * (db * math.log(a) + b * da / a)),
        "sqrt": lambda: (math.sqrt(a), da / 2 / math.sqrt(a)),
        "exp": lambda: (math.exp(a), math.exp(a) * da),
        "ln": lambda: (math.log(a), da / a),
        "sin": lambda: (math.sin(a), math.cos(a) * da),
        "cos": lambda: (math.cos(a), -math.sin(a) * da),
        "d": lambda: (da, math.nan),
        "integral": lambda: (a, math.nan),
        "plus_c": lambda: (da, math.nan),
    }[name]()


def value(term, x):
    return dual(term, {"x": x, "y": -0.6})[0]


def random_term(rng, depth):
    if depth == 0:
        return rng.choice([X, X, X, Y, "num(0)", "num(1)", "num(-1)", "num(2/3)"])
    a, b = random_term(rng, depth - 1), random_term(rng, rng.randrange(depth))
    binary = [f"{name}({a}, {b})" for name in ("plus", "minus", "times", "over")]
    unary = [f"{name}({a})" for name in ("sin", "cos", "exp", "ln", "sqrt")]
    return rng.choice([*binary * 2, *unary, f"over({a}, {a})", f"power({a}, {rng.randint(-2, 3)})"])


@pytest.mark.parametrize("name", GOALS)
def test_a_goal_is_true_and_reached_by_a_checked_chain(name):
    *texts, facts = GOALS[name]
    graph = q.EGraph(rules=RULES, assume=facts)
    start, goal = map(graph.add, texts)
    assert [value(start, x) for x in (0.3, 1.7)] == pytest.approx([value(goal, x) for x in (0.3, 1.7)])
    report = graph.run(until=(start, goal))
    assert report.stop == "goal" and report.nodes < 5_000
    explanation = graph.explain(start, goal)
    assert q.check_explanation(explanation, rules=RULES)
    assert name not in LONG or len(explanation.steps) >= 12


def test_derivatives_of_random_terms_keep_their_values():
    rng, compared = random.Random(1), 0
    terms = ", ".join(f'd("x", {random_term(rng, 3)})' for _ in range(16))
    run = q.saturate(f"({terms})", rules=RULES, max_iterations=8, max_nodes=16 * 400)
    assert 'd("x"' not in str(run.result)
    for term, result in zip(run.input.args, run.result.args, strict=True):
        for x in (-1.3, 0.0, 0.4):
            try:
                expected = value(term, x)
            except (ArithmeticError, ValueError):
                continue
            assert value(result, x) == pytest.approx(expected, abs=1e-9), term
            compared += 1
    assert compared > 20


def test_x_over_x_is_one_only_where_x_is_known_not_to_be_zero():
    facts = ['sym("b") == num(0)', 'nonzero(sym("c"))', 'positive(sym("d"))', 'sym("e") == num(-1/2)']
    graph = q.EGraph(rules=RULES, assume=facts)
    terms = {name: graph.add(f'over(sym("{name}"), sym("{name}"))') for name in "abcde"}
    graph.run()
    assert [name for name, term in terms.items() if graph.equal(term, "num(1)")] == ["c", "d", "e"]


@pytest.mark.parametrize(
    "term",
    [
        "times(num(0), over(num(1), num(0)))",
        f"over(minus({X}, {X}), minus({X}, {X}))",
        "times(power(num(0), -1), power(num(0), 1))",
        f'integral("x", times({X}, power({X}, -2)))',  # by parts, this is a constant plus itself
    ],
)
def test_the_usual_proofs_that_zero_is_one_fail(term):
    graph = q.EGraph(rules=RULES, assume=POSITIVE)
    for text in (term, "num(0)", "num(1)"):
        graph.add(text)
    graph.run(max_nodes=1_000)
    assert not graph.equal("num(0)", "num(1)")


def test_unguarded_laws_are_caught(tmp_path):
    (path := tmp_path / "careless.rules").write_text(FILE.read_text() + CARELESS)
    with pytest.raises(q.QuotientError, match="has two values"):
        q.simplify("over(num(0), num(0))", rules=path)


def test_the_script_and_the_files_own_tests(capsys):
    runpy.run_path(str(FILE.with_suffix(".py")))
    results = [line.removeprefix("  = ") for line in capsys.readouterr().out.splitlines()[1::2]]
    assert results == [
        "num(1/2)",
        f"times({X}, plus(times(num(3), {X}), num(-14)))",
        f'plus_c("x", plus(times(sin({X}), {X}), cos({X})))',
        f"over({X}, {X})",
        "num(1)",
    ]
    assert main(["check", str(FILE)]) == 0
