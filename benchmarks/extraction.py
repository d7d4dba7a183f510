"""Extract each e-graph of a folder in three ways, and check the costs against the folder's optima.json."""

import argparse
import json
import math
import sys
import time
from pathlib import Path

import quotient as q

GREEDY_SLACK = 1.05
METHODS = {"tree": {}, "greedy": {"cost": "dag"}, "exact": {"cost": "dag", "exact": True}}


def recount(graph, choices, dag):
    """The cost of choices that list children first. Raises KeyError for a missing class or a cycle."""
    nodes, trees = graph["nodes"], {}
    for own, name in choices.items():
        node = nodes[name]
        if node["eclass"] != own:
            raise KeyError(own)
        trees[own] = node["cost"] + sum(trees[nodes[child]["eclass"]] for child in node["children"])
    tree = sum(trees[root] for root in graph["root_eclasses"])
    return sum(nodes[name]["cost"] for name in choices.values()) if dag else tree


def faults(graph, found, known):
    for method, answer in found.items():
        if not math.isclose(recount(graph, answer.choices, method != "tree"), answer.cost):
            yield f"{method}: the choices do not cost {answer.cost}"
    for method, model in (("tree", "tree"), ("exact", "dag")):
        if known and not (found[method].optimal and math.isclose(found[method].cost, known[model], abs_tol=1e-6)):
            yield f"{method}: expected {known[model]}, proved"
    if found["greedy"].cost > GREEDY_SLACK * found["exact"].cost:
        yield "greedy: more than 5% above the exact cost"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--timeout", type=float, default=60, help="seconds for each extraction")
    args = parser.parse_args()
    optima = json.loads((args.folder / "optima.json").read_text())
    names = sorted({path.name for path in args.folder.glob("*.json")}.union(optima) - {"optima.json"})
    failed = False
    for name in names:
        graph, found, cells = json.loads((args.folder / name).read_text()), {}, []
        for method, keywords in METHODS.items():
            started = time.perf_counter()
            answer = found[method] = q.extract(graph, timeout=args.timeout, **keywords)
            mark = "?" if method == "exact" and not answer.optimal else " "
            cells.append(f"{method} {answer.cost:9.7g}{mark} {time.perf_counter() - started:5.2f} s")
        print(f"{name:36} {len(graph['nodes']):5} nodes   " + "   ".join(cells), flush=True)
        for fault in faults(graph, found, optima.get(name)):
            failed = True
            print(f"  FAILED {fault}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
