"""The matrix-chain example finds what the textbook's dynamic program does."""

import random
import runpy
from functools import cache, reduce
from itertools import pairwise
from pathlib import Path

import pytest

import quotient as q
from quotient.tools.cli import main

FILE = Path(__file__).parents[2] / "examples/matrix_chain.rules"
RULES = q.load_rules(FILE)
TEXTBOOK = [30, 35, 15, 5, 10, 20, 25]
MODELS = {"tree": {}, "dag": {"cost": "dag"}, "exact": {"cost": "dag", "exact": True}}


def chain(sizes):
    matrices = [f'matrix("A{n}", {rows}, {columns})' for n, (rows, columns) in enumerate(pairwise(sizes))]
    return reduce("dot({}, {})".format, matrices)


def fewest(sizes):
    @cache
    def between(i, j):
        splits = (between(i, k) + between(k, j) + sizes[i] * sizes[k] * sizes[j] for k in range(i + 1, j))
        return min(splits, default=0)

    return between(0, len(sizes) - 1)


def multiply(term):
    """Return a product's matrices in order, its rows, its columns and the multiplications that it takes."""
    if term.op.name == "matrix":
        name, rows, columns = (arg.value for arg in term.args)
        return [name], rows, columns, 0
    (first, rows, inner, before), (second, same, columns, after) = map(multiply, term.args)
    assert inner == same
    return first + second, rows, columns, before + after + rows * inner * columns


def assert_best(sizes, **options):
    run = q.saturate(chain(sizes), rules=RULES, **options)
    assert multiply(run.result) == ([f"A{n}" for n in range(len(sizes) - 1)], sizes[0], sizes[-1], fewest(sizes))
    assert (run.cost, run.stop) == (fewest(sizes), "saturated")
    return run


@pytest.mark.parametrize("model", MODELS)
def test_the_textbooks_chain(model):
    run = assert_best(TEXTBOOK, **MODELS[model])
    assert (run.report.input_cost, run.cost, run.optimal) == (40_500, 15_125, model != "dag")


@pytest.mark.parametrize("model", MODELS)
def test_random_chains(model):
    rng = random.Random(model)
    for length in [1, 2, 3, *range(3, 12)]:
        assert_best([rng.randint(1, rng.choice([5, 100])) for _ in range(length + 1)], **MODELS[model])


def test_twenty_matrices_fit_the_default_limits():
    assert_best(random.Random(20).choices(range(1, 100), k=21))


def test_a_longer_chain_needs_only_more_nodes():
    assert_best(random.Random(30).choices(range(1, 100), k=31), max_nodes=100_000)


def test_sizes_whose_products_pass_64_bits():
    assert_best([size * 10**9 + 1 for size in TEXTBOOK])


def test_dag_cost_squares_a_square():
    power = reduce("dot({}, {})".format, ['matrix("A", 10, 10)'] * 8)
    assert [q.saturate(power, rules=RULES, **options).cost for options in MODELS.values()] == [7000, 3000, 3000]


def test_the_explanation_holds():
    explanation = q.saturate(chain(TEXTBOOK), rules=RULES).explain()
    assert explanation.steps and {step.rule for step in explanation.steps} == {"associate"}


def test_the_script(capsys):
    runpy.run_path(str(FILE.with_suffix(".py")), run_name="__main__")
    costs = [line.partition("  (cost ")[2] for line in capsys.readouterr().out.splitlines()[1::2]]
    assert costs == ["40500 to 15125)", "1001000000 to 2000000)"]


def test_the_rule_file_passes_its_own_tests():
    assert main(["check", str(FILE)]) == 0
