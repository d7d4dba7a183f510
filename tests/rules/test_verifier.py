import pytest

from quotient.check.redundancy import redundancies
from quotient.ir.evaluate import evaluate
from quotient.query.options import Options
from quotient.rules import solver
from quotient.rules.lints import guard_never_holds
from quotient.rules.loader import parse_rules
from quotient.rules.verifier import verify

DECLARATIONS = """
sort Tensor
op transpose(Tensor) -> Tensor
op mix(int, int) -> int commutative
op relu(x: int) -> int = max(x, 0)
op ratio(x: int, y: int) -> int = x // y
op rand() -> int impure
"""


def rule(text):
    return parse_rules(f"{DECLARATIONS}rule it: {text}").rules[0]


@pytest.mark.parametrize(
    "text",
    [
        "x // x => 1 if x != 0",
        "x // y * y + x % y => x",
        "(x * $c + y) // $c => x + y // $c if $c != 0",
        "(x // y + w) // z => (x + w * y) // (y * z) if z > 0 and y != 0",
        "(x % y * k + z) % n => (x * k + z) % n if y * k % n == 0",
        "(u // (y * w) + v) % m * y + x % y => (u // w + v * y) % (m * y) if y > 0 and w > 0 and m > 0"
        " and (u // w - x) % y == 0",
        "x % $a // $b => x // $b % ($a // $b) if $a % $b == 0 and $a > 0 and $b > 0",
        "truncdiv(truncdiv(x, y), z) => truncdiv(x, y * z)",
        "eucmod(x, y) => x % abs(y)",
        "ceildiv(x, y) <=> -(-x // y)",
        "x % n == y % n => (x - y) % n == 0",
        "min(x // d, y // d) => max(x, y) // d if d < 0",
        "(x * $k + $a) // $d - (x * $k + $b) // $d => ((x * $k + $b) % $d + ($a - $b)) // $d if $d > 0",
        "truncdiv(x * $k + $a, $d) - truncdiv(x * $k + $b, $d) => truncdiv(truncmod(x * $k + $b, $d) + ($a - $b), $d)"
        " if x * $k + $b >= 0 and $a >= $b and $d > 0",
        "x // y => select(y != 0, x // y, 0)",
        "x // y > 0 and y != 0 => y != 0 and x // y > 0",
        "x - x => 0 if known(x)",
        "select(c, x, x) => x",
        "select($c, x, y) => x if $c",
        "relu(relu(x)) => relu(x)",
        "mix(x, y) - mix(y, x + 0) => 0",
        "select(True, transpose(t), u) => transpose(t)",
        "rand() + 0 => rand()",
        "(x, y)[0] => x",
        "(x, y) == (z, w) => x == z and y == w",
        "select(c, (x, y), (z, w))[0] => select(c, x, z)",
        "(let v = a in v + v) => a * 2",
        "(lambda v: y)(a) => let v = a in y",
        'mark("hot", x) => x',
        f"x + {10**30} - 1 => x + {10**30 - 1}",
    ],
)
def test_proved(text):
    assert verify(rule(text)).verdict == "proved"


@pytest.mark.parametrize(
    ("text", "guard"),
    [
        ("x // x => 1", "x != 0"),
        ("abs(x) => x", "x >= 0"),
        ("x % y < y => True", "y > 0"),
        ("truncmod(x, y) => x % y", "y >= 0 and x >= 0"),
        ("x * y // y => x if x > 0", "x > 0 and y != 0"),
        ("truncdiv(x * $c + y, $c) => x + truncdiv(y, $c) if $c > 1 and x > 0", "$c > 1 and x > 0 and y >= 0"),
        ("x + 1 => x", None),
        ("x - x => 1 if known(x)", None),
        ("select(c, x, y) => x", None),
        ("(x, y)[0] => y", None),
        ("t[0] + 0 => t[1]", None),
        ("(let v = a in y + 0) => 1", None),
        ("relu(x) => x", "x >= 0"),
        ("min(x, 1000000007) => x", None),
        ("x * y // 1000 => 0 if 0 <= x < 40 and 0 <= y < 27", None),
    ],
)
def test_refuted_where_the_sides_differ(text, guard):
    wrong = rule(text)
    found = verify(wrong)
    example = found.counterexample
    assert (found.verdict, found.guard) == ("refuted", guard)
    assert wrong.guard is None or evaluate(wrong.guard, example.point, total=True)
    values = [evaluate(side, example.point, total=True) for side in (wrong.lhs, wrong.rhs)]
    assert values == [example.left, example.right]
    assert example.left != example.right


@pytest.mark.parametrize(
    "text",
    [
        "truncdiv(x * $c + y, $c) => x + truncdiv(y, $c)",
        "truncdiv(x + $a, $d) - truncdiv(x + $b, $d) => truncdiv($a - $b, $d)"
        " if x >= 0 and $a > 0 and $b >= 0 and $d > 0",
    ],
)
def test_mistakes_about_truncation_get_a_small_counterexample_without_a_zero_divisor(text):
    wrong = rule(text)
    point = verify(wrong).counterexample.point
    assert evaluate(wrong.lhs, point) != evaluate(wrong.rhs, point)
    assert max(map(abs, point.values())) <= 3


@pytest.mark.parametrize(
    ("text", "side"),
    [
        ("select(y != 0, x // y, 0) => x // y", "right"),
        ("y != 0 and x // y > 0 => x // y > 0 and y != 0", "right"),
        ("y == 0 or x % y > 0 => x % y > 0 or y == 0", "right"),
        ("x * 0 + y * 0 => ratio(x, y) * 0", "right"),
        ("x + y * 0 => let v = 1 // y in x", "right"),
        ("x + y * 0 => (x, 1 // y)[0]", "right"),
        ("x // y <=> select(y != 0, x // y, 0)", "left"),
    ],
)
def test_refuted_where_the_new_side_is_undefined(text, side):
    found = verify(rule(text))
    assert found.reason.startswith(f"the {side} side divides by zero")
    assert (found.verdict, found.counterexample.point["y"], found.guard) == ("refuted", 0, "y != 0")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("transpose(transpose(t)) => t", "`transpose` has no definition"),
        ("rand() - rand() => 0", "`rand` is impure"),
        ("(let f = lambda: rand() in (f)() - (f)()) => 0", "`rand` is impure"),
        ("(let v = a in y) => (let v = a + 1 in y)", "bound variable"),
        ("(let v = a in y + 0) - (let w = b in y) => 0", "bound variable"),
    ],
)
def test_unchecked(text, reason):
    found = verify(rule(text))
    assert found.verdict == "unchecked"
    assert reason in found.reason


def test_a_rule_too_hard_for_z3_is_bounded():
    found = verify(rule("x * x * x + y * y * y == z * z * z => False if x > 0 and y > 0"))
    assert found.verdict == "bounded"
    assert "x, y, z in -7..7" in found.reason


def test_giving_up_is_no_proof(monkeypatch):
    monkeypatch.setattr(solver, "_STEPS", 3)
    monkeypatch.setattr(solver, "_LINEAR_STEPS", 3)
    assert verify(rule("x // y // z => x // (y * z) if z > 0")).verdict == "unchecked"


@pytest.mark.parametrize(
    ("guard", "never"),
    [("y > 0 and y < 0", True), ("y * 2 == 1", True), ("y > 0 and x % y >= y", True), ("y == 12345", False)],
)
def test_a_guard_that_never_holds(guard, never):
    assert guard_never_holds(rule(f"x % y => x if {guard}")) is never


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("min(x, y) + max(x, y) => x + y", "max(b, a) + min(a, b) => b + a", True),
        ("x % n => x if 0 <= x < n", "a % m => a if m > a and a >= 0", True),
        ("x + y + abs(z) => x", "abs(c) + (b + a) => a", True),
        ("x - y <=> x + -y", "a + -b => a - b", True),
        ("x - y <=> -(y - x)", "a - b => -(a - b)", False),
        ("x % n => x if 0 <= x < n", "x % n => x if 0 < x < n", False),
        ("x * $c => $c * x", "x * y => y * x", False),
        ("x - y => x", "x - x => x", False),
    ],
)
def test_repeats(first, second, same):
    found = redundancies(Options(parse_rules(f"rule first: {first}\nrule second: {second}")))
    assert [(later.name, earlier.name) for later, earlier, is_repeat in found if is_repeat] == [
        ("second", "first")
    ] * same
