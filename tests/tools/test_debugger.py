import io
import json
import runpy
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from quotient.tools.debugger.session import Session
from quotient.tools.debugger.shell import Shell

RULES = """\
op f(int) -> int cost 9
rule add-assoc: (a + b) + c <=> a + (b + c)
# [bold]Not markup[/bold], \x1b[31mnor a color.
rule cancel: a + b - b => a
rule drop-f: f(x) => x if x >= 0
"""
OWN = ("--rules", "my.rules")
TEXTBOOK = ("--no-builtin", *OWN)
LONG = " + ".join(f"(i{n} * 4 + j) // 4 % k{n}" for n in range(25))


@pytest.fixture(autouse=True)
def rules_file(cli):
    Path("my.rules").write_text(RULES)


@pytest.fixture
def debug(cli, monkeypatch):
    def run(commands, *words):
        monkeypatch.setattr(sys, "stdin", io.StringIO(commands) if isinstance(commands, str) else commands)
        done = cli("debug", *words)
        return done, [part.partition("\n")[2] for part in done.out.split("(quotient) ")[1:]]

    return run


def test_trace_marks_the_changed_subterm_without_color(cli):
    out = cli("trace", "k + f(i)", "-a", "i >= 0", *OWN).out
    assert "  k + f(i)\n      ^^^^\n    1. drop-f  with x = i\n" in out
    assert "\x1b" not in out


@pytest.mark.parametrize("columns", [30, 60, 120])
@pytest.mark.parametrize("words", [("trace",), ("trace", "--profile"), ("why-not", "div-in-range")])
def test_views_fit_the_terminal(cli, monkeypatch, columns, words):
    monkeypatch.setenv("COLUMNS", str(columns))
    done = cli(*words, LONG, "-a", "0 <= j < 4")
    assert done.status == 0
    assert max(map(len, done.out.splitlines())) <= columns


def test_trace_is_a_screenful_unless_verbose(cli):
    words = ("trace", LONG, "-a", "0 <= j < 4")
    short, whole = cli(*words).out, cli(*words, "-v").out
    assert len(short.splitlines()) < 40 and "more steps" in short and "-v shows everything" in short
    assert all(f"x = i{n}," in whole for n in range(25)) and "..." not in whole


def test_trace_of_one_rule(cli):
    words = ("trace", "f(y) + (b + a + c - b)", *TEXTBOOK, "--rule")
    out = cli(*words, "cancel").out
    assert "cancel  with" in out and "add-assoc" not in out and "drop-f" not in out
    data = json.loads(cli(*words, "drop-f", "--json", "--profile").out)
    assert [(e["rule"], e["outcome"]) for phase in data["iterations"] for e in phase["events"]] == [("drop-f", "guard")]
    assert [work["rule"] for work in data["profile"]] == ["drop-f"]
    done = cli(*words, "cancle")
    assert (done.status, done.err) == (2, "error: no rule is named `cancle`; did you mean `cancel`?\n")


def test_trace_json_agrees_with_simplify(cli):
    words = ("b + a + c - b", *TEXTBOOK, "--json")
    traced, simplified = json.loads(cli("trace", *words).out), json.loads(cli("simplify", *words).out)
    assert simplified.items() <= traced.items()


def test_why_not_json(cli):
    done = cli("why-not", "drop-f", "f(j)", "-a", "-2 <= j <= 5", *OWN, "--json")
    data = json.loads(done.out)
    assert (done.status, data["outcome"], data["reason"]) == (0, "guard", "needs j >= 0; known -2 <= j <= 5")
    assert data["findings"][0]["needs"] == [
        {"clause": "x >= 0", "claim": "j >= 0", "known": ["-2 <= j <= 5"], "open": True}
    ]
    assert data["remedy"] == {"keywords": {"assume": ["j >= 0"]}, "outcome": "fired", "result": "j"}


def test_rules_lists_and_searches(cli):
    assert "sub-self: x - x => 0 if known(x)" in cli("rules").out
    assert cli("rules", "markup", *TEXTBOOK).out == (
        "my.rules:4\n  # [bold]Not markup[/bold],  [31mnor a color.\n  rule cancel: a + b - b => a\n"
    )
    assert [json.loads(line)["line"] for line in cli("rules", *TEXTBOOK, "--json").out.splitlines()] == [2, 4, 5]
    assert cli("rules", "cancle", *TEXTBOOK) == (1, "", "no rule has 'cancle'; did you mean `cancel`?\n")


def test_stepping_goes_through_lowering_and_then_the_iterations(debug):
    done, answers = debug("step\nbest\nback\nbest\nstep 2\nstep\ncontinue\nstep", "f(f(i))", "-a", "i >= 0", *OWN)
    assert done.status == 0
    assert "step 1 of 2" in answers[0] and answers[0].endswith("  f(i)\n")
    assert answers[1:4] == ["f(i)  cost 10\n", "input  f(f(i))  cost 19\n", "f(f(i))  cost 19\n"]
    assert "step 2 of 2" in answers[4] and answers[5].startswith("iteration 1")
    assert "result  i  cost 1" in answers[6] and answers[7].startswith("the run is at its end")


def test_a_breakpoint_and_the_classes_before_and_after_it(debug):
    commands = "break cancel\nc\nclass\nback\nclass\nclass a + c\ntry x + y - y\nrestart\ntry x + y - y\nclass a + c"
    done, answers = debug(commands, "b + a + c - b", "-a", "0 <= a < 4", "-a", "c == 2", *TEXTBOOK)
    assert answers[1].startswith("breakpoint  cancel\niteration 2") and "add-assoc" not in answers[1]
    assert "  a + c  cost 3\n" in answers[2] and "  a + c  cost 3\n" not in answers[4]
    assert "fact  2 <= a + c <= 5" in answers[5]
    assert "with x = a + c, y = b" in answers[6] and answers[8] == "0 matches\n"
    assert (done.status, done.err) == (1, "error: no class holds `a + c` at this point; `classes` lists them\n")


def test_a_pattern_is_also_tried_as_lowering_matches_it(debug):
    _, (answer,) = debug("try (x * $c + z) // $c", "(i * 8 + j) // 4")
    assert "with x = i * 2, $c = 4, z = j, once regrouped" in answer


def test_a_class_with_a_question_mark_is_found(debug):
    _, answers = debug("class ? + 1\ncontinue\nclass ? + 1", "f(? + 1) + f(y)", *OWN)
    assert all("fact  ? + 1 >= 1" in answer for answer in (answers[0], answers[2]))


def test_assume_and_disable_make_a_new_run(debug):
    commands = "why-not drop-f\nassume 'i > 0'\nassume i < 0\ndisable drop-f\nwhy-not drop-f\nenable drop-f\nforget"
    done, answers = debug(commands, "f(i)", *OWN)
    assert "needs i >= 0" in answers[0] and "is disabled" in answers[4]
    assert [answers[n].split("lead to ")[1] for n in (1, 3, 5, 6)] == ["i\n", "f(i)\n", "i\n", "f(i)\n"]
    assert done.err == "error: the assumptions contradict each other\n"


def test_an_error_in_the_reloaded_file_loses_nothing(debug):
    class Editor(io.StringIO):
        def readline(self):
            line = super().readline()
            if line.startswith("#"):
                Path("my.rules").write_text(RULES.replace("=> x if", line[1:].strip()))
            return line

    commands = "break drop-f\nstep\n# => y if\nreload\nwhere\nassume i > 1\n# => x * 2 if\nreload\ncontinue\nassume"
    done, answers = debug(Editor(commands), "f(i)", "-a", "i >= 0", *OWN)
    assert "my.rules:5:22: unbound variable `y`" in done.err and done.err.count("error:") == 1
    assert answers[3] == answers[1] and answers[4].endswith("lead to i\n")
    assert answers[5].endswith("lead to i * 2\n") and answers[6].startswith("breakpoint  drop-f")
    assert answers[7].startswith("1. i >= 0\n2. i > 1\n")


def test_an_unsound_rule_can_be_stepped_through(debug):
    Path("bad.rules").write_text("rule bad: x // 2 * 2 => x")
    done, answers = debug("break bad\ncontinue", "x // 2 * 2", "--rules", "bad.rules", "--validate")
    assert "warning: rule `bad`" in done.err and answers[1].startswith("breakpoint  bad")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("stpe", "unknown command `stpe`; did you mean `step`?"),
        ("step -1", "expected a number"),
        ("step ²", "expected a number"),
        ("break sub-slef", "did you mean `sub-self`?"),
        ("delete sub-self", "no breakpoint"),
        ("class #99", "no class #99"),
        ("class x +", "expected an expression"),
        ("try (", "<pattern>:1:2"),
        ("try", "write `try PATTERN`"),
        ("assume x", "bool"),
        ("forget", "no such assumption"),
        ("enable sub-self", "not disabled"),
        ("reload", "no file to reload"),
        ("explain x + 2", "not"),
        ("help nothing", "unknown command"),
    ],
)
def test_a_bad_command_is_told_and_the_session_goes_on(debug, command, message):
    done, answers = debug(f"{command}\nbest\nquit\nbest", "x + 1")
    assert done.status == 1 and message in done.err
    assert answers[1:] == ["x + 1  cost 3\n", ""]


def test_commands_and_rules_are_completed():
    shell = Shell(Session("x", {"rules": ["my.rules"], "builtin": False, "disable": ["cancel"]}))
    assert shell.completenames("wh") == ["where ", "why-not "]
    assert shell.completedefault("d", "why-not d", 8, 9) == ["drop-f "]
    assert shell.completedefault("", "enable ", 7, 7) == ["cancel "]


def test_the_readme_s_picture_can_be_drawn():
    picture = runpy.run_path(str(Path(__file__).parents[2] / "docs/draw_trace.py"))["picture"]()
    text = "".join(ElementTree.fromstring(picture).itertext()).replace("\xa0", " ")
    assert "needs k < 4; known 0 <= k <= 4" in text and "url(http" not in picture


def test_without_readline():
    code = "import sys; sys.modules['readline'] = None; from quotient.tools.cli import main; sys.exit(main())"
    done = subprocess.run([sys.executable, "-c", code, "debug", "x + 0"], input=b"step\n", capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
