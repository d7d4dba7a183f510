"""Minimise circuits by textbook saturation, with the rules beside this file alone: python examples/boolean.py"""

from pathlib import Path

import quotient as q

RULES = q.load_rules(Path(__file__).with_suffix(".rules"))
CIRCUITS = [
    "inv(conj(inv(a), inv(b)))",
    "disj(conj(a, b), conj(a, inv(b)))",
    # The circuit must grow, by distribution, before the exclusive or shows.
    "conj(disj(a, b), inv(conj(a, b)))",
]

for circuit in CIRCUITS:
    run = q.saturate(circuit, rules=RULES, builtin=False)
    print(f"{circuit}\n  = {run.extract()}  (cost {run.report.input_cost} to {run.cost})")
