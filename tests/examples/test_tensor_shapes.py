"""The example of tensors with shapes rewrites as it says, and each result computes what its input does."""

import random
import runpy
from collections import Counter
from pathlib import Path

import pytest

import quotient as q
from quotient.ir.expr import postorder
from quotient.tools.cli import main

FILE = Path(__file__).parents[2] / "examples/tensor_shapes.rules"
RULES = q.load_rules(FILE)
X, Y = 'input("x", (2, 3))', 'input("y", (2, 3))'
W, V, U = 'weight("w", (3, 4))', 'weight("v", (3, 5))', 'weight("u", (5, 3))'
SHARING = {"dag": {"cost": "dag"}, "exact": {"cost": "dag", "exact": True}}


def filled(name, shape):
    rng = random.Random(name)
    return [[rng.randint(-9, 9) for _ in range(shape[1])] for _ in range(shape[0])]


def reshaped(a, shape):
    flat = [entry for row in a for entry in row]
    assert len(flat) == shape[0] * shape[1]
    return [flat[start : start + shape[1]] for start in range(0, len(flat), shape[1])]


def pairs(a, b):
    return zip(a, b, strict=True)


MEANINGS = {
    "input": filled,
    "weight": filled,
    "reshape": reshaped,
    "transpose": lambda a: [list(column) for column in zip(*a, strict=True)],
    "relu": lambda a: [[max(entry, 0) for entry in row] for row in a],
    "add": lambda a, b: [[x + y for x, y in pairs(*rows)] for rows in pairs(a, b)],
    "matmul": lambda a, b: [[sum(x * y for x, y in pairs(r, c)) for c in zip(*b, strict=True)] for r in a],
    "concat": lambda a, b: [first + second for first, second in pairs(a, b)],
    "left": lambda a, n: [row[:n] for row in a],
    "right": lambda a, n: [row[n:] for row in a],
    "tuple": lambda *items: items,
}


def value(term):
    return MEANINGS[term.op.name](*map(value, term.args)) if term.args else term.value


def optimised(text, **options):
    run = q.saturate(text, rules=RULES, **options)
    assert value(run.result) == value(run.input)
    return run


def operators(term):
    """Count the distinct subterms by operator."""
    return Counter(node.op.name for node in postorder(term))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"transpose(transpose({X}))", X),
        (f"transpose(relu(matmul(transpose({W}), transpose({X}))))", f"relu(matmul({X}, {W}))"),
        (f"reshape({X}, (2, 3))", X),
        (f"reshape(reshape({X}, (6, 1)), (2, 3))", X),
        (f"reshape(transpose(matmul({X}, {W})), (4, 2))", f"transpose(matmul({X}, {W}))"),
        (f"reshape(add({X}, relu({X})), (2, 3))", f"add({X}, relu({X}))"),
        (f"reshape(right(concat({W}, {V}), 2), (3, 7))", f"right(concat({W}, {V}), 2)"),
        (f"reshape({X}, (3, 2))", f"reshape({X}, (3, 2))"),
        (f"reshape(transpose({X}), (2, 3))", f"reshape(transpose({X}), (2, 3))"),
    ],
)
def test_transposes_cancel_and_only_an_identity_reshape_goes(text, expected):
    assert str(optimised(text).result) == expected


def test_symbolic_shapes_are_compared_as_integers():
    assert str(q.simplify('reshape(input("x", (b * 2, n)), (b + b, n))', rules=RULES)) == 'input("x", (b * 2, n))'
    assert q.simplify('reshape(input("x", (b, n)), (n, b))', rules=RULES).op.name == "reshape"


LAYERS = [
    f"(matmul({X}, {W}), matmul({X}, {V}))",
    f"(relu(matmul(reshape({X}, (2, 3)), {W})), matmul(transpose(transpose({X})), {V}))",
    f"(matmul({X}, transpose({U})), relu(matmul({X}, {W})))",
    f"add(relu(matmul({X}, transpose({U}))), matmul({X}, {V}))",
]


@pytest.mark.parametrize("layer", LAYERS)
def test_products_of_one_input_merge_by_dag_cost_alone(layer):
    tree = optimised(layer)
    assert (operators(tree.result)["matmul"], operators(tree.result)["concat"], tree.optimal) == (2, 0, True)
    greedy, exact = (optimised(layer, **options) for options in SHARING.values())
    for run in (greedy, exact):
        assert [operators(run.result)[name] for name in ("matmul", "concat", "left", "right")] == [1, 1, 1, 1]
    assert (greedy.cost, exact.optimal, exact.stop) == (exact.cost, True, "saturated")
    assert tree.extraction("dag").cost == exact.cost  # so the merged form was there for tree cost to pass over


@pytest.mark.parametrize("model", SHARING)
def test_products_of_two_inputs_stay_apart(model):
    layer = f"(matmul({X}, {W}), matmul({Y}, {V}))"
    assert str(optimised(layer, **SHARING[model]).result) == layer


def test_operands_that_do_not_fit_are_not_merged():
    layer = f"(matmul({X}, {W}), matmul({X}, {U}))"
    assert str(q.simplify(layer, rules=RULES, cost="dag")) == layer


def random_tensor(rng, rows, columns, depth):
    inner, kind = rng.randint(2, 3), rng.randrange(6) if depth else None
    if kind is None:
        return f'input("x{rows}{columns}", ({rows}, {columns}))'
    if kind == 0:
        return f"transpose({random_tensor(rng, columns, rows, depth - 1)})"
    if kind == 1:
        return f"reshape({random_tensor(rng, *rng.sample([rows, columns], 2), depth - 1)}, ({rows}, {columns}))"
    if kind == 2:
        first, second = (random_tensor(rng, rows, columns, depth - 1) for _ in range(2))
        return f"add(relu({first}), {second})"
    weight = f'weight("w{rng.randrange(3)}{inner}{columns}", ({inner}, {columns}))'
    return f"matmul({random_tensor(rng, rows, inner, rng.randrange(depth))}, {weight})"


def test_random_graphs_keep_their_values():
    rng, merged = random.Random(0), 0
    for _ in range(15):
        graph = f"({', '.join(random_tensor(rng, 2, rng.randint(2, 3), 3) for _ in range(2))})"
        merged += operators(optimised(graph, cost="dag").result)["concat"] > 0
    assert merged >= 3


def test_the_script(capsys):
    runpy.run_path(str(FILE.with_suffix(".py")), run_name="__main__")
    tree, dag = capsys.readouterr().out.splitlines()[1::2]
    assert [(line.count("matmul"), line.partition("  (cost ")[2]) for line in (tree, dag)] == [(2, "60)"), (1, "38)")]
    assert not any(name in tree + dag for name in ("reshape", "transpose"))


def test_the_rule_file_passes_its_own_tests():
    assert main(["check", str(FILE)]) == 0


def test_a_graph_may_be_written_with_lets():
    run = q.saturate(f"let x = relu({X}) in (matmul(reshape(x, (2, 3)), {W}), matmul(x, {V}))", rules=RULES, cost="dag")
    assert [operators(run.result)[name] for name in ("matmul", "reshape")] == [1, 0]
    assert value(run.result) == value(q.parse(f"(matmul(relu({X}), {W}), matmul(relu({X}), {V}))", rules=RULES))
