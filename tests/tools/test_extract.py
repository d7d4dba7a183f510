import json
from pathlib import Path

import pytest

NODES = {
    "pair": {"op": "+", "eclass": "r", "children": ["big", "big"], "cost": 1.0},
    "whole": {"op": "w", "eclass": "r", "children": [], "cost": 8.0},
    "big": {"op": "b", "eclass": "a", "children": [], "cost": 5.0},
}


def test_extract(cli):
    Path("g.json").write_text(json.dumps({"nodes": NODES, "root_eclasses": ["r"]}))
    assert cli("extract", "g.json") == (0, "tree cost 8, optimal\nr: whole\n", "")
    assert cli("extract", "g.json", "--root", "a").out == "tree cost 5, optimal\na: big\n"
    assert cli("extract", "g.json", "--cost", "dag").out.startswith("dag cost 6, unproved")
    done = cli("extract", "g.json", "--cost", "dag", "--exact", "--timeout", "60", "--json")
    assert json.loads(done.out) == {"cost": 6, "optimal": True, "choices": {"r": "pair", "a": "big"}}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["extract", "g.json"], "g.json: the e-graph has no root"),
        (["extract", "missing.json"], "missing.json: cannot read"),
        (["extract", "g.json", "--timeout", "-1"], "positive"),
        (["simplify", "x", "--op-cost", "mul"], "takes NAME=N"),
        (["simplify", "x", "--op-cost", "mul=-1"], "the cost of `mul`"),
    ],
)
def test_bad_input(cli, words, message):
    Path("g.json").write_text(json.dumps({"nodes": NODES}))
    done = cli(*words)
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_json_cost_is_in_the_model(cli):
    done = cli("simplify", "x - y <= z", "--op-cost", "<==4", "--op-cost", "-=0.5", "--no-builtin", "--json")
    assert json.loads(done.out) == {"result": "x - y <= z", "cost": 7.5, "stop": "saturated"}


def test_exact_and_let(cli):
    done = cli("simplify", "f(x // 3, x // 3)", "--cost", "dag", "--exact", "--let", "--json")
    fields = json.loads(done.out)
    assert (fields["result"], fields["cost"], fields["optimal"]) == ("let t0 = x // 3 in f(t0, t0)", 7, True)


def test_an_unproved_result_says_so(cli):
    done = cli("simplify", "x - x // 4 * 4", "--cost", "dag", "--exact", "--timeout", "1e-9")
    assert done.status == 0
    assert "not proved" in done.err
