"""Optimise tensor graphs with the rules beside this file: python examples/tensors.py"""

from pathlib import Path

import quotient as q

RULES = q.load_rules(Path(__file__).with_suffix(".rules"))
GRAPHS = [
    # No single step shrinks this: the outer transpose must first be pushed inward.
    "transpose(relu(matmul(transpose(w), transpose(x))))",
    "add(matmul(x, w), transpose(matmul(transpose(v), transpose(x))))",
    # The shipped rules simplify the dimensions in the same run.
    "reshape(reshape(x, (b * 4, n)), ((b * 8 + 1) // 2, n + b - b))",
    "add(matmul(dropout(x), w), matmul(dropout(x), v))",
]

for graph in GRAPHS:
    run = q.saturate(graph, rules=RULES)
    print(f"{graph}\n  = {run.extract()}  (cost {run.report.input_cost} to {run.cost})")
