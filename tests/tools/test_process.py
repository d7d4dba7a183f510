"""What shows only from outside: pipes, signals, terminals and imports."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from subprocess import PIPE

import pytest

pty = pytest.importorskip("pty")

QUOTIENT = [sys.executable, "-m", "quotient"]
FAST = ["--effort", "fast"]


@pytest.fixture
def long_batch(tmp_path):
    """Its answers overfill a pipe, so the command cannot finish while they are unread."""
    path = tmp_path / "batch"
    path.write_text("x + 0\n" * 20_000)
    return [*QUOTIENT, "simplify", "--batch", path, "--json", *FAST]


def test_standard_input():
    done = subprocess.run([*QUOTIENT, "prove", "--batch", "-", *FAST], input=b"x <= x\nx < y\n", capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (1, b"true\nunknown\n", b"")


def test_a_users_own_ir_and_rules_do_not_collide(tmp_path):
    (tmp_path / "ir.py").write_text("raise SystemExit(9)")
    (tmp_path / "rules").mkdir()
    assert subprocess.check_output([*QUOTIENT, "simplify", "x - x", *FAST], cwd=tmp_path) == b"0\n"


def test_a_name_outside_the_outputs_encoding():
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert subprocess.check_output([*QUOTIENT, "simplify", "é + 0", *FAST], env=env) == b"\\xe9\n"


@pytest.mark.parametrize("words", [["--help"], ["prove", "--help"], ["simplify", "min(x, y) // 4", *FAST]], ids=str)
def test_nothing_heavy_is_imported(words):
    code = f"import sys; from quotient.tools.cli import main; assert main({words}) == 0; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1].split()
    assert not {"egglog", "z3", "networkx", "rich"}.intersection(modules)


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_a_closed_pipe_is_silent(long_batch, jobs):
    with subprocess.Popen([*long_batch, "--jobs", jobs], stdout=PIPE, stderr=PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_ctrl_c_keeps_the_finished_lines(long_batch, jobs):
    # A shell starts background jobs with SIGINT ignored, and children would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen([*long_batch, "--jobs", jobs], stdout=PIPE, stderr=PIPE, bufsize=0)
    signal.signal(signal.SIGINT, before)
    first = process.stdout.readline()
    process.send_signal(signal.SIGINT)
    rest, errors = process.communicate()  # returns only when the workers, which share standard error, are gone too
    assert (process.returncode, errors) == (130, b"")
    ids = [json.loads(line)["id"] for line in (first + rest).splitlines()]
    assert ids == list(range(1, len(ids) + 1))


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_one_message():
    with open("/dev/full", "w") as full:
        done = subprocess.run([*QUOTIENT, "simplify", "x", *FAST], stdout=full, stderr=PIPE, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)


@pytest.mark.parametrize("piped", [True, False])
def test_a_terminal_gets_a_bar_and_no_markup(tmp_path, piped):
    (tmp_path / "batch").write_text("x + first - x\n\n[/bold] :smile:\n")
    screen, terminal = pty.openpty()
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": os.environ.get("PYTHONPATH", ""), "TERM": "xterm"}
    command = [*QUOTIENT, "simplify", "--batch", "batch", *FAST]
    process = subprocess.Popen(command, cwd=tmp_path, env=env, stdout=PIPE if piped else terminal, stderr=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError), open(screen, "rb", buffering=0) as reader:  # Linux ends a terminal with an error
        while data := reader.read(4096):
            shown += data
    assert process.communicate()[0] == (b"first\n<error>\n" if piped else None)
    assert b"2/2" in shown
    assert b"[/bold] :smile:" in shown
    assert (b"first" in shown) != piped


def test_a_line_is_answered_before_the_next_arrives():
    with subprocess.Popen([*QUOTIENT, "simplify", "--batch", "-"], stdin=PIPE, stdout=PIPE, bufsize=0) as process:
        for line, answer in (b"x - x\n", b"0\n"), (b"y + 0\r\n", b"y\n"):
            process.stdin.write(line)
            assert process.stdout.readline() == answer


def test_a_batchs_results_are_utf8_in_any_locale():
    env, command = os.environ | {"PYTHONIOENCODING": "ascii"}, [*QUOTIENT, "simplify", "--batch", "-", *FAST]
    assert subprocess.check_output(command, input="é + 0".encode(), env=env) == "é\n".encode()
