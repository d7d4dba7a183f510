"""`check` as a process: its results come as they are found, and `--watch` follows edits."""

import json
import os
import pty
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from quotient.check import watching
from quotient.check.findings import findings
from quotient.check.report import RuleResult
from quotient.rules.loader import parse_rules


@contextmanager
def started(folder, *words, stderr=subprocess.PIPE):
    command = [sys.executable, "-m", "quotient", "check", "--no-builtin", *words]
    env = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=stderr, text=True) as process:
        watchdog = threading.Timer(120, process.kill)  # so that a line that never comes is a failure
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


GATE = """
import os, time
def gate(n):
    while not os.path.exists("open"):
        time.sleep(0.01)
    return n
"""


@pytest.mark.parametrize("flags", [[], ["--json", "--jobs", "2"]], ids=["text", "json"])
def test_results_come_before_a_later_test_ends(tmp_path, flags):
    rules = "op gate(int) -> int external\nrule bad: x // x => 1\ntest y + 1 => y\ntest gate(1) => 1\n"
    (tmp_path / "a.rules").write_text(rules)
    (tmp_path / "gate.py").write_text(GATE)
    with started(tmp_path, "a.rules", "--functions", "gate.py", *flags) as process:
        assert "refuted" in process.stdout.readline()
        assert any("not shown equal" in line for line in process.stdout)
        assert process.poll() is None
        (tmp_path / "open").touch()
        assert (process.communicate()[1], process.returncode) == ("", 1)


def test_a_terminal_gets_progress_and_standard_output_stays_plain(tmp_path):
    (tmp_path / "a.rules").write_text("rule good: x + 0 => x\ntest y + 0 => y by good\n")
    screen, terminal = pty.openpty()
    with started(tmp_path, "a.rules", stderr=terminal) as process, open(screen, "rb", buffering=0) as shown:
        os.close(terminal)
        drawn = b""
        with suppress(OSError):  # which is how a terminal ends
            while more := shown.read(4096):
                drawn += more
        assert process.stdout.read() == "proved good\n1 rule: 1 proved; 1 test: 1 passed\n"
    assert b"2/2" in drawn


def test_watch(tmp_path):
    main, part, functions = (tmp_path / name for name in ("main.rules", "part.rules", "functions.py"))
    main.write_text('include "part.rules"\nrule plus: x + 0 => x\nrule same: twice($n) => $n * 2\n')
    part.write_text("op twice(int) -> int external\nrule times: x * 1 => x\n")
    functions.write_text("def twice(n):\n    return 2 * n\n")

    with started(tmp_path, "main.rules", "--functions", "functions.py", "--watch", "--json") as process:

        def next_check():
            verdicts = {}
            for line in map(json.loads, process.stdout):
                if "rule" in line:
                    verdicts[line["rule"]] = line["verdict"]
                elif "summary" in line or "error" in line:
                    return verdicts, line.get("error") or line["summary"]["refuted"]
            pytest.fail(process.stderr.read())

        def save(path, text):
            (temporary := tmp_path / "saving").write_text(text)
            path.unlink(missing_ok=True)
            temporary.rename(path)

        assert next_check() == ({"times": "proved", "plus": "proved", "same": "unchecked"}, 0)
        save(part, "# moved down\n" + part.read_text().replace("x * 1", "x * 2"))
        assert next_check() == ({"times": "refuted"}, 1)
        save(main, main.read_text() + 'include "new.rules"\n')
        assert "missing include" in next_check()[1]
        save(tmp_path / "new.rules", "rule minus: x - 0 => x\n")
        assert next_check() == ({"minus": "proved"}, 1)
        save(functions, "def twice(n):\n    return 3 * n\n")
        assert next_check() == ({"same": "refuted"}, 2)
        process.send_signal(signal.SIGINT)
        errors = process.communicate()[1]
    assert process.returncode == 130
    assert "changed: part.rules\n" in errors
    assert "Traceback" not in errors


RULES = """
op f(x: int) -> int = x
op g(int) -> int
op h(int) -> int
rule drop: f(x) => x
rule onward: g(x) => h(x)
rule last: h(x) => 0
test f(a) => a
test g(a) => 0
"""


@pytest.mark.parametrize(
    ("old", "new", "again"),
    [
        ("op f", "# a comment\nop f", []),
        ("h(x) => 0", "h(x) => x * 0", ["last", "test g(a) => 0"]),
        ("int = x", "int = x + 1", ["drop", "test f(a) => a"]),
        ("rule last", "eager rule last", ["test g(a) => 0"]),
        ("rule drop: f(x) => x\n", "", ["test f(a) => a"]),
        ("test g(a)", "test g(b)", ["test g(b) => 0"]),
        ("test f", "rule any: x + 0 => x\ntest f", ["any", "test f(a) => a", "test g(a) => 0"]),
    ],
)
def test_only_what_an_edit_may_change_is_checked_again(old, new, again):
    def check(text, memory):
        return list(findings([parse_rules(text)], None, 1, {"builtin": False}, memory=memory))

    check(RULES, memory := {})
    found = check(RULES.replace(old, new), memory)
    fresh = [item for item in found if not getattr(item, "is_remembered", True)]
    assert [item.name if isinstance(item, RuleResult) else item.span.text for item in fresh] == again
    assert found == check(RULES.replace(old, new), None)


def test_a_later_check_prints_what_is_new_and_names_what_still_stands(cli, monkeypatch):
    (path := Path("a.rules")).write_text("rule good: x + 0 => x\nrule bad: x // x => 1\n")
    edits = [f"\n{path.read_text()}rule third: x * 1 => x\n"]

    def edit(_):
        if not edits:
            raise KeyboardInterrupt
        path.write_text(edits.pop())
        return [path]

    monkeypatch.setattr(watching, "wait_for_change", edit)
    assert cli("check", "a.rules", "--no-builtin", "--watch").out.splitlines()[-5:] == [
        "2 rules: 1 proved, 1 refuted; 0 tests; 2 warnings",
        "proved third",
        "warning: no test fires third",
        "still refuted: bad",
        "3 rules: 2 proved, 1 refuted; 0 tests; 3 warnings",
    ]


def test_a_pipe_cannot_be_watched(cli):
    os.mkfifo(Path("pipe"))
    assert cli("check", "pipe", "--watch") == (2, "", "error: cannot watch pipe: it is not a regular file\n")
