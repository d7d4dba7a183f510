"""Reason about regular expressions in an e-graph, with the rules beside this file: python examples/regex.py"""

from pathlib import Path

import quotient as q

g = q.EGraph(rules=Path(__file__).with_suffix(".rules"), builtin=False)

# (x*y)*x* and (x|y)* match the same strings. The run stops as soon as that is known.
nested, flat = g.add("seq(star(seq(star(x), y)), star(x))"), g.add("star(alt(x, y))")
g.run(until=(nested, flat))
print(f"the rules that lead from {nested} to {flat}")
print("  =", ", ".join(step.rule for step in g.explain(nested, flat)))

# Suppose that y is x*. What is found under that supposition is undone afterwards.
with g.scope():
    g.union("y", "star(x)")
    g.run(max_iterations=4)
    print(f"{nested}, if y is star(x)\n  = {g.extract(nested)}")
print(f"{nested}, in general\n  = {g.extract(nested)}")

print("what is repeated before an x*")
print("  =", ", ".join(str(match["body"]) for match in g.match("seq(star(body), star(last))")))
