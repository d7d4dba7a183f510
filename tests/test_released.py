"""What users stored with a release opens in every later one.

Each folder of released/ holds the samples of one release, and is never edited: 0.1.0 is commit 5707cd7. Its rule and
batch files are input that it accepted, and released/write.py wrote the rest under it.
"""

import importlib.util
import json
import pickle
import runpy
from pathlib import Path

import pytest

import quotient as q
from quotient.ir.evaluate import evaluate
from quotient.rules.loader import shipped_rules
from quotient.tools.cli import main

SAMPLES = Path(__file__).parent / "released" / "0.1.0"
NAMES = json.loads((SAMPLES / "names.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def rules():
    return q.load_rules(SAMPLES / "every.rules")


@pytest.fixture(scope="module")
def pickled():
    return pickle.loads((SAMPLES / "expressions.pickle").read_bytes())


def test_every_kind_of_statement_loads(rules):
    named = {rule.name: rule for rule in rules.rules}
    assert (len(named), len(rules.tests), rules.sorts) == (9, 5, ("Tensor",))
    costs = {"transpose": 5, "plus": 1, "zero": 0, "relu": 3, "rand": 1, "wide": 9, "narrow": 2, "each": 20}
    assert {op.name: op.cost for op in rules.operators} == costs
    assert [named[name].stage.value for name in ("relu-twice", "same", "max-is-relu")] == ["eager", "plain", "late"]
    assert [name for name, rule in named.items() if rule.both_ways] == ["transpose-plus"]
    assert named["transpose-twice"].comment == "Transposing twice changes nothing."


@pytest.mark.parametrize(
    ("text", "assume", "result"),
    [
        ("plus(zero(), transpose(transpose(t)))", None, "t"),
        ("plus(transpose(a), transpose(b))", None, "transpose(plus(a, b))"),
        ("each(lambda y: y, t)", None, "t"),
        ("wide(i)", "0 <= i < 8", "narrow(i)"),
        ("wide(i)", None, "wide(i)"),
        ("relu(i + 2)", "i >= 0", "i + 2"),
        ("rand() - rand()", None, "rand() - rand()"),
    ],
)
def test_the_rules_rewrite(rules, text, assume, result):
    assert str(q.simplify(text, assume=assume, rules=rules)) == result


def test_the_rule_file_passes_its_own_tests(capsys):
    assert main(["check", str(SAMPLES / "every.rules")]) == 0
    assert "5 passed" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "file", "status", "answers"),
    [
        ("simplify", "batch.txt", 0, [(2, "x % 4"), (4, "i + 16"), (5, "`threadIdx.x`"), (6, "0")]),
        ("simplify", "batch.jsonl", 0, [("inner", "i"), (7, "j"), (3, "x"), (4, "x")]),
        ("prove", "claims.jsonl", 1, [(1, "true"), ("inner", "true"), ("never", "false"), ("open", "unknown")]),
    ],
)
def test_batch_files(capsys, command, file, status, answers):
    assert main([command, "--batch", str(SAMPLES / file), "--json"]) == status
    lines = map(json.loads, capsys.readouterr().out.splitlines())
    assert [(line["id"], line["result" if command == "simplify" else "verdict"]) for line in lines] == answers


def test_later_keywords_remain_free_as_names(capsys):
    answers = runpy.run_path(str(SAMPLES.parent / "write.py"))["answers"]
    assert answers(SAMPLES) == json.loads((SAMPLES / "words.json").read_text(encoding="utf-8"))
    assert main(["check", str(SAMPLES / "words.rules")]) == 0
    assert "16 passed" in capsys.readouterr().out


def test_a_serialized_run():
    path = SAMPLES / "egraph.json"
    found, nodes = q.extract(path), json.loads(path.read_text(encoding="utf-8"))["nodes"]
    assert (found.cost, found.optimal) == (10, True)
    assert sorted(nodes[node]["op"] for node in found.choices.values()) == ["*", "+", "2", "i", "narrow", "relu", "x"]
    assert q.extract(path, cost="dag").cost == 10


def test_pickles_are_the_expressions_of_their_text(pickled):
    for text, expr in pickled["parsed"].items():
        assert str(expr) == text
        if "?" not in text:
            fresh = q.parse(text)
            assert (expr, hash(expr), expr.sort, expr.cost) == (fresh, hash(fresh), fresh.sort, fresh.cost)
    assert pickled["boolean"] == q.parse("p", sort="bool")


def test_pickles_keep_their_values(pickled):
    point = {"x": -7, "y": 3, "threadIdx.x": 5, "f": max}
    values = [evaluate(expr, point) for text, expr in pickled["parsed"].items() if "?" not in text]
    assert values == [-7, 5, -3, 2**100, True, None, 15, -7, 7, (False, False, True), 3, 3, 36, -10, -7]


def test_pickled_unknowns_stay_distinct(pickled):
    unknown = pickled["parsed"]["?"]
    assert str(q.simplify(pickled["parsed"]["? - ?"])) == "? - ?"
    assert str(q.simplify(unknown - q.Any())) == "? - ?"
    assert q.prove(unknown >= 0) is True


def test_a_pickled_box(pickled):
    box = pickled["box"].args[0]
    assert (box.value.content, box.value.impure, box.sort) == (("any", "object"), True, "int")


def test_pickled_operators_are_those_of_their_rule_file(pickled, rules):
    assert [evaluate(pickled["defined"], {"x": x}) for x in (-2, 2)] == [0, 2]
    results = [str(q.simplify(pickled[name], rules=rules)) for name in ("defined", "impure", "sorted")]
    assert results == ["relu(x)", "rand() - rand()", "t"]
    assert (pickled["sorted"].sort, pickled["sorted"].cost) == ("Tensor", 12)


def test_public_names_remain():
    assert [name for name in NAMES["all"] if name not in q.__all__ or not hasattr(q, name)] == []


@pytest.mark.parametrize("path", NAMES["imports"])
def test_documented_imports_remain(path):
    if path.startswith("quotient.adapters."):
        assert importlib.util.find_spec(path)
        pytest.importorskip(path.rpartition(".")[2])
    module = importlib.import_module(path)
    assert [name for name in NAMES["imports"][path] if not hasattr(module, name)] == []


def test_shipped_rule_names_remain():
    assert set(NAMES["rules"]) - {rule.name for rule in shipped_rules().rules} == set()
    assert str(q.simplify("x", disable=NAMES["rules"])) == "x"
