"""On seeded random programs with binders, tuples, markers and effects, a result does just what its input does."""

import random
from itertools import product

import pytest

import quotient as q
from quotient.ir import ops
from quotient.ir.errors import UndefinedError
from quotient.ir.evaluate import evaluate
from quotient.ir.expr import HAS_ANY, IMPURE, PARTIAL, postorder
from quotient.ir.scope import free_variables
from quotient.query.model import make_query
from quotient.rules.loader import parse_rules

DECLARATIONS = """
op tick() -> int impure
op emit(int) -> int impure
op flip() -> bool impure
op noisy(x: int) -> int impure = x + tick()
op ratio(x: int, n: int) -> int cost 2 = let y = x + 1 in y // n
op same(x: int) -> int cost 0 = x
op zero() -> int cost 0 = 0
op plus(x: int, y: int) -> int cost 0 commutative = x + y
op both(p: bool, r: bool) -> bool cost 0 = p and r
op pick(c: bool, x: int, y: int) -> int cost 0 = select(c, x, y)
op twice(f: function, x: int) -> int cost 9 = f(f(x))
op square(x: int) -> int cost 12 = x * x
"""

# True of pure, total terms with no captured variable, and careless of all else. Many of them pay for doing harm.
CARELESS = """
rule cancel: x - x => 0
rule annihilate: x * 0 => zero()
rule name-zero: zero() <=> 0
rule double: x * 2 <=> x + x
rule swap-difference: x - y => -y + x
rule free-sum: x + y => plus(y, x)
rule strict-and: p and r => both(r, p)
rule swap-or: p or r => r or p
rule strict-select: select(c, x, y) => pick(c, x, y)
rule same-branches: select(c, x, x) => x
rule sink: select(c, x, y) + z <=> select(c, x + z, y + z)
rule wrap: min(x, y) => same(min(y, x))
rule dead-let: (let x = e in b) => b
rule lone-let: (let x = e in x) => e
rule float-let: (let x = e in b) + c <=> (let x = e in b + c)
rule swap-lets: (let x = e in let y = d in b) => (let y = d in let x = e in b)
rule beta: (lambda x: b)(e) <=> (let x = e in b)
rule thunk: (lambda: b)() => b
rule eta: (lambda x: (f)(x)) => f
rule first: (x, y)[0] => x
rule second: (x, y)[1] => y
rule unmark: mark("m", x) => x
rule open-twice: twice(f, x) => (let g = f in (g)((g)(x)))
rule open-square: square(x) => (let x = x in x * x)
rule copy-square: square(x) => x * x
rule open-noisy: noisy(x) => x + tick()
rule forget: emit(x) => x
rule conjure: x - y => x - y + tick() * 0
"""
LANGUAGE = parse_rules(DECLARATIONS, "language.rules")
RULES = {
    "shipped": LANGUAGE,
    "careless": parse_rules(DECLARATIONS + CARELESS, "careless.rules"),
    "eager": parse_rules(DECLARATIONS + CARELESS.replace("\nrule", "\neager rule"), "eager.rules"),
}
NAMES = "xyn"  # few, so that binders often shadow
POINTS = [dict(zip(NAMES, values, strict=True)) for values in product((-3, 0, 2), (0, 5), (0, -2, 1))]


class Writer:
    """Writes the text of an integer program."""

    def __init__(self, rng):
        self.rng = rng
        self.effects = rng.random() < 0.6

    def number(self, depth, functions=()):
        rng = self.rng
        if depth <= 0:
            return rng.choice([*NAMES, *NAMES, "0", "1", "2", *["tick()"] * (2 * self.effects)])

        def a():
            return self.number(depth - rng.choice((1, 1, 2, 3)), functions)

        def function():
            written = f"(lambda {rng.choice(NAMES)}: {a()})"
            return rng.choice(functions) if functions and rng.random() < 0.8 else written

        def using(name):
            return self.number(depth - 1, (*functions, name))

        forms = [
            lambda: f"({a()} {rng.choice(['+', '+', '-', '-', '*', '//', '%'])} {a()})",
            lambda: f"({a()} {rng.choice(['+', '-', '//'])} {a()})",
            lambda: "({0} - {0})".format(a()),
            lambda: f"({a()} * {rng.choice('02')})",
            lambda: f"{rng.choice(['min', 'max', 'ratio', 'plus'])}({a()}, {a()})",
            lambda: f"{rng.choice(['same', 'square', *['emit', 'noisy'] * self.effects])}({a()})",
            lambda: f"select({self.claim(depth - 1, functions)}, {a()}, {a()})",
            lambda: f"(let {rng.choice(NAMES)} = {a()} in {a()})",
            lambda: f"(let f = {function()} in {using('f')})",
            lambda: f"(let t = ({a()}, {function()}) in t[0] + t[1](1) - t[1](1))",
            lambda: f"(lambda g: {using('g')})({function()})",
            lambda: f"{function()}({a()})",
            lambda: f"twice({function()}, {a()})",
            lambda: f"(lambda: {a()})()",
            lambda: f"({a()}, {a()})[{rng.choice('01')}]",
            lambda: f'mark("m", {a()})',
            lambda: f"outside({a()})",
            *[lambda: f"{function()}({a()})"] * (4 * bool(functions)),
        ]
        return rng.choice(forms)()

    def claim(self, depth, functions):
        rng = self.rng
        if depth > 0 and rng.random() < 0.5:
            first, second = (self.claim(depth - 1, functions) for _ in range(2))
            return f"({first} {rng.choice(['and', 'or'])} {second})"
        compared = f"{self.number(depth, functions)} {rng.choice(['<', '>=', '=='])} {self.number(0)}"
        return rng.choice([compared, compared, f"{rng.choice(NAMES)} != 0", *["flip()"] * self.effects])


def programs(count, seed):
    rng = random.Random(seed)
    texts = [Writer(rng).number(rng.choice((2, 3, 3, 4))) for _ in range(count)]
    return [make_query(text, (), LANGUAGE, proving=False).expr for text in texts]


def behaviour(expr, point):
    """The value and the effects in order, or None where it is undefined."""
    log = []

    def effect(name, value):
        def run(*args):
            log.append((name, *args))
            return value(len(log))

        return run

    world = {
        "tick": effect("tick", lambda n: n * n * 7 % 11 - 4),
        "emit": effect("emit", lambda n: n),
        "flip": effect("flip", lambda n: n % 3 != 1),
        "outside": lambda x: x * 3 - 1,
    }
    try:
        return evaluate(expr, point | world), log
    except UndefinedError:
        return None


def fault(expr, result, language):
    if isinstance(result, UndefinedError):
        return next((f"defined at {point}" for point in POINTS if behaviour(expr, point)), None)
    if isinstance(result, q.QuotientError):
        return repr(result)
    if result.cost > expr.cost:
        return "it costs more"
    if not set(free_variables(result)) <= set(free_variables(expr)):
        return "a variable escaped"
    printed = make_query(str(result), (), language, proving=False).expr
    for point in POINTS:
        wanted = behaviour(expr, point)
        if wanted is not None and not wanted == behaviour(result, point) == behaviour(printed, point):
            return f"at {point}: {wanted} became {behaviour(result, point)}, and in text {behaviour(printed, point)}"
    return None


def faults(batch, rules, **keywords):
    results = q.simplify_many(batch, rules=RULES[rules], return_errors=True, **keywords)
    found = [(expr, result, fault(expr, result, LANGUAGE)) for expr, result in zip(batch, results, strict=True)]
    return sorted((f"{expr}\n  => {result}\n  {problem}" for expr, result, problem in found if problem), key=len)


@pytest.mark.parametrize("effort", ["fast", "full"])
@pytest.mark.parametrize(
    ("rules", "builtin"),
    [("shipped", True), ("careless", True), ("careless", False), ("eager", True), ("eager", False)],
)
def test_values_and_effects_are_kept(rules, builtin, effort):
    batch = programs(200 if rules == "shipped" else 60, seed=len(rules) + builtin)
    if found := faults(batch, rules, builtin=builtin, effort=effort, max_nodes=300, max_iterations=5):
        pytest.fail(f"{len(found)} wrong answers; the shortest:\n" + "\n".join(found[:3]), pytrace=False)


def test_the_programs_cover_the_language_and_are_often_simplified():
    batch = programs(200, seed=0)
    assert {ops.LET, ops.LAMBDA, ops.CALL, ops.TUPLE, ops.PROJECT, ops.MARK} <= {node.op for node in postorder(*batch)}
    for flag in (IMPURE, PARTIAL):
        flagged = [expr for expr in batch if expr.flags & flag]
        results = q.simplify_many(flagged, rules=LANGUAGE, return_errors=True)
        assert sum(isinstance(r, q.Expr) and r.cost < e.cost for e, r in zip(flagged, results, strict=True)) > 15


@pytest.mark.parametrize(
    ("expr", "result"),
    [
        ("emit(1) + emit(2)", "emit(2) + emit(1)"),
        ("tick() * 0", "0"),
        ("let f = lambda: tick() in f() - f()", "let f = lambda: tick() in f() * 0"),
        ("let y = x in (lambda x: x + y)(1)", "(lambda x: x + x)(1)"),
        ("select(n != 0, x // n, 0)", "pick(n != 0, x // n, 0)"),
    ],
)
def test_the_judge_sees_a_wrong_result(expr, result):
    assert fault(*(make_query(text, (), LANGUAGE, proving=False).expr for text in (expr, result)), LANGUAGE)


@pytest.mark.parametrize(("rules", "builtin"), [("shipped", True), ("careless", True), ("eager", False)])
def test_no_any_is_duplicated_or_cancelled(rules, builtin):
    rng = random.Random(0)

    def term(depth):
        if depth == 0:
            return rng.choice(["?", "?", "x", "2", "0"])
        a, b = term(depth - 1), term(rng.randrange(depth))
        return rng.choice(
            [f"({a} + {b})", f"({a} - {a})", f"({a} * {b})", f"min({a}, {a})", f"square({a})", f"{a} // 2"]
        )

    batch = [make_query(term(3), (), LANGUAGE, proving=False).expr for _ in range(50)]
    results = q.simplify_many(batch, rules=RULES[rules], builtin=builtin, max_nodes=300, max_iterations=5)
    for expr, result in zip(batch, results, strict=True):
        assert str(result).count("?") == sum(node.op is ops.ANY for node in postorder(result)), result
        for _ in range(5):
            point = {node: rng.randrange(9) for node in postorder(expr) if node.flags & HAS_ANY and not node.args}
            assert evaluate(result, point | {"x": -3}) == evaluate(expr, point | {"x": -3}), expr
