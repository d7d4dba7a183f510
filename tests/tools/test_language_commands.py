"""The commands under properties, computed costs, premises, replacing rules and external operators."""

import io
import json
import re
from pathlib import Path

import pytest

from sample_language import BEST_CHAIN, CHAIN, FUNCTIONS_FILE, RULES, A, B, C, S

FAULTY = """\
include "m.rules"
op shrunk(a: Matrix) -> Matrix cost rows(a) - 5
op flip(Matrix) -> Matrix
fact rows(flip(a)) = columns(a)
rule drop-flip: flip(a) => a
"""
FAULTS = {
    "tile(13, 2)": "in rule `shrink` (m.rules:45): `prime(13)` raised ValueError: unlucky",
    "tile(14, 2)": "in rule `shrink` (m.rules:45): `prime(14)` returned 'no' (str), but it is declared bool",
    f"shrunk({S})": "is -2, where rows(a) = 3; a cost cannot be negative",
    "shrunk(m)": "is unknown: it needs rows(m), but no fact gives it a value",
    f"flip({A})": "the two terms were made equal by rule `drop-flip` (faulty.rules:5)",
}


@pytest.fixture
def run(cli, monkeypatch):
    Path("m.rules").write_text(RULES)
    Path("faulty.rules").write_text(FAULTY)
    Path("f.py").write_text(FUNCTIONS_FILE)
    monkeypatch.setenv("COLUMNS", "200")

    def run(*words, rules="m.rules", typed=()):
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in typed)))
        return cli(*words, "--rules", rules, "--functions", "f.py")

    return run


def lines_of(done):
    assert (done.status, done.err) == (0, "")
    return [line.strip() for line in done.out.splitlines()]


def test_trace_shows_facts_and_computed_costs(run):
    lines = lines_of(run("trace", CHAIN))
    assert lines[0] == "lowering  from cost 6300"
    assert f"fact  rows({A}) = 30  by the fact at m.rules:13" in lines
    assert f"best  {BEST_CHAIN}  cost 600" in lines and "facts: rows, columns" in lines
    assert not any(re.match(r"\d+\. ", line) for line in lines)  # a fact is no step of lowering
    lines = lines_of(run("trace", CHAIN, "--rule", "square"))
    assert [line for line in lines if "fact" in line] == [f"fact  square(dot({A}, {B}))  by the fact at m.rules:19"]


def test_trace_marks_a_replacing_rule_and_keeps_markup_as_text(run):
    lines = lines_of(run("trace", 'slow(sym("[red]x[/red]"))'))
    assert '1. lower, replacing  with x = sym("[red]x[/red]")' in lines
    assert not any("stays the best" in line for line in lines)


def test_why_not_does_not_rule_out_an_assumption_for_a_missing_property(run):
    out = run("why-not", "is-shallow", "shallow(m)").out
    assert "needs depth(m), but no fact gives it a value" in out and "no assumption" not in out
    assert lines_of(run("simplify", "shallow(m)", "-a", "depth(m) == 1")) == ["True"]
    done = run("why-not", "rows", "trim(m)")
    assert done.status == 2 and "`rows` is a property, not a rule" in done.err


def test_explain_shows_the_facts_that_a_step_rests_on(run):
    done = run("explain", f"trim({S})")
    assert done.out.splitlines()[4:] == [
        f"    where square({S}) holds, by fact square (m.rules:19)",
        f"      where rows({S}) is 3, by fact rows (m.rules:13)",
        f"      where columns({S}) is 3, by fact columns (m.rules:14)",
        f"= {S}",
        "not proved: trim-square (unchecked)",
        "1 step, checked",
    ]
    data = json.loads(run("explain", "over(x, x)", "--json").out)
    assert data["checked"] is True and data["steps"][0]["unless"] == "x == num(0)"


def test_rules_lists_properties_and_facts(run):
    lines = lines_of(run("rules", "m.rules"))
    assert lines[:2] == ["m.rules", "2  property rows(Matrix) -> int"]
    assert "19  fact square(m) if rows(m) == columns(m)" in lines and "41  replacing lower: slow(x) => fast(x)" in lines
    assert lines_of(run("rules", "merge min")) == ["m.rules:5", "property depth(Matrix) -> int merge min"]
    assert json.loads(run("rules", "fact square", "--json").out)["guard"] == "rows(m) == columns(m)"


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        (f"rows({CHAIN}) == 30", "true"),
        (f"columns({CHAIN}) == gcd(6, 9)", "false"),
        (f"square({S})", "true"),
        (f"square({A})", "unknown"),
    ],
)
def test_prove(run, claim, verdict):
    assert run("prove", claim).out == f"{verdict}\n"


def test_the_debugger_shows_properties_and_computed_costs(run):
    lines = lines_of(run("debug", CHAIN, typed=["best", "break rows", "continue", "class", "reload"]))
    assert lines[0] == f"input  {CHAIN}  cost 6300" and lines[3] == f"{CHAIN}  cost 6300"
    assert f"fact  rows(dot({B}, {C})) = 5  by the fact at m.rules:15" in lines
    start = lines.index("(quotient) class") + 2
    assert lines[start : start + 4] == [
        f"{BEST_CHAIN}  cost 600",
        f"{CHAIN}  cost 6300",
        f"fact  rows({BEST_CHAIN}) = 30",
        f"fact  columns({BEST_CHAIN}) = 2",
    ]


def test_the_debugger_shows_replaced_nodes_and_finds_literals(run):
    typed = ["continue", "class num(1/6)", "class 1/2", 'class "x"']
    lines = lines_of(run("debug", 'd(over(num(1/2), num(3)), sym("x"))', typed=typed))
    assert {"over(num(1/2), num(3))  cost 3, replaced", "1/2  cost 0", '"x"  cost 0'} <= set(lines)


def test_dot_shows_properties_costs_and_replaced_nodes(run):
    assert run("graph", f"dot(transpose({A}), {C})", "-o", "g.dot").status == 0
    text = Path("g.dot").read_text()
    assert "(root)<br/>rows = 5<br/>columns = 2<" in text and re.findall(r">cost (\d+)<", text) == ["300"]
    assert "c4<br/>rows = 5<br/>columns = 30<br/>depth = 1<br/>transposed(c4, c3)<" in text
    assert run("graph", r'slow(sym("<b>]\\N"))', "-o", "g.dot").status == 0
    text = Path("g.dot").read_text()
    assert re.findall("<s>(.*?)</s>", text) == ["slow"] and r"★ &quot;&lt;b&gt;&#93;\\\\N&quot;</b>" in text


@pytest.mark.parametrize(("expr", "message"), FAULTS.items())
def test_a_fault_is_a_plain_error_in_every_command(run, expr, message):
    for command in (["simplify"], ["trace"], ["why-not", "twice"], ["explain"], ["graph", "-o", "g.html"], ["debug"]):
        done = run(*command, expr, rules="faulty.rules")
        assert (done.status, done.out) == (2, "") and message in done.err and "internal" not in done.err


def test_a_fault_loses_only_its_line_of_a_batch(run):
    Path("batch").write_text("\n".join([CHAIN, *FAULTS, "tile(12, 18)"]))
    serial, parallel = (run("simplify", "--batch", "batch", "--json", "--jobs", n, rules="faulty.rules") for n in "12")
    assert serial == parallel and serial.status == 1
    first, *failed, last = map(json.loads, serial.out.splitlines())
    assert (first["result"], first["cost"], last["result"]) == (BEST_CHAIN, 600, "block(6)")
    assert all(message in line["error"] for message, line in zip(FAULTS.values(), failed, strict=True))
