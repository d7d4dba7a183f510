"""Each node of a drawing is traced to what made it."""

from itertools import pairwise
from pathlib import Path

import pytest

import quotient as q
from quotient.debug.snapshots import record
from quotient.rules.loader import parse_rules

EXAMPLES = Path(__file__).parents[2] / "examples"


def made(recording):
    return [
        (recording.heads[node].label, *origin.reasons)
        for frame in recording.frames
        for node, origin in sorted(frame.origins.items())
    ]


def test_a_rule_a_fact_and_the_other_order():
    rules = parse_rules(
        "sort M\nop m(int) -> M\nop both(M, M) -> M commutative\nop twice(M) -> M\nproperty size(M) -> int\n"
        "fact size(m($n)) = $n * 7\nrule open: twice(a) => both(a, m(1)) if size(a) > 0\n"
        "rule turn: both(a, m(1)) => both(m(1), a)\n",
        "m.rules",
    )
    recording = record("twice(m(2))", {"rules": rules, "builtin": False})
    fact = "fact size (m.rules:6)"
    by_rule = [("1", "open"), ("m", "open"), ("both", "open")]
    assert sorted(made(recording)) == sorted([*by_rule, ("both", "commutative"), ("14", fact), ("7", fact)])
    assert recording.rules[fact].text == "fact size(m($n)) = $n * 7"


def test_lowering_credits_the_innermost_change():
    assert made(record("min(x - x // 4 * 4, y)", {})) == [("%", "sub-div-to-mod")]


@pytest.mark.parametrize("name", ["boolean", "calculus", "tensor_shapes"])
def test_every_new_node_has_an_origin(name):
    rules = q.load_rules(EXAMPLES / f"{name}.rules")
    recording = record(rules.tests[-1].expr, {"rules": rules, "max_iterations": 3})
    frames = recording.frames
    assert made(recording)
    for before, frame in pairwise(frames):
        assert set(frame.origins) == {node for node in frame.nodes if node >= len(before.classes)}
