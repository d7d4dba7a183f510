"""Whatever our parsers are given, only our own errors come out. QUOTIENT_FUZZ=N tries N new examples for each."""

import io
import json
import os
from contextlib import redirect_stderr, redirect_stdout

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import quotient as q
from quotient.ir.errors import EngineError
from quotient.rules.loader import parse_rules
from quotient.tools.cli import main

LONGER = int(os.environ.get("QUOTIENT_FUZZ", "0"))
fuzz = settings(
    max_examples=LONGER or 100,
    derandomize=not LONGER,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

PIECES = r"""x y $c f g 0 1 -1 007 1.5 1e9 0x 0b2 1_0 99999999999999999999 ? True None Any ( ) [ ] { } , : = => <=> ->
    + - * / // % ** < <= == != ! && and or not let in lambda if min max abs select truncdiv known mark " ' ` \ \u12 # $
    rule test op sort include eager late by assuming stays cost impure commutative int bool T tensor< vector< > x? xf32
    """.split()  # noqa: SIM905
PIECES += ["\n", "\n ", "\r", "\t", "\0", "\ufeff", "\ud800", "\x85", "é", "²", "٣", "\N{MINUS SIGN}", "≤"]
FORMS = [f"({{}} {op} {{}})" for op in ("+", "-", "*", "//", "%", "+", "*", "//", "<", "==", "and")]
FORMS += ["min({}, {})", "select({} < 0, {}, 1)", "(let x = {} in {})", "(lambda y: {})({})", "({}, {})[1]", "-{}"]
FORMS += ['mark("m", {})', "f({})", "g({}, {})", "(h)({})", "ceildiv({}, {})", "abs({})", "({}, {})", "(lambda x: {})"]
DECLARATIONS = "sort T\nop f(x: int) -> int = x + 1\nop g(int, int) -> int impure\n"

pieces = st.sampled_from(PIECES) | st.characters()
soup = st.builds(str.join, st.sampled_from([" ", ""]), st.lists(pieces, max_size=12))


def terms(*leaves):
    def grown(parts):
        return st.builds(str.format, st.sampled_from(FORMS), parts, parts)

    return st.recursive(st.sampled_from(["x", "y", "x", "0", "2", "-3", *leaves]), grown, max_leaves=8)


@st.composite
def damaged(draw, texts):
    """Mostly whole, so that what lies behind the parser is reached too."""
    text = draw(texts)
    for _ in range(draw(st.sampled_from([0, 0, 0, 1, 2]))):
        place = draw(st.integers(0, len(text)))
        text = text[:place] + draw(pieces) + text[place + draw(st.integers(0, 3)) :]
    return text


expressions = damaged(terms("?", "True", "None", "`a b`")) | soup
patterns = terms("$c")
STATEMENTS = [
    "rule r: (x + y * $c) // {0} => {1}",
    "eager rule r: (x + y) // $c => {0} if {1} < {2}",
    "late rule r: (x + y) // $c => x if known({0}) and {1} == {2}",
    "rule r: {0} <=> {1}",
    "rule r: {0} => 0\ntest {1} => 0 by r",
    "op k(x: int, y: int) -> int commutative cost 3 = {0}\nrule r: x + y => k(x, y)",
]
statements = damaged(st.builds(str.format, st.sampled_from(STATEMENTS), patterns, patterns, patterns)) | soup
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["a", "b", "c", "\ud800"])
values = st.recursive(
    scalars, lambda parts: st.lists(parts) | st.dictionaries(st.text(max_size=2), parts), max_leaves=4
)


def command(*words):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = main(list(map(str, words)))
    assert status in (0, 1, 2)
    assert "internal error" not in out.getvalue() + err.getvalue()
    return status, out.getvalue()


def outcome(function, *args, **keywords):
    """None for a refusal, whose message must be printable."""
    try:
        return function(*args, **keywords)
    except q.QuotientError as error:
        assert str(error)
        assert not isinstance(error, EngineError)
        return None


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "input"


@fuzz
@given(expressions)
def test_expressions(text):
    if (expr := outcome(q.parse, text)) is not None:
        assert str(q.parse(str(expr))) == str(expr)
        result = outcome(q.simplify, expr)
        assert result is None or result.cost <= expr.cost


@fuzz
@given(statements, st.booleans())
def test_rules(text, builtin):
    if (rules := outcome(parse_rules, DECLARATIONS + text)) is not None:
        for expr in ["(a + b * 2) // 2", *(str(rule.lhs).replace("$c", "2") for rule in rules)]:
            outcome(q.simplify, expr, rules=rules, builtin=builtin, max_iterations=2, max_nodes=100)


objects = st.fixed_dictionaries(
    {}, optional={"id": values, "expr": expressions | values, "assume": st.lists(expressions, max_size=2) | values}
)
lines = (damaged(objects.map(json.dumps)) | expressions).map(lambda text: text.encode(errors="surrogatepass"))


@fuzz
@given(st.lists(lines | st.binary(max_size=8), max_size=3))
def test_batches(file, rows):
    file.write_bytes(b"\n".join([b"x - x", *rows, b"y + 0"]))
    _, out = command("simplify", "--batch", file, "--json", "--effort", "fast")
    first, *between, last = map(json.loads, out.splitlines())
    assert (first["result"], last["result"]) == ("0", "y")
    assert all(("result" in row) != ("error" in row) for row in between)


written_shapes = st.lists(terms("?"), max_size=3).map(lambda dims: f"[{', '.join(dims)}]")
types = st.sampled_from(["tensor<4x?xf32>", "tensor<*xi8>", "vector<[4]x2xf16>", "memref<2x3xf32, strided<[3, 1]>>"])
shapes = damaged(written_shapes | types) | soup


@fuzz
@given(st.sampled_from([q.shapes.compatible, q.shapes.broadcast, q.shapes.reshape]), shapes, shapes)
def test_shapes(question, first, second):
    outcome(lambda: str(question(first, second, effort="fast")))


def rarely_wrong(right):
    return st.integers(0, 9).flatmap(lambda chance: values if chance == 9 else right)


names = st.sampled_from("abc")
fields = {"children": st.lists(names, max_size=2), "cost": st.floats(0) | st.integers(0), "subsumed": st.booleans()}
nodes = st.fixed_dictionaries({"eclass": rarely_wrong(names)}, optional={k: rarely_wrong(v) for k, v in fields.items()})
graphs = st.fixed_dictionaries(
    {
        "nodes": rarely_wrong(st.dictionaries(st.sampled_from("abcde"), rarely_wrong(nodes), min_size=1)),
        "root_eclasses": rarely_wrong(st.lists(names, min_size=1, max_size=2)),
    }
)


@fuzz
@given(damaged(graphs.map(json.dumps)), st.sampled_from(["tree", "dag"]))
def test_egraphs(file, text, cost):
    file.write_bytes(text.encode(errors="surrogatepass"))
    status, out = command("extract", file, "--cost", cost, "--json")
    assert json.loads(out)["cost"] >= 0 if status == 0 else out == ""
