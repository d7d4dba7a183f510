"""Random expressions: what is printed parses back, and Python reads it as we do."""

import ast
import math
import random
from fractions import Fraction

import pytest

from quotient.ir import build, ops
from quotient.ir.errors import UndefinedError
from quotient.ir.evaluate import evaluate
from quotient.ir.expr import apply, const, var
from quotient.ir.parser import parse
from quotient.ir.printer import span_of, to_text

OPERATORS = [op for op in ops.BUILTIN.values() if op.total]
PYTHON = {
    "truncdiv": lambda a, b: math.trunc(Fraction(a, b)),
    "truncmod": lambda a, b: a - b * math.trunc(Fraction(a, b)),
    "eucdiv": lambda a, b: (a - a % abs(b)) // b,
    "eucmod": lambda a, b: a % abs(b),
    "ceildiv": lambda a, b: math.ceil(Fraction(a, b)),
}


def random_expr(rng, sort, depth, structure=False):
    """Every variable is an int, since text need not show that one is a bool."""

    def below(sort):
        return random_expr(rng, sort, depth - rng.randint(1, 2), structure)

    if depth <= 0:
        return (
            const(rng.random() < 0.5) if sort == "bool" else rng.choice([*map(var, "xyz"), const(rng.randint(-4, 4))])
        )
    if structure and rng.random() < 0.4:
        name = rng.choice("xyz")
        return rng.choice(
            [
                lambda: build.let(name, below("int"), below(sort)),
                lambda: build.call(build.function(name, below(sort)), below("int")),
                lambda: build.project(build.tuple_(below("bool"), below(sort)), 1),
                lambda: build.mark(name, below(sort)),
            ]
        )()
    op = rng.choice([op for op in OPERATORS if op.result in (sort, ops.SAME)])
    same = sort if op is ops.SELECT else rng.choice(["int", "bool"])
    return apply(op, *(below(same if param == ops.SAME else param) for param in op.params))


class LazySelect(ast.NodeTransformer):
    def visit_Call(self, node):
        self.generic_visit(node)
        return ast.copy_location(ast.IfExp(*node.args), node) if node.func.id == "select" else node


def outcome(function, *args, undefined):
    try:
        return repr(function(*args))
    except undefined:
        return "undefined"


@pytest.mark.parametrize("seed", range(3))
def test_print_then_parse_is_the_identity(seed):
    rng = random.Random(seed)
    for _ in range(400):
        expr = random_expr(rng, rng.choice(["int", "bool"]), 6, structure=True)
        text = to_text(expr)
        assert parse(text) is expr, text
        node, path = expr, []
        while node.args and rng.random() < 0.8:
            path.append(rng.randrange(len(node.args)))
            node = node.args[path[-1]]
        assert text[slice(*span_of(expr, path))] == to_text(node)


@pytest.mark.parametrize("seed", range(3))
def test_python_gives_printed_text_the_same_value(seed):
    rng = random.Random(seed)
    for _ in range(300):
        expr = random_expr(rng, rng.choice(["int", "bool"]), 5)
        tree = ast.parse(to_text(expr), mode="eval")
        assert parse(ast.unparse(tree)) is expr
        code = compile(LazySelect().visit(tree), "<test>", "eval")
        for _ in range(4):
            point = {name: rng.randint(-9, 9) for name in "xyz"}
            theirs = outcome(eval, code, PYTHON | point, undefined=(ZeroDivisionError, ValueError))
            assert outcome(evaluate, expr, point, undefined=UndefinedError) == theirs, (expr, point)
