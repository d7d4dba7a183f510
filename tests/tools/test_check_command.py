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


LITERALS = """
op real(a: rational) -> rational = a
op name(s: string) -> string = s
rule whole: real(a) > 0 => a >= 1
rule quoted: name(s) => "b" if s == "say \\"a\\""
rule cancel: real(a) / a => 1
"""


def test_rationals_and_strings_are_shown_as_they_are_written(cli):
    Path("a.rules").write_text(LITERALS)
    out = cli("check", "a.rules", "--no-builtin").out
    assert "at a = 1/2: left = True, right = False" in out
    assert r'at s = "say \"a\"": left = "say \"a\"", right = "b"' in out
    assert "at a = 0: left = 0, right = 1\n    hint: it is proved with the guard `if a != 0`" in out
    lines = cli("check", "a.rules", "--no-builtin", "--json").out.splitlines()
    assert [json.loads(line)["counterexample"] for line in lines[:3]] == [{"a": "1/2"}, {"s": 'say "a"'}, {"a": 0}]
    assert "facts" not in json.loads(lines[-1])["summary"]


def test_prove_shows_a_rational_and_a_string(cli):
    Path("a.rules").write_text(LITERALS.split("rule")[0])
    words = "prove", "--smt", "--rules", "a.rules", "--effort", "fast", 'real(a) * 3 != 1 or name(s) != "x"'
    assert cli(*words) == (1, "unknown\n", 'counterexample: a = 1/3, s = "x"\n')
    assert json.loads(cli(*words, "--json").out)["counterexample"] == {"a": "1/3", "s": "x"}


def test_external_operators_with_and_without_their_functions(cli):
    Path("a.rules").write_text("op gcd(int, int) -> int external commutative\nrule twice: gcd(a, a) => a\n")
    Path("good.py").write_text("import math\ngcd = lambda a, b: math.gcd(a, b)\n")
    Path("lopsided.py").write_text("def gcd(a, b):\n    return a\n")
    bare = cli("check", "a.rules", "--no-builtin")
    assert (bare.status, bare.err) == (0, "")
    assert "unchecked twice: `gcd` is external and was given no function" in bare.out
    for jobs in "12":
        given = cli("check", "a.rules", "--no-builtin", "--functions", "good.py", "--jobs", jobs)
        assert (given.status, given.err) == (1, "")
        assert "at a = -1: left = 1, right = -1" in given.out
    assert "refuted commutative gcd" in cli("check", "a.rules", "--no-builtin", "--functions", "lopsided.py").out


def test_facts_are_taken_as_given_and_unless_is_warned_of(cli):
    Path("a.rules").write_text(
        "property rows(int) -> int\nproperty width(int) -> int\nproperty odd(int)\nproperty unused(int)\n"
        "op f(x: int) -> int cost width(x)\n"
        "fact rows(f($n)) = $n\nfact rows(x + $n) = 0 if $n < $n\n"
        "rule drop: f(x) => x if odd(x) and rows(x) == 1\n"
        "rule cancel: x // x => 1 unless x == 0\nrule harmless: x + 0 => x unless x == 0\n"
    )
    done = cli("check", "a.rules", "--no-builtin", "--json")
    lines = list(map(json.loads, done.out.splitlines()))
    assert [(line["warning"], line["name"]) for line in lines if line.get("warning", "untested") != "untested"] == [
        ("unless", "cancel"),
        ("impossible-guard", "fact rows"),
        ("no-fact", "odd"),
        ("no-fact", "width"),
    ]
    assert (done.status, lines[-1]["summary"]["facts"]) == (0, 2)
    out = cli("check", "a.rules", "--no-builtin").out
    assert "a.rules:2:1: warning: width: the cost of `f` reads this property, but no fact states it" in out
    assert out.endswith("3 rules: 1 proved, 2 unchecked; 2 facts taken as given; 0 tests; 7 warnings\n")
