import json

import pytest


@pytest.mark.parametrize(
    ("words", "status", "out"),
    [
        (["[n * 4 // 2]", "[n + n]"], 0, "compatible\n"),
        (["[n, ?, 4]", "tensor<?x3x4xf32>"], 0, "compatible\ncheck axis 0: n == ?\ncheck axis 1: ? == 3\n"),
        (["[2]", "[?]", "[3]"], 1, "incompatible: axis 0: 2 in shape 1 cannot equal 3 in shape 3\n"),
        (["[n]", "[m]", "-a", "n == m"], 0, "compatible\n"),
        (["--broadcast", "[n, 1]", "[4]"], 0, "[n, 4]\n"),
        (["--broadcast", "[2]", "[4]"], 1, "incompatible: axis 0: 2 in shape 1 does not broadcast with 4 in shape 2\n"),
        (["--most-specific", "[?]", "[4]"], 0, "[4]\ncheck axis 0: ? == 4\n"),
        (["--reshape", "[b, 4, p + l, 8]", "[b * 4, -1, 8]"], 0, "[b * 4, p + l, 8]\n"),
        (["--reshape", "[6]", "[4]"], 1, "incompatible: shape 1 has 6 elements, but shape 2 has 4\n"),
    ],
)
def test_answers(cli, words, status, out):
    assert cli("shapes", *words) == (status, out, "")


def test_json(cli):
    def fields(*words):
        return json.loads(cli("shapes", "--json", *words).out)

    checked = {"compatible": True, "proved": False, "conditions": ["n == 4"], "condition_axes": [1]}
    assert fields("[m, n]", "[m, 4]") == checked
    assert fields("[m, n]", "[m, 4]", "--most-specific") == checked | {"shape": ["m", 4]}
    assert fields("tensor<*xf32>", "[2]", "--broadcast")["shape"] == "tensor<*xf32>"
    failed = fields("[2, n]", "[2, n + 1]")
    assert (failed["compatible"], failed["proved"], failed["axis"]) == (False, False, 1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["[2]"], "at least two shapes"),
        (["--reshape", "[2]", "[2]", "[2]"], "expected two shapes"),
        (["--reshape", "--broadcast", "[2]", "[2]"], "not allowed with"),
        (["--reshape", "[4]", "[-1, -1]"], "only one dimension"),
        (["[-3]", "[2]"], "negative"),
        (["[2,", "3]"], "in quotes"),
        (["[n]", "[n]", "-a", "n < n"], "assumption"),
    ],
)
def test_bad_input(cli, words, message):
    done = cli("shapes", *words)
    assert (done.status, done.out) == (2, "")
    assert message in done.err
