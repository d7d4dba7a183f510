import itertools
import json
import random
import signal
import subprocess
import sys
import threading

import pytest

import quotient as q
from quotient.ir.errors import LimitError, UsageError


def graph(*rows, roots=("r",)):
    """Each row is (node, cost, *child classes); a node's class is its name without the last character."""
    nodes = {name: {"op": name, "eclass": name[:-1], "cost": cost, "children": kids} for name, cost, *kids in rows}
    return {"nodes": nodes, "root_eclasses": list(roots)}


SHARING = graph(("r0", 1, "a", "a"), ("r1", 8), ("a0", 5))


def test_sharing_changes_the_choice():
    assert q.extract(SHARING) == (8, True, {"r": "r1"})
    assert q.extract(SHARING, cost="dag") == (6, False, {"a": "a0", "r": "r0"})
    assert q.extract(SHARING, cost="dag", exact=True) == (6, True, {"a": "a0", "r": "r0"})


@pytest.mark.parametrize(("both", "cost"), [(12, 15), (24, 27), (28, 30)])
def test_greedy_changes_classes_together_where_none_gains_alone(both, cost):
    apart = [("r0", 0, "a", "b", "c"), ("a0", 10), ("b0", 10), ("c0", 10)]
    merged = [("a1", 1, "m"), ("b1", 1, "m"), ("c1", 0, "p"), ("p0", 1, "m"), ("m0", both)]
    assert q.extract(graph(*apart, *merged), cost="dag").cost == cost


def test_a_cheap_cycle_is_excluded_and_its_edges_are_not():
    ring = graph(
        ("r0", 0, "a", "b", "c"), ("a0", 0, "b"), ("b0", 0, "c"), ("c0", 0, "a"), ("a1", 9), ("b1", 7), ("c1", 8)
    )
    assert q.extract(ring, cost="dag", exact=True) == (7, True, {"b": "b1", "a": "a0", "c": "c0", "r": "r0"})


def random_graph(rng, classes, nodes, costs):
    names = [f"c{n}_" for n in range(classes)]
    rows = [(f"{own}0", rng.choice(costs) * 3, *rng.sample(names[:n], min(n, 1))) for n, own in enumerate(names)]
    for own in names:
        rows += [
            (f"{own}{n}", rng.choice(costs), *rng.choices(names, k=rng.randint(1, 3)))
            for n in range(1, rng.randint(2, nodes) + 1)
        ]
    return graph(*rows, roots=rng.sample(names, 2))


def costs_of(data, choices):
    """The tree and the DAG cost, or None for a cycle."""
    trees = {}

    def visit(own, above):
        if own in above:
            raise RecursionError
        if own not in trees:
            node = data["nodes"][choices[own]]
            trees[own] = node["cost"] + sum(visit(kid, {*above, own}) for kid in node["children"])
        return trees[own]

    try:
        tree = sum(visit(root, ()) for root in data["root_eclasses"])
    except RecursionError:
        return None
    return tree, sum(data["nodes"][choices[own]]["cost"] for own in trees)


@pytest.mark.parametrize("costs", [(0, 1, 2, 5, 9), (0, 1e-9, 2.5e-9, 7e-9), (1e25, 3e25, 4e25)])
def test_optima_agree_with_enumeration(costs):
    rng = random.Random(3)
    for _ in range(80):
        data = random_graph(rng, 6, 3, costs)
        members = {}
        for name, node in data["nodes"].items():
            members.setdefault(node["eclass"], []).append(name)
        picks = (dict(zip(members, pick, strict=True)) for pick in itertools.product(*members.values()))
        trees, dags = zip(*filter(None, (costs_of(data, pick) for pick in picks)), strict=True)
        tree, greedy, exact = q.extract(data), q.extract(data, cost="dag"), q.extract(data, cost="dag", exact=True)
        assert [tree.cost, costs_of(data, tree.choices)[0]] == pytest.approx([min(trees)] * 2, rel=1e-12, abs=0)
        assert [exact.cost, costs_of(data, exact.choices)[1]] == pytest.approx([min(dags)] * 2, rel=1e-12, abs=0)
        assert exact.optimal
        assert greedy.cost == pytest.approx(costs_of(data, greedy.choices)[1], rel=1e-12, abs=0)


def test_out_of_time_gives_a_valid_unproved_answer():
    data = random_graph(random.Random(1), 60, 4, (1, 2, 5, 9))
    found = q.extract(data, cost="dag", exact=True, timeout=1e-9)
    assert not found.optimal
    assert costs_of(data, found.choices)[1] == found.cost


def test_depth_is_no_obstacle():
    depth = 3000
    rows = [(f"c{n}_0", 1, f"c{n + 1}_", f"c{n + 1}_") for n in range(depth)]
    data = graph(*rows, (f"c{depth}_0", 1), roots=["c0_"])
    assert q.extract(data, cost="dag", exact=True).cost == depth + 1
    with pytest.raises(LimitError, match="too large"):
        q.extract(data)


def test_children_name_nodes_before_classes_and_subsumed_nodes_are_passed_over():
    nodes = {
        "f": {"op": "f", "eclass": "top", "children": ["1"]},
        "1": {"op": "old", "eclass": 2, "cost": 0, "subsumed": True},
        "new": {"op": "new", "eclass": 2, "cost": 3},
        "other": {"op": "other", "eclass": 1},
    }
    assert q.extract({"nodes": nodes}, roots="top") == (4, True, {"2": "new", "top": "f"})


def test_reads_what_egglog_writes():
    from egglog import bindings

    egraph = bindings.EGraph()
    program = "(datatype M (Num i64) (Twice M :cost 9) (Add M M)) (union (Twice (Num 1)) (Add (Num 1) (Num 1)))"
    egraph.run_program(*egraph.parse_program(program))
    data = json.loads(egraph.serialize([]).to_json())
    root = next(node["eclass"] for node in data["nodes"].values() if node["op"] == "Twice")
    assert data["nodes"][q.extract(data, roots=root).choices[root]]["op"] == "Add"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"{", "bad JSON at line 1, column 2"),
        (b'{"\xff"}', "not UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"nodes": {"a": {"eclass": "x"}, "a": {"eclass": "y"}}}', "'a' has two different values"),
        ([], 'an object "nodes"'),
        ({"nodes": {"a": 1}}, "node 'a' must be an object"),
        ({"nodes": {"a": {}}}, "node 'a' has no \"eclass\""),
        ({"nodes": {"a": {"eclass": []}}}, "must be a string, not list"),
        ({"nodes": {"a": {"eclass": "r", "children": "a"}}}, "must be a list"),
        ({"nodes": {"a": {"eclass": "r", "subsumed": "no"}}}, "true or false"),
        ({"nodes": {}, "root_eclasses": "r"}, "must be a list"),
        (graph(("r0", 1), roots=[]), "no root.*--root"),
        (graph(("r0", 1), roots=["r0"]), "that is a node, of class 'r'"),
        (graph(("r0", 1, "x")), "child 'x', which is neither"),
        (graph(("r0", 1, "a"), ("a0", 1, "r")), "'r' has no finite term"),
        *[(graph(("r0", cost)), "cost of node 'r0'") for cost in (-1, float("nan"), float("inf"), None, "1", True)],
        (graph(("r0", 10**400)), "not a larger one"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(tmp_path, content, message):
    path = tmp_path / "bad.json"
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    with pytest.raises(UsageError, match=f"bad.json: .*{message}"):
        q.extract(path)


def test_without_highspy_the_extra_is_named():
    code = "import sys; sys.modules['highspy'] = None; from quotient.tools.cli import main; sys.exit(main())"
    words = ["simplify", "x", "--cost", "dag", "--exact"]
    done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)
    assert done.returncode == 2
    assert "quotient-egraph[exact]" in done.stderr


def test_ctrl_c_during_the_integer_program_is_an_interrupt(monkeypatch):
    import highspy

    from quotient.extraction.program import IntegerProgram

    cancelled = threading.Event()

    def run(_):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        cancelled.wait(30)

    monkeypatch.setattr(highspy.Highs, "run", run)
    monkeypatch.setattr(highspy.Highs, "cancelSolve", lambda _: cancelled.set())
    with pytest.raises(KeyboardInterrupt):
        IntegerProgram([1.0]).solve(60)
    assert cancelled.is_set()


def test_the_host_programs_highs_scheduler_is_left_alone():
    code = """
import highspy
from quotient.extraction.program import IntegerProgram

def runs_with(threads):
    highs = highspy.Highs()
    highs.setOptionValue("threads", threads)
    highs.addVars(1, [0.0], [1.0])
    return highs.run() == highspy.HighsStatus.kOk

assert runs_with(3)
assert IntegerProgram([1.0]).solve(60).finished
assert not runs_with(2) and runs_with(3)  # a scheduler refuses another count until it is reset
"""
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
