"""Ctrl-C in the middle of work that would not end by itself."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from subprocess import PIPE

import pytest

from quotient.engine import driver
from quotient.tools.commands import simplify

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends signals")

# A module that workers can import too. Its query tells the test that it has begun, and never ends.
STUCK = """
import sys, time
from quotient.engine import driver, pool
from quotient.tools.cli import main

begin = driver._Job._lower

def stuck(job):
    if str(job._query.expr) == "stuck":
        print("begun", file=sys.stderr, flush=True)
        while True:
            time.sleep(0.01)
    return begin(job)

driver._Job._lower = stuck
pool._GRACE = 30  # however busy the machine
"""
DRIVER = """
import signal, sys, stuck
from quotient.engine import pool

signal.signal(signal.SIGINT, signal.default_int_handler)
pool._START = pool._START.replace("serve()", "import stuck; serve()")
sys.exit(stuck.main(sys.argv[1:]))
"""


@pytest.fixture
def interruptible():
    """A shell starts background jobs with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def start_stuck_batch(folder, jobs):
    (folder / "stuck.py").write_text(STUCK)
    (folder / "batch").write_text("x - x\ny + 0\nstuck\nz\n")
    (folder / "tmp").mkdir()
    command = [sys.executable, "-c", DRIVER, "simplify", "--batch", "batch", "--jobs", jobs]
    env = os.environ | {"TMPDIR": str(folder / "tmp")}
    process = subprocess.Popen(command, cwd=folder, env=env, stdout=PIPE, stderr=PIPE, bufsize=0)
    assert process.stderr.readline() == b"begun\n"
    return process


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_the_finished_lines_of_a_chunk_are_kept(tmp_path, jobs):
    process = start_stuck_batch(tmp_path, jobs)
    process.send_signal(signal.SIGINT)
    assert (*process.communicate(), process.returncode) == (b"0\ny\n", b"", 130)
    assert not list((tmp_path / "tmp").iterdir())


def test_workers_do_not_outlive_a_killed_parent(tmp_path):
    process = start_stuck_batch(tmp_path, "2")
    process.kill()
    assert process.communicate(timeout=60) == (b"", b"")  # they hold standard error open while they live


def test_a_line_is_kept_though_its_neighbour_is_still_saturating(cli, monkeypatch):
    def search(job, search, usual=driver._Job._search):
        if str(job._query.expr) == "x + y":
            raise KeyboardInterrupt
        usual(job, search)

    monkeypatch.setattr(driver._Job, "_search", search)
    Path("my.rules").write_text("rule swap: a + b => b + a")
    Path("batch").write_text("1 + 2\nx + y\n3 + 4\n")
    assert cli("simplify", "--batch", "batch", "--no-builtin", "--rules", "my.rules") == (130, "3\n", "")


def test_ctrl_c_in_saturation_prints_the_best_term_so_far(tmp_path):
    (tmp_path / "my.rules").write_text("rule a: a + b + c <=> a + (b + c)\nrule b: a * 1 => a")
    terms = [f"v{number}" for number in range(18)]
    code = """if True:
        import signal, sys
        from quotient.saturation import best, search
        from quotient.tools.cli import main

        def iterate(self, *args, usual=search.Search._iterate):
            if self.size > 20_000:
                print("large", file=sys.stderr, flush=True)
            return usual(self, *args)

        search.Search._iterate, best._EXTRACTION_INTERVAL = iterate, 0
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.exit(main())
    """
    flags = ["--no-builtin", "--rules", "my.rules", "--max-nodes", "3000000"]
    command = [sys.executable, "-c", code, "simplify", " + ".join(terms) + " * 1", *flags]
    process = subprocess.Popen(command, cwd=tmp_path, stdout=PIPE, stderr=PIPE, bufsize=0)
    assert process.stderr.readline() == b"large\n"
    process.send_signal(signal.SIGINT)
    printed, errors = process.communicate()
    assert (printed.decode().strip(), process.returncode) == (" + ".join(terms), 130)
    assert b"interrupted" in errors and b"Traceback" not in errors


def test_ctrl_c_in_a_finaliser_is_not_lost(cli, monkeypatch, interruptible):
    class Unlucky:
        def __del__(self):
            raise KeyboardInterrupt

    def run(_):
        Unlucky()
        for _ in range(6_000):
            threading.Event().wait(0.01)
        return 0

    monkeypatch.setattr(simplify, "run", run)
    assert cli("simplify", "x") == (130, "", "")


def test_ctrl_c_reaches_z3(interruptible):
    import z3

    from quotient.rules.solver import _check

    context = z3.Context()
    holes, solver = [z3.Int(f"h{k}", context) for k in range(30)], z3.SimpleSolver(ctx=context)
    solver.add(*(a != b for k, a in enumerate(holes) for b in holes[:k]), *(z3.And(h > 0, h < 30) for h in holes))
    threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        _check(solver, "", 0)  # no more assertions, and no limit on its steps
    assert solver.reason_unknown() != "timeout"
