"""The benchmark runs, and its figures of quality are right. Its times are not checked."""

import json
import subprocess
import sys
from itertools import islice, product
from pathlib import Path
from xml.etree import ElementTree

import pytest

import compare
import efforts
import publishing
import quotient as q
import race
import saturation
import scaling
import scoreboard
import workloads
from quotient.ir.evaluate import evaluate
from z3_peer import Z3

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads /proc")

ROOT = Path(__file__).parent.parent
CORPORA = {
    "simplify": [
        {"expr": "(i * 4 + j) // 4", "assume": ["0 <= j < 4"], "reference": "i"},
        {"expr": "x % 4 + y", "assume": ["x % 4 == 0"], "reference": "y + 0"},
    ],
    "prove": [
        {"expr": "i < n", "assume": ["0 <= i < n"], "truth": "true"},
        {"expr": "x % 4 > 3", "assume": [], "truth": "false"},
        {"expr": "x < y", "assume": [], "truth": "contingent"},
    ],
}
DIVISIONS = ("floordiv", "floormod", "truncdiv", "truncmod", "eucdiv", "eucmod", "ceildiv")


@pytest.fixture(autouse=True)
def no_full_collections(monkeypatch):
    """A race collects garbage only to steady its times, and in this large process that is most of its work."""
    monkeypatch.setattr("gc.collect", lambda: 0)


@pytest.fixture
def corpora(tmp_path):
    for stem, rows in CORPORA.items():
        (tmp_path / stem).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return [str(tmp_path / stem) for stem in CORPORA]


def run(capsys, *arguments):
    assert compare.main([*arguments, "--scale", "0.002", "--z3-cap", "30", "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def problem(expr, *facts):
    return q.parse(expr), tuple(map(q.parse, facts))


@pytest.mark.parametrize("name", ["fast", "batched", "single", "tvm"])
def test_corpora(name, corpora, capsys):
    if name == "tvm":
        pytest.importorskip("tvm")
    simplified, proved = run(capsys, *corpora, "--part", "peers", "--only", name)["figures"]
    assert (simplified["cost_ratio"], simplified["failed"]) == (0.5, 0)
    assert (proved["proved"], proved["refuted"], proved["decided"], proved["wrong"]) == (1, 1, 1, 0)


def test_its_own_workload(capsys):
    simplified, proved = run(capsys, "--part", "peers", "--only", "fast", "--count", "10")["figures"]
    assert simplified["cost_ratio"] < 1
    assert (proved["queries"], proved["failed"]) == (10, 0)


def test_z3_only_proves(corpora, capsys):
    (proved,) = run(capsys, *corpora, "--part", "peers", "--only", "z3")["figures"]
    assert (proved["proved"], proved["refuted"], proved["wrong"]) == (1, 1, 0)


@pytest.mark.parametrize("name", DIVISIONS)
def test_z3_divides_as_we_do(name):
    peer = Z3(30)
    for a, b in product((7, -7, 6), (3, -3)):
        value = evaluate(q.parse(f"{name}({a}, {b})"), {})
        claim = problem(f"{name}(a, b) == {value} and {name}({a}, {b}) == {value}", f"a == {a}", f"b == {b}")
        assert peer.prove([peer.convert(claim)]) == [True]


def test_z3_takes_only_an_evaluated_divisor_to_be_non_zero():
    peer = Z3(30)
    claims = ["0 // n == 0", "n != 0 and 0 // n == 0", "not (n == 0 or 0 // n == 1)", "select(n == 0, 1, 0 // n) == 0"]
    assert peer.prove([peer.convert(problem(claim)) for claim in claims]) == [True, None, None, None]


@pytest.fixture
def sympy_peer():
    pytest.importorskip("sympy")
    from sympy_peer import Sympy

    return Sympy(60)


@pytest.mark.parametrize("name", DIVISIONS)
def test_sympy_divides_as_we_do(name, sympy_peer):
    problems = [problem(f"{name}({a}, {b})") for a, b in product((7, -7, 6), (3, -3))]
    results = sympy_peer.simplify([sympy_peer.convert(each) for each in problems])
    assert results == [evaluate(expr, {}) for expr, _ in problems]


@pytest.mark.parametrize(
    "text", ["(x + 2) // 4", "x - y * 3 - 1", "-x", "x * x", "x % n", "min(x, y, z)", "select(x < y, z, 2)", "x // n"]
)
def test_sympy_is_charged_nothing_for_its_notation(text, sympy_peer):
    (result,) = sympy_peer.simplify([sympy_peer.convert(problem(text))])
    assert sympy_peer.cost(result) == q.parse(text).cost


def test_sympy_is_told_signs(sympy_peer):
    told = [problem("max(x, 0) - x", "0 <= x < n"), problem("min(x, 0)", "x > 0"), problem("min(x, 0)", "x >= -1")]
    assert list(map(str, sympy_peer.simplify([sympy_peer.convert(each) for each in told]))) == ["0", "0", "Min(0, x)"]


def test_sympy_is_stopped_at_its_cap(sympy_peer, monkeypatch):
    def forever(_):
        while True:
            pass

    monkeypatch.setattr("sympy.simplify", forever)
    (result,) = type(sympy_peer)(0.01).simplify([sympy_peer.convert(problem("x"))])
    assert isinstance(result, TimeoutError)


class Recorder:
    """Says that every claim is true, and notes each call."""

    def __init__(self, name, calls):
        self.name, self.calls = name, calls

    def convert(self, problem):
        return problem

    def prove(self, problems):
        self.calls.append((self.name, problems))
        return [True] * len(problems)


def test_contestants_take_turns_and_no_query_is_seen_twice(monkeypatch):
    monkeypatch.setattr(race, "BLOCK", 2)
    calls = []
    entrants = {name: race.Entrant(Recorder(name, calls), name == "batched", warm_ups=0) for name in ("batched", "z3")}
    workload = workloads.Workload("same", True, [problem("x < y")] * 4, [], ["true", "false", "contingent", "true"])
    tallies = race.race(entrants, workload, 0)
    turns = [(name, len(problems)) for name, problems in calls if problems]
    assert turns == [("batched", 2), *[("z3", 1)] * 4, ("batched", 2)]
    assert len({seen for _, problems in calls for seen in problems}) == 8
    verdicts = list(scoreboard.race_rows(tallies))[1]
    assert verdicts.ours == "100.0% proved, 0.0% refuted, 2 wrong"


def test_a_row_compares_the_same_queries_and_charges_a_failure_its_input():
    workload = workloads.Workload("w", False, [problem("x + 0")] * 3, [1, 1, 1], [])
    ours = race.Tally(workload, {0: 1, 1: 1, 2: 3}, {0: 0.001, 1: 0.003, 2: 9.0})
    sample = race.Tally(workload, {0: 1, 1: TimeoutError()}, {0: 0.1, 1: 0.3})
    median, cost = (row.cells()[1:] for row in scoreboard.race_rows({"single": ours, "sympy": sample}))
    assert median == ("w (2)", "2.00 ms", "SymPy 200 ms", "0.0100")
    assert cost[1:4] == ("1.000", "SymPy 2.000, 1 failed", "0.500")


def test_long_runs_never_repeat_a_query():
    assert len({expr for expr, _ in islice(workloads.endless_queries(0), 2500)}) == 2500


def test_the_other_parts(capsys, monkeypatch):
    monkeypatch.setattr(scaling, "GROWTH", {"assumptions": scaling.GROWTH["assumptions"]})
    # Each process takes seconds to start. The long run has one, and growth is measured in the same way.
    monkeypatch.setattr(scaling, "growth", lambda way, size, _: [scaling._grow(way, n, 1) for n in (size, size * 10)])
    table = run(capsys, "--only", "fast", *(f"--part={part}" for part in compare.PARTS[1:]))["table"]
    sizes = ["100 assumptions"] * 3 + ["40 queries"] + ["3 to 30"] * 2 + ["200 queries"] * 2
    assert [row["workload"] for row in table] == sizes
    assert all(float(row["ratio"]) > 0 for row in table[3:-1])
    assert float(table[-1]["Quotient"].removesuffix(" MB")) > 0


@pytest.mark.parametrize("way", scaling.GROWTH)
def test_each_input_grows_with_its_size(way):
    small, large = (scaling.GROWTH[way][0](size, "v") for size in (4, 40))
    assert len(repr((large.args, large.keywords))) > 5 * len(repr((small.args, small.keywords)))
    assert small() is not None


def test_tvms_standing_analyzer(capsys):
    pytest.importorskip("tvm")
    table = run(capsys, "--part", "analyzer", "--only", "tvm")["table"]
    assert [row["against"].split()[0] for row in table] == ["TVM"] * 3


def test_a_process_that_is_stopped_says_so_and_has_no_ratio():
    (row,) = scoreboard.endurance_rows(10**9, 0, cap=0.01)
    assert (row.ours, row.ratio) == ("stopped after 0.01 s", None)


def test_writing_replaces_only_the_results(corpora, tmp_path, capsys):
    pytest.importorskip("matplotlib")
    (tmp_path / publishing.PAGE).write_text(
        "above\n<!-- results: written by benchmarks/compare.py -->\nstale\n<!-- end of results -->\nbelow\n"
    )
    run(capsys, *corpora, "--part", "peers", "--only", "fast", "--write", str(tmp_path))
    page = (tmp_path / publishing.PAGE).read_text(encoding="utf-8")
    assert publishing.around_results(tmp_path) == ("above\n", "\nbelow\n")
    assert "| fast effort, one at a time: cost ratio | simplify (2) | 0.500 |" in page
    assert f"quotient-egraph {q.__version__}" in page
    assert "stale" not in page and str(tmp_path) not in page
    assert ElementTree.parse(tmp_path / publishing.PLOT).getroot().tag.endswith("svg")


def test_the_page_has_a_place_for_results():
    assert publishing.around_results(ROOT / "docs")[0].endswith("## Results\n\n")


def test_the_page_has_the_columns_that_the_script_writes():
    assert f"\n{publishing.markdown([])}\n" in (ROOT / "docs" / publishing.PAGE).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.jsonl"], "cannot read missing.jsonl"),
        (["list.jsonl"], "cannot read list.jsonl"),
        (["--scale", "0"], "must be more than 0"),
        (["--plot", "plot.txt"], "takes a .svg or .png"),
        (["--write", "."], "it needs a line"),
    ],
)
def test_bad_input_is_refused_before_measuring(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("list.jsonl").write_text("[1]\n")
    Path(publishing.PAGE).write_text("no markers")
    with pytest.raises(SystemExit, match="2"):
        compare.main(arguments)
    assert message in capsys.readouterr().err


def test_the_dask_example():
    pytest.importorskip("distributed")
    done = subprocess.run([sys.executable, ROOT / "examples/dask_cluster.py"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "1000 results: i + j\n"), done.stderr


def test_the_saturation_race_does_the_same_work_on_both_sides():
    ours, theirs = (side(saturation.CASES["sum-8"]) for side in (saturation.quotient, saturation.egglog))
    assert (ours.nodes, ours.cost) == (theirs.nodes, theirs.cost) == (6058, 15)


def test_the_table_of_efforts(corpora, capsys):
    efforts.main([corpora[0], "--warm-ups", "1"])
    heading, _, row = capsys.readouterr().out.splitlines()
    assert heading == "| corpus | `fast` | `full` | `max` |"
    assert [cell.split()[0] for cell in row.split("|")[1:-1]] == ["`simplify`", "0.500", "0.500", "0.500"]


def test_the_kernel_benchmark_reports_a_ratio():
    for package in ("torch", "tvm"):
        pytest.importorskip(package)
    command = [sys.executable, str(ROOT / "benchmarks" / "kernels.py"), "--only", "roll, not fused"]
    heading, _, mean, row = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert "speed-up" in heading
    assert row.startswith("| · roll, not fused |")
    assert row.split("|")[4] == mean.split("|")[4]
