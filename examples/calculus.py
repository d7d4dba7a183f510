"""Differentiate and integrate with the rules beside this file: python examples/calculus.py"""

from pathlib import Path

import quotient as q

RULES = q.load_rules(Path(__file__).with_suffix(".rules"))
X = 'sym("x")'
PROBLEMS = [
    ("plus(over(num(1), num(3)), num(1/6))", []),
    (f'd("x", minus(power({X}, 3), times(num(7), power({X}, 2))))', []),
    (f'integral("x", times({X}, cos({X})))', []),
    # This is 1 only where x is not 0.
    (f"over({X}, {X})", []),
    (f"over({X}, {X})", [f"nonzero({X})"]),
]

for term, facts in PROBLEMS:
    print(term, *[f"if {fact}" for fact in facts])
    print("  =", q.simplify(term, assume=facts, rules=RULES, max_nodes=1_000))  # sums never saturate
