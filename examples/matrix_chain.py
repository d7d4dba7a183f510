"""Order products of matrices with the rules beside this file: python examples/matrix_chain.py"""

from functools import reduce
from itertools import pairwise
from pathlib import Path

import quotient as q

RULES = q.load_rules(Path(__file__).with_suffix(".rules"))
CHAINS = [
    [30, 35, 15, 5, 10, 20, 25],
    [1000, 1000, 1000, 1],
]

for sizes in CHAINS:
    matrices = [f'matrix("A{n}", {rows}, {columns})' for n, (rows, columns) in enumerate(pairwise(sizes), 1)]
    run = q.saturate(reduce("dot({}, {})".format, matrices), rules=RULES)
    print(f"sizes {sizes}, from left to right\n  = {run.extract()}  (cost {run.report.input_cost} to {run.cost})")
