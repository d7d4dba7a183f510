import json
from pathlib import Path

import pytest

import quotient as q
from quotient.tools.render.expressions import elided, marked


def test_a_chain_marks_each_change_without_color(cli):
    status, out, err = cli("explain", "`[red]` + 2 * 3")
    assert (status, err) == (0, "")
    assert out == "  `[red]` + 2 * 3\n            ^^^^^\n    1. fold\n= `[red]` + 6\n1 step, checked\n"


def test_json_is_accepted_by_the_checker(cli):
    status, out, _ = cli("explain", "(i * 4 + j) // 4", "-a", "0 <= j < 4", "--json")
    data = json.loads(out)
    assert (status, data["steps"][0]["before"], data["steps"][-1]["after"]) == (0, "(i * 4 + j) // 4", "i")
    assert data["checked"]
    assert q.check_explanation(data)


def test_not_shown_equal(cli):
    assert cli("explain", "x", "x + 1")[:2] == (
        1,
        "x and x + 1 are not shown equal: at x = 0, the first is 0 and the second is 1\n",
    )
    status, out, _ = cli("explain", "x", "y", "--json")
    assert (status, json.loads(out)["equal"]) == (1, False)


def test_the_two_must_have_one_sort(cli):
    assert cli("explain", "p", "not not p").status == 0
    status, _, err = cli("explain", "x + 1", "x < 1")
    assert status == 2
    assert "<other>" in err


def test_a_narrow_terminal_gets_the_part_that_changes(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    expr = f"load({', '.join([*'abcdefghijkl', '2 * 3', *'mnopqrstuvw'])})"
    first, carets = cli("explain", expr).out.splitlines()[:2]
    assert len(first) <= 40
    assert first.startswith("  ...")
    assert cli("explain", expr, "-v").out.splitlines()[0] == f"  {expr}"
    assert first[carets.index("^") : len(carets)] == "2 * 3"


def test_an_unsound_rule_stops_simplify_and_shows_in_explain(cli):
    Path("bad.rules").write_text("rule halve: x // 2 * 2 => x\n")
    status, out, err = cli("simplify", "a // 2 * 2", "--rules", "bad.rules", "--validate")
    assert (status, out) == (2, "")
    assert "rule `halve` (bad.rules:1) is unsound" in err
    for flags, wanted in (((), 0), (("--validate",), 2)):
        status, out, err = cli("explain", "a // 2 * 2", "--rules", "bad.rules", "--json", *flags)
        assert (status, [step["rule"] for step in json.loads(out)["steps"]]) == (wanted, ["halve"])
        assert "at a = 1, the first is 0 and the second is 1" in err


@pytest.mark.parametrize("start", range(0, 96, 5))
def test_eliding_keeps_the_span(start):
    text = "".join(chr(0x100 + number) for number in range(100))
    shown, ((first, last),) = elided(text, [(start, start + 4)], 30)
    assert len(shown) <= 30
    assert shown[first:last] == text[start : start + 4]


def test_carets_follow_wide_characters():
    assert marked(q.parse("幅 + y"), [(1,)], 80)[1].plain == "     ^"
