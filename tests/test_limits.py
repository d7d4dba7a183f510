"""Past a limit comes a refusal, a failed query harms no other, and users' names stay text."""

import gc
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from itertools import count

import pytest

import quotient as q
from quotient.engine import driver
from quotient.ir import deadline, limits, names
from quotient.ir.errors import EngineError, LimitError, RuleError
from quotient.ir.evaluate import evaluate
from quotient.ir.expr import const
from quotient.rules.loader import parse_rules
from quotient.saturation import backend

x, y = q.variables("x y")
TEXTBOOK = {"rules": parse_rules("rule swap: a + b => b + a\nrule cancel: a + b - a => b"), "builtin": False}
ENTRY_POINTS = {
    "simplify": q.simplify,
    "prove": lambda expr: q.prove(expr > 0),
    "assume": lambda expr: q.simplify(x, assume=expr > 0),
    "batch": lambda expr: q.simplify_many([x, expr]),
    "analyzer": lambda expr: q.Analyzer().bounds(expr),
}


def nested(depth):
    return reduce(lambda expr, _: expr // y, range(depth - 1), x)


@pytest.fixture
def ticking(monkeypatch):
    """Each look at the clock takes a second, so that a timeout counts looks."""
    monkeypatch.setattr(time, "monotonic", count().__next__)


@pytest.mark.parametrize("entry", ENTRY_POINTS)
@pytest.mark.parametrize(("limit", "message"), [("MAX_DEPTH", "deeper"), ("MAX_NODES", "30 nodes")])
def test_an_expression_built_in_python_has_the_limits_of_text(monkeypatch, entry, limit, message):
    monkeypatch.setattr(limits, limit, 30)
    ENTRY_POINTS[entry](nested(20))
    with pytest.raises(LimitError, match=message):
        ENTRY_POINTS[entry](nested(31))


def test_a_shared_node_counts_once():
    assert q.simplify(reduce(lambda v, _: v + v, range(60), x)) == x * 2**60


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_query_past_a_limit_spoils_no_other(jobs):
    queries = ["x + 0", nested(limits.MAX_DEPTH + 1), "1" * (limits.MAX_DIGITS + 1), "y * 1"]
    first, deep, long, last = q.simplify_many(queries, return_errors=True, jobs=jobs)
    assert (first, type(deep), type(long), last) == (x, LimitError, LimitError, y)


def test_no_literal_passes_the_limit_on_digits():
    most = 10**limits.MAX_DIGITS - 1
    assert q.parse(str(q.simplify(x - x + most))).value == most
    half = const(10 ** (limits.MAX_DIGITS // 2))
    attempts = [lambda: x + (most + 1), lambda: q.simplify(half * half), lambda: evaluate(half * half, {})]
    for attempt in [*attempts, lambda: str(const(-most - 1))]:
        with pytest.raises(LimitError, match="20,000 digits"):
            attempt()
    assert q.simplify(half * half, builtin=False) == half * half


def test_a_cost_of_thousands_of_digits_has_a_repr():
    assert repr(reduce(lambda v, _: v + v, range(15_000), x)) == "<expression of cost over 10**30>"


def test_the_limit_on_an_egraphs_file(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "MAX_EGRAPH_BYTES", 10)
    (tmp_path / "big.json").write_text(" " * 11)
    with pytest.raises(LimitError, match=r"big\.json is larger"):
        q.extract(tmp_path / "big.json")


@pytest.mark.parametrize(("guard", "word"), [("(let z = x in z) == 0", "let"), ("(lambda z: z)(x) == 0", "lambda")])
def test_a_guard_holds_no_binder(guard, word):
    with pytest.raises(RuleError, match=f"1:24: a guard cannot hold a `{word}`"):
        parse_rules(f"rule r: x // 2 => x if {guard}")


def test_the_deepest_pattern_runs():
    def rules(depth):
        return parse_rules(f"rule r: x // 7 => {'abs(' * (depth - 1)}x{')' * (depth - 1)} if x == 0")

    assert str(q.simplify("y // 7", rules=rules(limits.MAX_PATTERN_DEPTH))) == "y // 7"
    with pytest.raises(RuleError, match="nested deeper"):
        rules(limits.MAX_PATTERN_DEPTH + 1)


@pytest.mark.parametrize("assume", [None, [nested(depth) > depth for depth in range(2, 40)]], ids=["input", "facts"])
def test_a_timeout_cuts_lowering_short(ticking, assume):
    expr = nested(300) + 0
    run = q.saturate(expr, assume=assume, timeout=10)
    assert (run.stop, run.result) == ("time-limit", expr)
    assert not run.explain().steps
    assert q.simplify(x + 0) == x


def test_a_timeout_binds_z3():
    claim = "x * x + y * y >= x * y * 2"
    assert q.prove(claim, smt=True, timeout=1e6) is True
    assert q.prove(claim, smt=True, timeout=1e-9) is None


def test_a_timeout_binds_the_verifier():
    result = q.check(parse_rules("rule r: x * 2 // 2 => x"), timeout=1e-9).rules["r"]
    assert (result.verdict, result.reason) == ("unchecked", "the time ran out")


def test_a_deadline_is_its_threads_own():
    with deadline.within(-1), ThreadPoolExecutor(1) as other:
        assert other.submit(q.simplify, "y * 1").result() == y


class PanicException(BaseException):
    """As Rust's panics reach Python."""


@pytest.mark.parametrize(
    ("failure", "seen"), [(PanicException, EngineError), (OSError, EngineError), (KeyboardInterrupt, KeyboardInterrupt)]
)
def test_a_failure_in_egglog_leaves_the_next_query_sound(monkeypatch, failure, seen):
    def fail(*_):
        raise failure

    with monkeypatch.context() as patch, pytest.raises(seen):
        patch.setattr(backend._Host, "call", fail)
        q.simplify("y + x - x", **TEXTBOOK)
    assert q.simplify_many(["y + x - 1", "y + x - x"], **TEXTBOOK) == [y + x - 1, y]


@pytest.fixture
def frozen_heap():
    """Spares a collection all that earlier tests left."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("failure", [ZeroDivisionError, LimitError])
def test_an_error_carries_no_egraph_out_of_its_thread(monkeypatch, failure, frozen_heap):
    def fail(*_):
        raise failure

    monkeypatch.setattr(driver.Search, "finish", fail)
    with ThreadPoolExecutor(1) as thread:
        assert type(thread.submit(q.simplify, "y + x - x", **TEXTBOOK).exception()) is failure
    gc.collect()


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_threads_get_the_answers_of_one():
    rules = parse_rules("op f(int) -> int\nrule twice: f(f(a)) => a")  # new, so that the threads race to compile it

    def answers(k):
        queries = [f"f(f(x * {k + 2} + y)) // {k + 2}", f"(x // 4 * 4 + x % 4 + {k}) // 2"]
        return [q.simplify(f"{k} + x - x", **TEXTBOOK), *q.simplify_many(queries, rules=rules, max_iterations=2)]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as threads:
            together = list(threads.map(answers, range(12)))
    finally:
        sys.setswitchinterval(interval)
    assert together == list(map(answers, range(12)))
    assert gc.isenabled()


def test_a_daemon_thread_that_has_saturated_ends_silently():
    code = """if True:
        import threading, quotient as q
        done = threading.Event()
        work = lambda: (q.simplify("x + y", builtin=False), done.set(), threading.Event().wait())
        threading.Thread(target=work, daemon=True).start()
        assert done.wait(60)
    """
    assert subprocess.check_output([sys.executable, "-c", code], stderr=subprocess.STDOUT) == b""


def test_a_pause_that_ends_as_another_begins_leaves_the_collector_on(monkeypatch):
    first = driver._CollectorPaused()
    first.__enter__()
    with monkeypatch.context() as patch:
        patch.setattr(gc, "isenabled", lambda: bool(first.__exit__()))
        with driver._CollectorPaused():
            pass
    assert gc.isenabled()


@pytest.mark.parametrize("name", ["[bold]", '");(panic "', "<script>", "Add", "a\tb\n", "{0}%s", "\x1b[2J", "`", "$c"])
@pytest.mark.parametrize("keywords", [{}, TEXTBOOK], ids=["shipped", "textbook"])
def test_a_hostile_name_stays_text(name, keywords):
    quoted, label = names.quote(name, "`"), names.quote(name, '"')
    kept = q.parse(f"mark({label}, ({quoted})({quoted}))")
    run = q.saturate(kept + x - x, **keywords)
    assert run.result == kept
    assert str(run.result).isprintable()
    assert json.loads(json.dumps(run.serialize()))["nodes"]
