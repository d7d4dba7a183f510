"""Optimise a layer by tree cost and by DAG cost, with the rules beside this file: python examples/tensor_shapes.py"""

from pathlib import Path

import quotient as q

RULES = q.load_rules(Path(__file__).with_suffix(".rules"))
X, W, V = 'input("x", (8, 16))', 'weight("w", (16, 4))', 'weight("v", (16, 32))'
# Two products of one input. That they share it shows only once a reshape and two transposes have gone.
LAYER = f"(relu(matmul(reshape({X}, (8, 16)), {W})), matmul(transpose(transpose({X})), {V}))"

for cost in ("tree", "dag"):
    run = q.saturate(LAYER, rules=RULES, cost=cost)
    print(f"by {cost} cost\n  = {q.with_lets(run.result)}  (cost {run.cost})")
