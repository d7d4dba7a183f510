"""The benchmark runs, and its figures of quality are right. Its times are not checked."""

import json

import pytest

import compare

CORPORA = {
    "simplify": [
        {"expr": "(i * 4 + j) // 4", "assume": ["0 <= j < 4"], "reference": "i"},
        {"expr": "x % 4 + y", "assume": ["x % 4 == 0"], "reference": "y + 0"},
    ],
    "prove": [
        {"expr": "i < n", "assume": ["0 <= i < n"], "truth": "true"},
        {"expr": "x % 4 > 3", "assume": [], "truth": "false"},
    ],
}


def figures(capsys, name, *arguments):
    assert compare.main([*arguments, "--only", name, "--json"]) == 0
    return [json.loads(line)["figures"][name] for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize("name", compare.CONTESTANTS)
def test_corpora(name, tmp_path, capsys):
    if name == "tvm":
        pytest.importorskip("tvm")
    for stem, rows in CORPORA.items():
        (tmp_path / stem).write_text("".join(json.dumps(row) + "\n" for row in rows))
    simplified, proved = figures(capsys, name, *(str(tmp_path / stem) for stem in CORPORA))
    assert (simplified["cost_ratio"], simplified["failed"]) == (0.5, 0)
    assert (proved["proved"], proved["refuted"]) == (1, 1)


def test_its_own_workload(capsys):
    simplified, proved = figures(capsys, "fast", "--count", "10")
    assert simplified["cost_ratio"] < 1
    assert proved["failed"] == 0
