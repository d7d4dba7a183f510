"""Bit operators in the engine and the solver. Each law has its own tests in `rules/bits.rules`."""

from functools import partial
from itertools import product

import pytest
import z3

import quotient as q
from machine import wrong_point
from quotient.ir import ops
from quotient.ir.errors import UndefinedError
from quotient.ir.expr import HAS_BITS, apply, const, postorder, with_args
from quotient.ir.scope import free_variables
from quotient.rules import bitvectors
from quotient.rules.bit_axioms import without_bits
from quotient.rules.loader import parse_rules
from quotient.rules.meaning import conjunction
from quotient.rules.solver import satisfy
from quotient.rules.verifier import verify
from random_queries import cases, index_case, random_case, value_at

SWIZZLE = "({0} ^ {0} >> 3 & 56)"
FIELDS = "0 <= b < 256 and 0 <= c < 256"


@pytest.mark.parametrize(
    ("text", "fact", "result"),
    [
        ("t & ~31 | t & 31", None, "t"),
        ("t - (t & 31) + (u & ~31 & 31)", None, "t & -32"),
        ("(w << 5 | l) & ~31", "0 <= l < 32", "w * 32"),
        ("n + 15 & ~15", "n & 15 == 0", "n"),
        ("(n + 63 & -64) + 15 & -16", None, "n + 63 & -64"),
        ("(n - 1 | 15) + 1 == n + 15 & -16", None, "True"),
        ("(a << 16 | b << 8 | c) >> 8 & 255", FIELDS, "b"),
        ("(a << 16 | b << 8 | c) & ~0xff00", FIELDS, "a * 65536 + c"),
        ("(x & ~240 | v << 4) >> 4 & 15", "0 <= v < 16", "v"),
        (SWIZZLE.format(SWIZZLE.format("x")), None, "x"),
        (SWIZZLE.format("x") + " < 1536", "0 <= x < 1536", "True"),
        (SWIZZLE.format("(r * 64 + c * 8 + e)"), "0 <= c < 8 and 0 <= e < 8", "r * 64 + (c ^ r % 8) * 8 + e"),
        ("(w * 32 + l ^ 16) - w * 32", "0 <= l < 32", "l ^ 16"),
        ("(x >> k << k) + (x & (1 << k) - 1)", None, "x"),
        ("x ^ y <= x + y", "x >= 0 and y >= 0", "True"),
        ("x * 1 & ~y", None, "x & ~y"),
        ("(i * 16 + j & 56) + 0", "0 <= j < 16", "i * 16 + j & 56"),  # which is dearer in two fields
        ("x & 12 > x", "0 <= x & 12 < 4", "x < 0"),
    ],
)
def test_index_code(text, fact, result):
    run = q.saturate(text, assume=fact)
    assert str(run.result) == result
    assert q.check_explanation(run.explain())


def test_a_guard_that_was_proved_with_masks_kept_whole_is_accepted():
    assert q.check_explanation(q.saturate("ceildiv((y | 6) ^ x & -4 ^ x, -2)", effort="fast").explain())


def respelled(root):
    done = {}
    for node in postorder(root):
        new = done[node] = with_args(node, [done[arg] for arg in node.args])
        if new.op in (ops.MUL, ops.FLOORDIV, ops.FLOORMOD) and new.args[1] in map(const, (2, 4, 8, 16, 32)):
            term, count = new.args[0], new.args[1].value.bit_length() - 1
            done[node] = {ops.MUL: term << count, ops.FLOORDIV: term >> count, ops.FLOORMOD: term & 2**count - 1}[
                new.op
            ]
    return done[root]


@pytest.mark.parametrize("effort", ["fast", "full"])
def test_spelling_a_power_of_two_as_a_shift_changes_nothing(effort):
    for case in cases(index_case, 20, seed=3):
        plain = q.simplify(case.expr, assume=case.assumptions, effort=effort)
        facts = list(map(respelled, case.assumptions))
        assert q.simplify(respelled(case.expr), assume=facts, effort=effort).cost == plain.cost
        assert not plain.flags & HAS_BITS


def test_only_a_query_with_a_mask_gets_a_new_one():
    assert str(q.simplify("x // 8 * 8 + 0", effort="max")) == str(q.simplify("(x >> 3 << 3) + 0")) == "x // 8 * 8"
    assert "mask" in q.why_not("multiple-to-mask", "x // 8 * 8").reason


def test_a_shift_stays_behind_its_test():
    text = "select(k >= 0, (x << k) + 1, 0) + select(k >= 0, x >> k, 1)"
    for effort in ("fast", "full", "max"):
        assert value_at(q.simplify(text, effort=effort), {"x": 3, "k": -1}) == 1
    rules = parse_rules("rule hoist: select(c, x << k, x) => x << k if c == (k > 0)", "a.rules")
    assert value_at(q.simplify("select(k > 0, x << k, x)", rules=rules), {"x": 3, "k": -1}) == 3


def test_a_count_that_is_always_evaluated_is_not_negative():
    assert str(q.simplify("(x >> k) + max(k, 0)")) == "k + (x >> k)"
    with pytest.raises(UndefinedError, match="negative shift"):
        q.simplify("x << k", assume="k < 0")


@pytest.mark.parametrize("options", [{}, {"effort": "max"}, {"builtin": False}, {"width": 64}], ids=str)
def test_a_huge_shift_is_never_computed(options):
    for text, fact in [(f"1 << {10**15}", None), ("x << y << y", f"y == {10**15}"), ("1 << (1 << y)", "y > 999")]:
        run = q.saturate(text, assume=fact, **options)
        assert run.result.op is ops.SHL
        assert q.check_explanation(run.explain())
    assert q.prove(f"x << y > {10**15} << {10**15}", assume=f"y > {10**15}", smt=True) is None


@pytest.mark.parametrize("text", ["x << 31", "x >> 31", "x & 2147483647", "(y >> k >> j) + (x >> k)"])
def test_no_power_is_written_that_does_not_fit(text):
    assert str(q.simplify(f"({text}) + 0", width=32)) == text


def test_for_a_target_a_shift_of_what_may_be_negative_stays_a_shift():
    run = q.saturate("(a >> 3) + (b * 32 + c >> 5) + (d * 8 + a & 7)", target="cpu")
    assert str(run.result) == "(a >> 3) + (b + (c >> 5)) + (a & 7)"
    assert q.check_explanation(run.explain())


def test_results_are_right_at_every_point_of_a_narrow_machine():
    for case in cases(partial(random_case, bits=True), 120, seed=5):
        if len(free_variables(case.expr, *case.assumptions)) <= 2:
            result = q.simplify(case.expr, assume=case.assumptions, width=5)
            assert wrong_point(case.expr, result, case.assumptions, 5) is None, (case, result)


@pytest.mark.parametrize(
    ("rule", "verdict", "reason"),
    [
        ("(x | y) - (x ^ y) => x & y", "proved", ""),
        ("x & 12 => x % 16 - x % 4", "proved", ""),
        ("x << 3 >> 1 => x * 4", "proved", ""),
        ("(x ^ y) // 2 => x // 2 ^ y // 2", "bounded", "7 bits"),
        ("x | y => x + y", "refuted", "differ"),
        ("x & 1023 => x if x >= 0", "refuted", "differ"),
        ("x & y < 100000 => True", "refuted", "differ"),
        ("(x & y) // 50 // 50 == 3 => False", "refuted", "differ"),
        ("(x & y) >> 40 == 1 => False", "refuted", "differ"),
        ("x >> y => 0 if x >= 0 and y >= 60", "refuted", "differ"),
        ("x & 1 << y => 0 if x >= 0 and y >= 8", "refuted", "differ"),
        ("x & y > z * z * z * z + 100 => False", "refuted", "differ"),
        ("x * 1 => x + 0 * (1 << x)", "refuted", "undefined"),
    ],
)
def test_a_verdict_says_what_was_proved(rule, verdict, reason):
    found = verify(parse_rules(f"rule a: {rule}", "a").rules[0])
    assert (found.verdict, reason in found.reason) == (verdict, True)


def test_the_solver_uses_bit_vectors_only_within_assumed_bounds():
    assert q.prove("(x ^ x >> 1 == y ^ y >> 1) == (x == y)", assume="0 <= x < 1024 and 0 <= y < 1024", smt=True) is True
    assert q.prove("x ^ x >> 1 != 5000", smt=True) is None  # which holds at every small point


@pytest.mark.parametrize("op", [op for op in ops.BUILTIN.values() if op.total and op.params[0] == "int"], ids=repr)
def test_the_encodings_agree_with_python(op):
    inputs = q.variables("x y")[: len(op.params)]
    node = apply(op, *inputs)
    rows = []
    for point in product((-8, -3, -1, 0, 2, 4), repeat=len(inputs)):
        value = const(op.total(*point))
        rows.append((conjunction(map(q.eq, inputs, point)), q.eq(node, value)))
    solver = z3.Solver()
    solver.from_string(bitvectors.script(~conjunction(~at | right for at, right in rows), 4))
    assert solver.check() == z3.unsat
    if op in ops.BITWISE:
        assert not any(satisfy(without_bits(at & right)).impossible for at, right in rows[::3])
