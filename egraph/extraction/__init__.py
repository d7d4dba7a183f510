"""Choosing the cheapest terms of an e-graph, whether it comes from a run (`terms`) or from a file (`serialized`).

Both state a `problem` for `solve`. The least tree cost is found exactly and at once. The least DAG cost, which pays for
a shared subterm once, is NP-hard: `pruning` shrinks the problem, `greedy` finds a good answer, and `exact` proves the
best one, with the help of `landmarks` and the integer `program`.
"""
