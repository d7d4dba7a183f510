"""The egglog backend, against a brute-force model of congruence closure and matching."""

import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from quotient.ir.errors import EngineError
from quotient.saturation import backend
from quotient.saturation.backend import EGraph, Hole, Node, Round, Shape

ADD, SUB, NEG, SELECT, WIDE, ZERO, ONE, CALL = range(8)
ARITY = {ADD: 2, SUB: 2, NEG: 1, SELECT: 3, WIDE: 5}
X, Y = Hole(0), Hole(1)


class Model:
    def __init__(self, patterns):
        self.patterns, self.nodes, self.name = patterns, [], {}

    def step(self, nodes, unions):
        """Return the terms that changed class."""
        self.nodes += nodes
        self.name.update((node.number, node.number) for node in nodes)
        before = dict(self.name)
        pending = list(unions)
        while pending or (pending := self.congruent()):
            low, high = sorted(self.name[term] for term in pending.pop())
            self.name = {term: low if name == high else name for term, name in self.name.items()}
        return sorted((term, name) for term, name in self.name.items() if before[term] != name)

    def congruent(self):
        first = {}
        pairs = [
            (first.setdefault((node.head, *map(self.name.get, node.children)), node.number), node.number)
            for node in self.nodes
            if node.children
        ]
        return [(a, b) for a, b in pairs if self.name[a] != self.name[b]]

    def matches(self):
        self.members = {}
        for node in self.nodes:
            children = tuple(map(self.name.get, node.children))
            self.members.setdefault(self.name[node.number], set()).add((node.head, children, node.literal))
        return {
            (index, name, *(bound[hole] for hole in sorted(bound)))
            for index, pattern in enumerate(self.patterns)
            for name in self.members
            for bound in self.match(pattern, name, {})
        }

    def match(self, pattern, name, bound):
        if isinstance(pattern, Hole):
            allowed = not pattern.literal or any(literal for _, _, literal in self.members[name])
            if allowed and bound.get(pattern.number, name) == name:
                yield {**bound, pattern.number: name}
            return
        for head, children, _ in self.members[name]:
            if head == pattern.head and len(children) == len(pattern.children):
                for order in {children, children[::-1]} if pattern.commutative else [children]:
                    found = [bound]
                    for child, operand in zip(pattern.children, order, strict=True):
                        found = [more for partial in found for more in self.match(child, operand, partial)]
                    yield from found


def random_pattern(rng):
    holes = 0

    def shape(depth):
        if rng.random() < 0.1:
            return Shape(rng.choice([ZERO, ONE]))
        head = rng.choice([ADD, ADD, SUB, SUB, NEG, SELECT, WIDE])
        children = tuple(shape(depth - 1) if depth and rng.random() < 0.35 else hole() for _ in range(ARITY[head]))
        return Shape(head, children, head == ADD and rng.random() < 0.8)

    def hole():
        nonlocal holes
        number = rng.randrange(holes) if holes and rng.random() < 0.2 else holes
        holes = max(holes, number + 1)
        return Hole(number, rng.random() < 0.15)

    return shape(2)


def random_steps(rng, start=0):
    """Four steps over at most 100 terms."""
    heads = rng.sample([*ARITY, CALL], rng.randint(2, 6))
    end = start
    for _ in range(4):
        nodes = []
        for number in range(end, end + rng.randint(0, 20)):
            if number < start + 3 or rng.random() < 0.15:
                nodes.append(Node(number, rng.choice([-1, -1, ZERO, ONE]), (), rng.random() < 0.4))
            else:
                head = rng.choice(heads)
                limit = rng.choice([start + 3, number])
                children = tuple(rng.randrange(start, limit) for _ in range(ARITY.get(head) or rng.randint(1, 4)))
                nodes.append(Node(number, head, children))
        end += len(nodes)
        unions = rng.randint(0, 3) if end > start else 0
        yield nodes, [(rng.randrange(start, end), rng.randrange(start, end)) for _ in range(unions)]


def leaves(count):
    return [Node(number, -1, ()) for number in range(count)]


def check_against_model(seed):
    rng = random.Random(seed)
    patterns = [random_pattern(rng) for _ in range(20)]
    graph = EGraph(patterns)
    for _ in range(8):
        model, reported = Model(patterns), set()
        for nodes, unions in random_steps(rng):
            match = rng.random() < 0.8
            found = graph.step(nodes, unions, match=match)
            assert sorted(found.leaders) == model.step(nodes, unions)
            if match:
                reported.update(found.matches)
                assert len(found.matches) == len(set(found.matches))
                assert set(found.matches) <= model.matches() <= reported
                assert graph.step([], []) == Round([], [])
            else:
                assert not found.matches
        graph.clear()


@pytest.mark.parametrize("seed", range(20))
def test_agrees_with_the_model(seed):
    check_against_model(seed)


def test_agrees_with_the_model_when_engines_are_replaced(monkeypatch, tmp_path):
    monkeypatch.setattr(backend, "_MAX_WASTE", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    check_against_model("replaced")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("seed", range(3))
def test_a_query_gets_the_same_rounds_alone_and_in_a_batch(seed):
    rng = random.Random(seed)
    graph = EGraph([random_pattern(rng) for _ in range(20)])
    queries = [list(random_steps(rng, 100 * query)) for query in range(20)]
    alone = []
    for steps in queries:
        alone.append([graph.step(*step) for step in steps])
        graph.clear()
    for steps, rounds in zip(zip(*queries, strict=True), zip(*alone, strict=True), strict=True):
        found = graph.step([n for nodes, _ in steps for n in nodes], [u for _, unions in steps for u in unions])
        assert sorted(found.leaders) == sorted(leader for one in rounds for leader in one.leaders)
        assert sorted(found.matches) == sorted(match for one in rounds for match in one.matches)


def test_leaves_with_one_head_stay_apart():
    found = EGraph([Shape(ZERO)]).step([Node(0, ZERO, (), True), Node(1, ZERO, (), True)], [])
    assert (found.leaders, sorted(found.matches)) == ([], [(0, 0), (0, 1)])


def test_commutative_shapes_match_both_ways_but_merge_nothing():
    graph = EGraph([Shape(ADD, (X, Y), commutative=True)])
    found = graph.step([*leaves(2), Node(2, ADD, (0, 1)), Node(3, ADD, (1, 0))], [])
    assert found.leaders == []
    assert sorted(found.matches) == [(0, 2, 0, 1), (0, 2, 1, 0), (0, 3, 0, 1), (0, 3, 1, 0)]


def test_a_repeated_hole_does_not_match_an_outdated_node():
    graph = EGraph([Shape(SUB, (X, X))])
    graph.step([*leaves(2), Node(2, SUB, (1, 1))], [], match=False)
    assert graph.step([], [(0, 1)]).matches == [(0, 2, 0)]


def test_congruence_reaches_through_hundreds_of_children():
    graph = EGraph([])
    calls = [Node(501, CALL, tuple(range(500))), Node(502, CALL, (*range(499), 500))]
    assert graph.step([*leaves(501), *calls], []).leaders == []
    assert sorted(graph.step([], [(499, 500)]).leaders) == [(500, 499), (502, 501)]


def test_patterns_with_thirty_holes():
    deep, nodes, root = X, leaves(30), 0
    for number in range(1, 30):
        deep = Shape(SUB, (deep, Hole(number)))
        nodes.append(Node(len(nodes), SUB, (root, number)))
        root = len(nodes) - 1
    nodes.append(Node(root + 1, CALL, tuple(range(30))))
    found = EGraph([deep, Shape(CALL, tuple(map(Hole, range(30))))]).step(nodes, [])
    assert sorted(found.matches) == [(0, root, *range(30)), (1, root + 1, *range(30))]


def test_an_egglog_error_is_ours_and_ends_the_graph():
    graph = EGraph([])
    with pytest.raises(EngineError):
        graph.step([Node(1 << 70, -1, ())], [])
    with pytest.raises(EngineError):
        graph.step(leaves(1), [])


@pytest.mark.parametrize(
    ("raised", "seen"),
    [(type("PanicException", (BaseException,), {}), EngineError), (KeyboardInterrupt, KeyboardInterrupt)],
)
def test_a_panic_is_ours_and_an_interrupt_is_not(monkeypatch, raised, seen):
    def fail(*_):
        raise raised

    monkeypatch.setattr(backend._Engine, "run", fail)
    with pytest.raises(seen):
        EGraph([]).step([], [])


def test_threads_each_use_their_own():
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(check_against_model, ["first", "second"]))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_has_its_own_files_and_does_not_hang(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    graph = EGraph([Shape(NEG, (X,))])
    graph.step(leaves(1), [])
    before = list(tmp_path.iterdir())

    def carry_on():
        assert graph.step([Node(1, NEG, (0,))], []).matches == [(0, 1, 0)]

    def child():
        nonlocal graph
        carry_on()
        assert len(list(tmp_path.iterdir())) == 2
        graph = None
        check_against_model("forked")

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(30)
    assert process.exitcode == 0
    assert list(tmp_path.iterdir()) == before
    carry_on()


def test_egglog_is_imported_late_and_no_files_outlive_the_process(tmp_path):
    script = """
import sys
from quotient.saturation.backend import EGraph, Node
assert "egglog" not in sys.modules
graph = EGraph([])
graph.step([Node(0, -1, ())], [])
"""
    subprocess.run([sys.executable, "-c", script], check=True, env={**os.environ, "TMPDIR": str(tmp_path)})
    assert not list(tmp_path.iterdir())
