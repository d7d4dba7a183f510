import os
import subprocess
import sys

import pytest

import quotient as q
from quotient.ir.errors import ContradictionError, ParseError, SortError, UndefinedError
from quotient.ir.ops import BOOL
from quotient.query.model import make_query
from quotient.rules.loader import parse_rules
from quotient.rules.model import RuleSet

i, j, n, x = q.variables("i j n x")
HEAVY = "[name for name in ('egglog', 'z3', 'networkx', 'rich') if name in sys.modules]"


def python(code, **env):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | env)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_everything_listed_exists():
    assert all(hasattr(q, name) for name in q.__all__)


@pytest.mark.parametrize(
    "assume",
    ["0 <= j < 4", (j >= 0) & (j < 4), [j >= 0, "j < 4"], ("j >= 0", "j < 4"), {j >= 0, j < 4}],
    ids=["text", "expr", "mixed", "tuple", "set"],
)
@pytest.mark.parametrize("expr", ["(i * 4 + j) // 4", (i * 4 + j) // 4], ids=["text", "expr"])
def test_text_and_expressions_mix(expr, assume):
    assert q.simplify(expr, assume=assume) == i


def test_an_integer_is_an_expression():
    assert str(q.simplify(7, assume=None)) == "7"


def test_sorts_are_inferred_across_the_query():
    assert make_query("p", "p", RuleSet(), proving=False).expr.sort == BOOL
    with pytest.raises(ParseError):
        q.simplify("p + 1", assume="p")


@pytest.mark.parametrize(("claim", "verdict"), [("x % 4 < 4", True), ("x % 4 > 3", False), ("x % 4 < 2", None)])
def test_prove(claim, verdict):
    assert q.prove(claim) is verdict


def test_saturate_gives_the_run_of_simplify():
    run = q.saturate("x - x // 4 * 4")
    assert run.input == q.parse("x - x // 4 * 4")
    assert run.result == run.extract() == x % 4
    assert run.cost == 6
    assert run.stop in ("settled", "saturated")


def test_fast_effort_stops_after_lowering():
    assert q.saturate("min(x, i) * j + x // 3", effort="fast").stop in ("lowered", "settled")


def test_a_rule_can_be_disabled():
    rules = parse_rules("rule mine: x - x // 4 * 4 => x % 4\n", "my.rules")
    assert q.simplify(x - x // 4 * 4, rules=rules, builtin=False, disable="mine") == x - x // 4 * 4


def test_text_may_use_the_operators_of_the_given_rules():
    rules = parse_rules("op flip(int) -> int\nrule flip-twice: flip(flip(x)) => x\n", "my.rules")
    assert q.simplify("flip(flip(x)) - x + i", rules=rules) == i


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: q.simplify("x +"), ParseError, None),
        (lambda: q.simplify(1.5), SortError, "float"),
        (lambda: q.simplify(None), SortError, "NoneType"),
        (lambda: q.prove(i == j), SortError, "q.eq"),
        (lambda: q.simplify(x, assume=i == j), SortError, "q.eq"),
        (lambda: q.simplify(x, assume=[i != j]), SortError, "q.ne"),
        (lambda: q.prove(x + 1), SortError, "expected bool"),
        (lambda: q.prove("x + 1"), ParseError, None),
        (lambda: q.simplify(x, assume=x + 1), SortError, "assumption 1>: expected bool"),
        (lambda: q.simplify(x, assume=["x < 0", "x > 0"]), ContradictionError, None),
        (lambda: q.simplify("x // n", assume="n == 0"), UndefinedError, None),
        (lambda: q.simplify(x, rules="no-such-file.rules"), q.QuotientError, "no-such-file"),
    ],
)
def test_errors_are_ours(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_importing_loads_nothing_heavy():
    assert python(f"import sys, quotient; print({HEAVY})") == "[]\n"


def test_fast_effort_loads_nothing_heavy():
    calls = "q.simplify('min(x, y) // 4', effort='fast'); q.prove_many(['x < y'], effort='fast')"
    assert python(f"import sys, quotient as q; {calls}; print({HEAVY})") == "[]\n"
