"""The examples run, print what they should, and pass the tests in their rule files."""

import runpy
from pathlib import Path

import pytest

from quotient.tools.cli import main

EXAMPLES = Path(__file__).parent.parent / "examples"
RESULTS = {
    "tensors": [
        "relu(matmul(x, w))",
        "matmul(x, add(v, w))",
        "reshape(x, (b * 4, n))",
        "add(matmul(dropout(x), w), matmul(dropout(x), v))",
    ],
    "boolean": ["disj(a, b)", "a", "xor(a, b)"],
    "regex": ["slide, denest", "y", "star(alt(x, y))", "seq(star(x), y), x"],
}


@pytest.mark.parametrize("name", RESULTS)
def test_output(name, capsys):
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()[1::2]
    assert [line.removeprefix("  = ").partition("  (cost")[0] for line in lines] == RESULTS[name]


@pytest.mark.parametrize("name", RESULTS)
def test_the_rule_file_passes_its_own_tests(name):
    assert main(["check", str(EXAMPLES / f"{name}.rules")]) == 0
