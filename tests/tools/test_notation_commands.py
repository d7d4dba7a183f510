"""`--notation` and `notation=` on each command and entry point."""

import json
from pathlib import Path

import pytest

import quotient as q
from quotient.ir.errors import ParseError, UsageError
from quotient.ir.notations.foreign import NotationWarning

MAP = "affine_map<(d0, d1)[s0] -> ((d0 floordiv 8) * 8 + d0 mod 8, (d1 * 4 + s0) mod 4)>"
SIMPLE_MAP = "affine_map<(d0, d1)[s0] -> (d0, s0 mod 4)>"
THREADS = "threadIdx.x >= 0 && threadIdx.x < 128 && blockIdx.x >= 0"


@pytest.mark.parametrize(
    ("notation", "text", "facts", "result"),
    [
        ("c", "(blockIdx.x * 128 + threadIdx.x) / 128", [THREADS], "blockIdx.x"),
        ("c", "!a == 1", [], "a == 0"),
        ("c", "(i * 8 + j * 8) / 16", ["i >= 0", "j >= 0"], "(i + j) / 2"),
        ("c", "(int64_t)x * y * 1", [], "(int64_t)x * y"),
        ("c", "x * 4L + x * 4L", [], "x * 8L"),
        ("c", "(long)x + 0", [], "x"),
        ("c", "x / 32u * 32u + x % 32u", ["x >= 0"], "x"),
        ("c", "((int)threadIdx.x - 5) * 1", [], "(int)(threadIdx.x - 5)"),
        ("c", "std::min(a + 0, b)", [], "std::min(a, b)"),
        ("c", "x", ["x"], "x"),
        ("c", "z[k + 0] > 0 && a[i] > 0", [], "z[k] > 0 && a[i] > 0"),  # the first load guards the second
        ("c", "a & 6 == 6", [], "a & 1"),
        ("c", "(x + 8) % 4 == 0", [], "x % 4 == 0"),
        ("c", "(i * 64 + j) >> 5", [], "i * 2 + (j >> 5)"),
        ("mlir", MAP, [], SIMPLE_MAP),
        ("mlir", "#m = affine_map<(d0, d1)[s0] -> (d1 + 0)>", [], "#m = affine_map<(d0, d1)[s0] -> (d1)>"),
        ("mlir", "affine_set<(d0) : (d0 - 10 >= 0, d0 - 5 >= 0)>", [], "affine_set<(d0) : (d0 - 10 >= 0)>"),
        ("mlir", "affine_set<(d0) : (d0 >= 0, -d0 - 1 >= 0)>", [], "affine_set<(d0) : (1 == 0)>"),
        ("mlir", "affine_set<(d0, d1) : (d0 >= 0, d1 >= 0)>", [], "affine_set<(d0, d1) : (d0 >= 0, d1 >= 0)>"),
        ("mlir", "affine_map<(d0, d1) -> (d0 + d1)>", ["n == d0 + d1"], "affine_map<(d0, d1) -> (d0 + d1)>"),
        ("mlir", "(d0 * 4 + d1) floordiv 4", ["0 <= d1 < 4"], "d0"),
        ("sympy", "Eq(floor(floor(w/3 - 1/3)/3) + 1, floor((w + 8)/9))", [], "True"),
        ("sympy", "Mod(3*s0, 2)", ["Eq(Mod(s0, 2), 0)"], "0"),
        ("sympy", "ModularIndexing(x0 + 64*x1, 4, 16)", [], "Mod((x0//4), 16)"),
        ("tvm", "(i * T.int64(32) + j) // T.int64(16)", [], "i * T.int64(2) + j // T.int64(16)"),
        ("tvm", 'T.Cast("int64", x) * T.Cast("int64", y) + T.int64(0)', [], 'T.Cast("int64", x) * y'),
        ("tvm", "(a - 1) // n + 1", ["n > 0"], "(a - 1) // n + 1"),
    ],
)
def test_simplify(cli, notation, text, facts, result):
    flags = [word for fact in facts for word in ("-a", fact)]
    assert cli("simplify", "--notation", notation, text, *flags) == (0, result + "\n", "")
    assert q.to_text(q.simplify(text, assume=facts, notation=notation), notation, like=text) == result


@pytest.mark.parametrize("effort", ["fast", "full", "max"])
def test_a_map_stays_affine_where_a_symbol_equals_a_dimension(effort):
    text = "affine_map<(d0, d1)[s0] -> (d0 * s0 + 0, d0 floordiv s0)>"
    for fact in ("d1 == s0", "s0 == d1"):
        written = q.to_text(q.simplify(text, assume=fact, notation="mlir", effort=effort), "mlir")
        q.parse(written, notation="mlir")


def test_a_division_stays_behind_its_test_where_and_is_eager(cli):
    for notation, text in [
        ("sympy", "Where(Ne(n, 0), Where((x//n) > 0, a, b), b)"),
        ("tvm", "T.if_then_else(n != 0, T.if_then_else(x // n > 0, a, b), b)"),
    ]:
        assert cli("simplify", "--notation", notation, text).out == text + "\n"


def test_a_fact_with_unsigned_arithmetic_cannot_vouch_for_itself():
    with pytest.raises(ParseError, match="may be negative"):
        q.simplify("x", assume="x > 1u", notation="c")


def test_prove(cli):
    assert cli("prove", "--notation", "c", "x % 4 < 4 && x * 2L + 1").out == "true\n"
    assert cli("prove", "--notation", "sympy", "Eq(Mod(3*s0, 2), 0)", "-a", "Eq(Mod(s0, 2), 0)").out == "true\n"
    assert q.prove("d0 >= 3", assume="affine_set<(d0) : (d0 - 4 >= 0)>", notation="mlir") is True


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_a_batch_keeps_each_lines_header(cli, jobs):
    line = json.dumps({"expr": "d0 mod 4", "assume": ["0 <= d0 < 4"]})
    Path("maps").write_text(f"# a comment\n// another one\n#map = {MAP}\n{line}\nd0 / 2\n")
    done = cli("simplify", "--notation", "mlir", "--batch", "maps", "--jobs", jobs)
    assert done.out.splitlines() == [f"#map = {SIMPLE_MAP}", "d0", "<error>"]
    assert done.err.startswith("error: line 5: <expression>:1:4: MLIR has no `/`")


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_a_batch_warns_once_and_keeps_its_results(cli, jobs):
    Path("lines").write_text("Mod(a, 2) + 0\nMod(b, 2)\n")
    done = cli("simplify", "--batch", "lines", "--jobs", jobs)
    assert (done.status, done.out) == (0, "Mod(a, 2)\nMod(b, 2)\n")
    (line,) = done.err.splitlines()
    assert line.startswith("warning: `Mod`") and "--notation sympy" in line


def test_the_default_notation_warns_at_each_entry_point():
    for use in (q.simplify, q.trace, q.Analyzer().simplify, q.EGraph().add, lambda text: q.simplify_many([text])):
        with pytest.warns(NotationWarning, match="--notation sympy"):
            use("Mod(a, 2)")
    with pytest.warns(NotationWarning, match="--notation c"):
        assert q.prove("x != 1", assume="!x == 1") is True


def test_each_command_gives_its_result_in_the_notation(cli, monkeypatch):
    words = ("--notation", "mlir", MAP)
    for command in (("trace",), ("why-not", "mod-drop-multiple"), ("graph", "-o", "graph.dot")):
        assert json.loads(cli(*command, *words, "--json").out)["result"] == SIMPLE_MAP
    for command in (("trace",), ("why-not", "mod-drop-multiple"), ("explain",)):
        assert SIMPLE_MAP in cli(*command, *words).out
    assert "s0 mod 4" in Path("graph.dot").read_text()
    Path("commands").write_text("continue\nbest\nclass s0 mod 4\n")
    with open("commands") as commands:
        monkeypatch.setattr("sys.stdin", commands)
        done = cli("debug", *words)
    assert (done.status, done.out.count(SIMPLE_MAP)) == (0, 3)


def test_the_checker_reads_back_an_explanation(cli):
    data = json.loads(
        cli("explain", "--notation", "c", "(i * 8L + j * 8L) / 16", "-a", "i >= 0 && j >= 0", "--json").out
    )
    assert (data["result"], data["written"]) == ("truncdiv(i + j, 2)", "((long)i + j) / 2L")
    assert q.check_explanation(data)
    assert q.check_explanation(data, assume="i > 0 && j > 0", notation="c")
    assert cli("explain", "--notation", "sympy", "Mod(a + 2, 2)", "Mod(a, 2)").status == 0


def test_why_not_offers_a_fact_in_the_notation(cli):
    done = cli("why-not", "truncdiv-exact", "--notation", "sympy", "TruncToInt(a/b)", "--json")
    assert json.loads(done.out)["remedy"]["keywords"] == {"assume": ["Eq(Mod(a, b), 0)"]}


def test_let_needs_the_default_notation(cli):
    assert "--let needs the default notation" in cli("simplify", "--notation", "c", "--let", "a").err


def test_shapes_read_their_facts_in_the_notation(cli):
    assert cli("shapes", "[n]", "[4]", "--notation", "sympy", "-a", "Eq(n, 4)").out == "compatible\n"


def test_an_analyzer():
    analyzer = q.Analyzer(notation="c", assume=THREADS)
    analyzer.bind("i", 0, "0x10")
    assert q.to_text(analyzer.simplify("(blockIdx.x * 128 + threadIdx.x) / 128"), "c") == "blockIdx.x"
    assert q.to_text(analyzer.simplify("(long)x * y + i / 16u"), "c") == "(long)x * y"
    assert (analyzer.bounds("i * 2L"), analyzer.prove("i + 1")) == ((0, 30), True)
    with analyzer.assuming("a[i] >= 0 && a[i] < 4"):
        assert analyzer.bounds("a[i]") == (0, 3)


def test_an_egraph():
    graph = q.EGraph(notation="mlir")
    added = graph.add(MAP)
    graph.run()
    assert graph.equal("(d1 * 4 + s0) mod 4", "s0 mod 4")
    assert q.to_text(graph.extract(added), "mlir") == SIMPLE_MAP
    with pytest.raises(UsageError, match="width=64"):
        q.EGraph(notation="c").extract("(long)x * y")
    assert q.to_text(q.EGraph(notation="c", width=64).extract("(long)x * y"), "c") == "(long)x * y"


def test_a_result_can_be_simplified_again_with_its_frame():
    once = q.simplify("(long)x * y * 1", notation="c")
    assert q.to_text(q.simplify(once + once, notation="c"), "c") == "(long)x * y * 2L"
    assert q.to_text(q.simplify(q.parse(MAP, notation="mlir"), notation="mlir"), "mlir") == SIMPLE_MAP
