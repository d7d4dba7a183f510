import json
from pathlib import Path

import pytest

import quotient as q
from quotient.query.options import Keywords
from quotient.tools.arguments import CommandParser, add_common_flags, keywords
from quotient.tools.commands import COMMANDS


def test_simplify_prints_the_result_alone(cli):
    assert cli("simplify", "(i * 4 + j) // 4", "-a", "j >= 0", "--assume=j < 4") == (0, "i\n", "")


@pytest.mark.parametrize(
    ("claim", "word", "status"), [("x % 4 < 4", "true", 0), ("x % 4 > 3", "false", 1), ("x > 0", "unknown", 1)]
)
def test_prove(cli, claim, word, status):
    assert cli("prove", claim) == (status, f"{word}\n", "")
    assert cli("prove", "--json", claim) == (status, f'{{"verdict": "{word}"}}\n', "")


def test_json(cli):
    assert json.loads(cli("simplify", "x - x", "--json").out) == {"result": "0", "cost": 1, "stop": "settled"}


@pytest.mark.parametrize(
    ("words", "result"),
    [
        (["-x + 1"], "1 - x"),
        (["-x+x"], "0"),
        (["-a * b + a * b"], "0"),
        (["-a+a", "--effort", "fast"], "0"),
        (["-h+h"], "0"),
        (["--x"], "x"),
        (["--json+0"], "json"),
        (["-3"], "-3"),
        (["--", "-a"], "-a"),
        (["-a", "-x<0", "-x<1"], "True"),
    ],
)
def test_an_expression_may_start_with_a_minus(cli, words, result):
    assert cli("simplify", *words) == (0, f"{result}\n", "")


def test_rules_flags(cli):
    Path("my.rules").write_text("rule mine: x - x // y * y => x % y\n")
    command = ["simplify", "x - x // 4 * 4", "--no-builtin"]
    assert cli(*command).out == "x - x // 4 * 4\n"
    assert cli(*command, "--rules", "my.rules").out == "x % 4\n"
    assert cli(*command, "--rules", "my.rules", "--disable", "mine").out == "x - x // 4 * 4\n"


def test_every_keyword_has_a_flag(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "g").write_text("from math import gcd")
    parser = CommandParser()
    add_common_flags(parser)
    assert keywords(parser.read([])) == {}
    words = "-a p --rules f --functions g --no-builtin --disable r --effort fast --cost dag --exact --op-cost mul=2"
    limits = "--max-iterations 3 --max-nodes 4 --timeout 0.5 --validate --width 32 --target cpu --loop i --notation c"
    assert keywords(parser.read(f"{words} {limits}".split())).keys() == Keywords.__annotations__.keys() - {"smt"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "commands:"),
        (["simplfy", "x"], "did you mean `simplify`"),
        (["simplify"], "EXPR"),
        (["simplify", "x", "+", "1"], "in quotes"),
        (["simplify", "x", "--batch", "-"], "not allowed"),
        (["simplify", "x", "--jsno"], "did you mean `--json`"),
        (["simplify", "--efort", "fast", "x"], "did you mean `--effort`"),
        (["simplify", "x", "--effort", "quick"], "invalid choice"),
        (["simplify", "x", "--max-nodes", "-1"], "at least 1"),
        (["simplify", "x", "--timeout", "nan"], "positive"),
        (["simplify", "x", "--disable", "[bold]"], "[bold]"),
        (["simplify", "x", "--rules", "missing.rules"], "missing.rules"),
        (["simplify", "x / 2"], "truncdiv"),
        (["simplify", ""], "error: "),
        (["simplify", "x", "-a", "x < 0", "-a", "x > 0"], "error: "),
        (["prove", "x + 1", "--json"], "error: "),
        (["simplify", "--batch", "missing.jsonl"], "cannot read the batch missing.jsonl"),
        (["simplify", "--batch", "."], "cannot read the batch"),
    ],
)
def test_bad_input(cli, words, message):
    status, out, err = cli(*words)
    assert (status, out) == (2, "")
    assert message in err
    assert "internal error" not in err


def test_version_and_help(cli):
    assert cli("--version") == (0, f"quotient {q.__version__}\n", "")
    for name in COMMANDS:
        assert name in cli("--help").out
        status, out, _ = cli(name, "--help")
        assert (status, out.startswith(f"usage: quotient {name}")) == (0, True)


def test_a_bug_is_a_message_unless_a_traceback_is_asked_for(cli, monkeypatch):
    monkeypatch.setattr("quotient.tools.answering.solve_one", lambda *args, **keywords: {}["key"])
    status, _, err = cli("simplify", "x")
    assert (status, "internal error: KeyError" in err) == (2, True)
    monkeypatch.setenv("QUOTIENT_TRACEBACK", "1")
    with pytest.raises(KeyError):
        cli("simplify", "x")
