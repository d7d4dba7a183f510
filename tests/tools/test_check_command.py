import json
from pathlib import Path


def test_json(cli):
    Path("a.rules").write_text("rule good: x + 0 => x\nrule bad: x // x => 1\ntest y + 0 => y by good\n")
    done = cli("check", "a.rules", "--json", "--no-builtin")
    good, bad, test, warning, summary = map(json.loads, done.out.splitlines())
    assert (done.status, done.err) == (1, "")
    assert good == {"rule": "good", "place": "a.rules:1:1", "verdict": "proved"}
    assert (bad["counterexample"], bad["left"], bad["right"], bad["guard"]) == ({"x": 0}, 0, 1, "x != 0")
    assert test == {"test": "test y + 0 => y by good", "place": "a.rules:3:1", "passed": True}
    assert (warning["warning"], warning["name"]) == ("untested", "bad")
    assert summary["summary"]["refuted"] == 1


def test_exit_statuses(cli):
    Path("doubtful.rules").write_text("op f(int) -> int\nrule a: f(f(x)) => x\nrule b: x + 1 => x if x < x\n")
    Path("failing.rules").write_text("test x + 1 => x\n")
    Path("broken.rules").write_text("rule a: x + => x\n")
    doubtful, failing, broken, missing = (cli("check", f"{n}.rules") for n in ("doubtful", "failing", "broken", "no"))
    assert [done.status for done in (doubtful, failing, broken, missing)] == [0, 1, 2, 2]
    assert "doubtful.rules:2:1: unchecked a: `f` has no definition" in doubtful.out
    assert "doubtful.rules:3:1: warning: b: its guard can never hold" in doubtful.out
    assert "failing.rules:1:1: test failed" in failing.out
    assert "broken.rules:1:" in broken.err


def test_prove_shows_a_counterexample(cli):
    assert cli("prove", "--smt", "x * x != 49 or x < 0") == (1, "unknown\n", "counterexample: x = 7\n")
    Path("claims").write_text("x * x % 4 != 2\nx != 3\n")
    assert cli("prove", "--smt", "--batch", "claims") == (1, "true\nunknown\n", "line 2: counterexample: x = 3\n")
    last = json.loads(cli("prove", "--smt", "--batch", "claims", "--json").out.splitlines()[-1])
    assert last == {"id": 2, "verdict": "unknown", "counterexample": {"x": 3}}
