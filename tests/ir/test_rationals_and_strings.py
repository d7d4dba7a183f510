import pickle
import random
from fractions import Fraction

import pytest

import quotient as q
from quotient.ir import limits, ops
from quotient.ir.errors import EvaluationError, LimitError, ParseError, SortError, UndefinedError, UsageError
from quotient.ir.evaluate import evaluate
from quotient.rules.loader import parse_rules

DECLARATIONS = """
sort Term
op num(rational) -> Term
op sym(string) -> Term
op power(Term, int) -> Term
op size(Term) -> int
op half(x: rational) -> rational = x / 2
"""
LANGUAGE = parse_rules(DECLARATIONS)
OP = {op.name: op for op in LANGUAGE.operators}
STRINGS = [
    "",
    " ",
    'say "hi"',
    "it's `x`",
    "\\",
    'a\\"b\\n',
    "one\ntwo\r\n\t",
    "# no comment",
    "größe 行列 😀",
    "\0\x1b[31m\u2028\u202e\ud800",
    "[bold]x[/bold] <b>&amp;</b> {} %s",
    '") (panic "x',
    "a / b ? $c => d if e",
]
r, s = q.variables("r s", "rational")
i = q.variables("i")


def rational(text):
    return q.parse(text, LANGUAGE, sort="rational")


@pytest.mark.parametrize(
    ("text", "value", "printed"),
    [
        ("3", 3, "3"),
        ("1/2", Fraction(1, 2), "1/2"),
        ("6 / 4", Fraction(3, 2), "3/2"),
        ("4/2", 2, "2"),
        ("-1/3", Fraction(-1, 3), "-1/3"),
        ("1/-3", Fraction(-1, 3), "-1/3"),
        ("0/5", 0, "0"),
        ("0x10/3", Fraction(16, 3), "16/3"),
    ],
)
def test_a_literal_is_in_lowest_terms(text, value, printed):
    expr = rational(text)
    assert (expr.op, expr.value, type(expr.value), str(expr)) == (ops.FRACTION, value, Fraction, printed)


@pytest.mark.parametrize("digits", [20, 400, 5000])
def test_a_rational_is_exact_at_any_size(digits):
    power, value = "1" + "0" * digits, Fraction(1, 10**digits)
    assert rational(f"1/{power}").value == value
    assert str(rational(f"1/{power}")) == f"1/{power}"
    assert evaluate(rational(f"(1 + 1/{power}) - 1"), {}) == value
    assert q.simplify(f"num((1 + 1/{power}) - 1)", rules=LANGUAGE).args[0].value == value


def test_a_rational_past_the_limit_is_refused():
    tiny = Fraction(1, limits.MAX_LITERAL)
    with pytest.raises(LimitError):
        evaluate(r * r, {"r": tiny})
    with pytest.raises(LimitError):
        r + tiny / 10


def test_an_integer_is_converted_where_a_rational_is_due():
    term = q.parse("power(num(n / 2 + size(t) // 2), n)", LANGUAGE)
    assert term.args[1].sort == "int"
    assert evaluate(term.args[0].args[0], {"n": 3, "t": None, "size": lambda _: 5}) == Fraction(7, 2)


def test_a_quotient_of_integers_is_still_refused():
    with pytest.raises(ParseError, match=r"(?s)`/` is ambiguous.*only where a rational is due"):
        q.parse("power(t, n / 2)", LANGUAGE)
    with pytest.raises(SortError, match="`/` is ambiguous"):
        i / 2


@pytest.mark.parametrize("text", ['size(t) == "a"', '"a" + 1', "sym(1)", "size(3 < n)", "size(t) + t", "not size(t)"])
def test_rationals_in_a_language_do_not_change_its_other_errors(text):
    def error(declarations):
        with pytest.raises(ParseError) as caught:
            q.parse(text, parse_rules(declarations))
        return str(caught.value)

    assert error(DECLARATIONS) == error("\n".join(line for line in DECLARATIONS.split("\n") if "rational" not in line))


def random_pair(rng, depth, point):
    """Return an expression and its value, each made by the same Python operator."""
    if not depth or rng.random() < 0.2:
        value = Fraction(rng.randint(-4, 4), rng.randint(1, 3))
        return rng.choice([(r, point["r"]), (s, point["s"]), *[(rational(str(value)), value)] * 3])
    (a, x), (b, y) = random_pair(rng, depth - 1, point), random_pair(rng, depth - 1, point)
    pairs = [(a + b, x + y), (a - b, x - y), (a * b, x * y), (-a, -x), (abs(a), abs(x)), (q.min(a, b), min(x, y))]
    return rng.choice([*pairs, *[(a / b, x / y if y else Fraction(0))] * 3])


def test_random_arithmetic_prints_parses_pickles_and_evaluates():
    rng, point = random.Random(1), {"r": Fraction(2, 7), "s": Fraction(-5)}
    for _ in range(300):
        expr, value = random_pair(rng, 3, point)
        assert rational(str(expr)) is expr
        assert pickle.loads(pickle.dumps(expr)) is expr
        assert evaluate(expr, point, total=True) == value


@pytest.mark.parametrize(
    ("built", "text"),
    [
        (r + 1, "r + 1"),
        (Fraction(1, 2) * r, "1/2 * r"),
        (r * Fraction(1, 2), "r * (1/2)"),
        (1 / r - r / s, "1 / r - r / s"),
        (q.max(r, 0, "s"), "max(r, 0, s)"),
        (q.abs(Fraction(-1, 2)), "abs(-1/2)"),
        (q.select(r < Fraction(1, 3), 1, r), "select(r < 1/3, 1, r)"),
        (q.select(q.eq(r, "1/3"), r, "s"), "select(r == 1/3, r, s)"),
        (q.call(OP["half"], 3), "half(3)"),
        (q.call(OP["half"], Fraction(3, 4)), "half(3/4)"),
        (q.call(OP["half"], "3/4"), "half(3/4)"),
    ],
    ids=str,
)
def test_python_builds_what_the_text_says(built, text):
    assert built is rational(text)


def test_python_converts_an_integer_and_refuses_the_rest():
    assert evaluate(i * Fraction(1, 2) + r / i, {"i": 3, "r": 1}) == Fraction(11, 6)
    for build in (lambda: r + 0.5, lambda: r // 2, lambda: r & 1, lambda: q.call(OP["power"], "t", Fraction(1, 2))):
        with pytest.raises(SortError):
            build()


def test_evaluation_is_exact_and_partial():
    assert repr(evaluate(r + s, {"r": 1, "s": 3})) == "Fraction(4, 1)"
    assert evaluate(rational("half(1/3)"), {}) == Fraction(1, 6)
    assert evaluate(rational("select(r == 0, 7, 1 / r)"), {"r": 0}) == 7
    with pytest.raises(UndefinedError, match="division by zero in 1 / r"):
        evaluate(1 / r, {"r": 0})


@pytest.mark.parametrize("value", [0.1, "1/2", True, None])
def test_evaluation_takes_only_exact_numbers(value):
    with pytest.raises(EvaluationError, match=f"r is rational, but its value is of type {type(value).__name__}"):
        evaluate(r / 2, {"r": value})


@pytest.mark.parametrize("text", STRINGS, ids=ascii)
def test_a_string_keeps_its_characters(text):
    term = q.call(OP["sym"], q.string(text))
    assert str(term).isprintable()
    assert q.parse(str(term), LANGUAGE) is term
    assert pickle.loads(pickle.dumps(term)) is term
    assert evaluate(term.args[0], {}) == text


def test_a_string_stays_text_in_rules_and_in_the_engine():
    quoted = [str(q.string(text)) for text in STRINGS]
    lines = [f"rule r{n}: size(sym($s)) => {n} if $s == {text}  # a comment" for n, text in enumerate(quoted)]
    rules = parse_rules(DECLARATIONS + "\n".join(lines))
    result = q.simplify(f"({', '.join(f'size(sym({text})), sym({text})' for text in quoted)})", rules=rules)
    assert [size.value for size in result.args[::2]] == list(range(len(STRINGS)))
    assert [term.args[0].value for term in result.args[1::2]] == STRINGS


def test_a_python_str_is_an_expression_unless_it_is_made_a_string():
    assert q.call(OP["sym"], "a").args[0] is q.variables("a", "string")
    assert q.call(OP["sym"], '"a"').args[0] is q.string("a")
    with pytest.raises(SortError, match="expected a str, got int"):
        q.string(1)


def test_literals_of_different_sorts_differ():
    literals = [q.parse("1"), q.parse("True"), rational("1"), q.string("1"), q.variables(["1"], "string")[0]]
    assert len(set(map(q.deep_hash, literals))) == len(set(literals)) == 5
    assert not q.structural_equal(rational("1/2"), rational("1/3"))
    assert not q.structural_equal(q.string("a"), q.string("b"))


def test_a_claim_on_literals_alone_is_decided():
    claims = ['"a" == "b"', '"a" != "b"', q.eq(Fraction(1, 2), Fraction(1, 3)), q.eq(Fraction(4, 2), 2)]
    assert [q.prove(claim, rules=LANGUAGE) for claim in claims] == [False, True, False, True]


def test_a_pickled_rule_set_gives_the_same_results():
    rules = parse_rules(
        DECLARATIONS
        + """
op letters(string) -> int external
property weight(Term) -> rational merge min
op weigh(t: Term) -> Term cost weight(t) * 10
fact weight(sym($s)) = letters($s) / 4
replacing rule weigh: weigh(t) => num(weight(t)) if t is sym($s) unless $s == "x"
""",
        functions={"letters": lambda text: len(text)},
    )
    copy = pickle.loads(pickle.dumps(rules))
    assert copy.operators == rules.operators
    assert str(q.simplify('(weigh(sym("abc")), weigh(sym("x")))', rules=copy)) == '(num(3/4), weigh(sym("x")))'


UNWRITABLE = [rational("1/2"), r + s, r < 1, i / r, q.string("a")]


@pytest.mark.parametrize("notation", ["c", "mlir", "sympy", "tvm"])
def test_other_notations_refuse_them(notation):
    for expr in [*UNWRITABLE, q.parse("size(num(size(t)))", LANGUAGE)]:
        with pytest.raises(UsageError, match=r"cannot write `.*only the default notation has (rationals|strings)"):
            q.to_text(expr, notation)


@pytest.mark.parametrize("peer", ["sympy", "tvm"])
def test_adapters_refuse_them(peer):
    pytest.importorskip(peer)
    converter = pytest.importorskip(f"quotient.adapters.{peer}").Converter()
    for expr in UNWRITABLE:
        with pytest.raises(q.QuotientError, match=r"cannot convert `.*: rationals and strings have no counterpart"):
            converter.from_quotient(expr)
