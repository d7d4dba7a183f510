"""What a notebook shows of runs, explanations, e-graphs and checks."""

from dataclasses import replace
from html.parser import HTMLParser

import pytest

import quotient as q
from quotient.rules.loader import parse_rules

SUMS = parse_rules(
    "sort S\nop plus(S, S) -> S\nrule swap: plus(a, b) => plus(b, a)\n"
    "rule regroup: plus(a, plus(b, c)) <=> plus(plus(a, b), c)\n",
    "sums.rules",
)
MARKUP = "<script>$x$ &amp;</td>"


class Shown(HTMLParser):
    """An object's title and rows as text. Its markup must be balanced, and have only plain tags."""

    def __init__(self, item):
        super().__init__()
        self.title, self.rows, self.codes, self._open = "", [], [], []
        self.html = item._repr_html_()
        self.feed(self.html)
        assert not self._open

    def handle_starttag(self, tag, attributes):
        assert tag in ("div", "table", "tr", "th", "td", "code", "br") and set(dict(attributes)) <= {"style"}
        if tag == "br":
            return self.handle_data("\n")
        self._open.append(tag)
        if tag == "tr":
            self.rows.append([])
        elif tag in ("th", "td"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        assert self._open.pop() == tag

    def handle_data(self, data):
        self.codes += [data] * ("code" in self._open)
        if self.rows:
            self.rows[-1][-1] += data
        else:
            self.title += data


def test_a_run():
    assert Shown(q.saturate("(i * 4 + j) // 4", assume="0 <= j < 4")).rows == [
        ["input", "(i * 4 + j) // 4"],
        ["assuming", "0 <= j and j < 4"],
        ["result", "i"],
        ["cost", "10 → 1"],
        ["stop", "settled: nothing more was worth trying, though rules may still match"],
    ]


def test_showing_a_run_does_not_replay_it():
    run = q.saturate("plus(a, plus(b, c))", rules=SUMS, builtin=False)
    iterations = run.report.iterations
    assert Shown(run).rows[-1] == ["e-graph", f"15 nodes after {len(iterations)} iterations"]
    assert not any("cost" in vars(iteration) for iteration in iterations)


def test_an_explanation():
    rules = parse_rules("rule drop: x % $c => x if 0 <= x < $c", "my.rules")
    explanation = q.saturate("j % 4 + y", assume="0 <= j < 4", rules=rules, builtin=False).explain()
    shown = Shown(explanation)
    assert shown.title == "Explanation in 1 step"
    assert [row[:2] for row in shown.rows] == [["assuming", "0 <= j and j < 4"], ["", "j % 4 + y"], ["1. =", "j + y"]]
    assert shown.rows[-1][2].splitlines() == ["by drop (my.rules:1)", "j % 4 ⇒ j", "as 0 <= j, j < 4"]
    assert "verdicts" not in vars(explanation)  # which would run the verifier


def test_an_e_graph():
    graph = q.EGraph(rules=SUMS, builtin=False)
    assert (Shown(graph).title, Shown(graph).rows) == ("E-graph of 0 nodes in 0 classes", [])
    graph.add("plus(a, b)")
    graph.run()
    shown = Shown(graph)
    assert shown.title == "E-graph of 4 nodes in 3 classes"
    assert shown.rows == [["2 terms", "plus(a, b) = plus(b, a)"], ["1 term", "a"], ["1 term", "b"]]
    with graph.scope():
        graph.union("plus(a, b)", "c")
        assert Shown(graph).rows[0] == ["3 terms", "c = plus(a, b) = plus(b, a)"]
    assert Shown(graph).html == shown.html


def test_showing_an_e_graph_changes_nothing():
    def story(look):
        graph = q.EGraph(rules=SUMS, builtin=False)
        told = [graph.add("plus(a, plus(b, plus(c, d)))")]
        for _ in range(3):
            look(graph)
            told += [
                graph.nodes,
                graph.run(max_iterations=1).nodes,
                [match.term for match in graph.match("plus(x, y)")],
            ]
        return [*told, str(graph.explain(told[0], "plus(d, plus(c, plus(b, a)))"))]

    assert story(Shown) == story(repr)


def test_a_check():
    rules = parse_rules("rule fine: x - x => 0\nrule wrong: x // 2 * 2 => x\ntest y - y => 0 by fine\n", "my.rules")
    report = q.check(rules, builtin=False)
    shown = Shown(report)
    assert shown.title == f"Check of {report}"
    assert [row[:2] for row in shown.rows] == [["refuted", "wrong (my.rules:2:1)"], ["warning", "wrong (my.rules:2:1)"]]
    assert f"x = {report.rules['wrong'].counterexample.point['x']}" in shown.rows[0][2]


def test_users_text_stays_text():
    class Odd:
        def __repr__(self):
            return MARKUP

    source = "sort T\nop tag(string) -> T\nop keep(T) -> T\nrule drop: keep(t) => t\n"
    source += f'test keep(tag("{MARKUP}")) => tag("b")\n'
    rules = parse_rules(source, MARKUP)
    term = q.tuple_(q.parse(f'keep(tag("{MARKUP}"))', rules=rules), q.parse(f"`{MARKUP}`"), q.box(Odd()))
    run, graph = q.saturate(term, rules=rules, assume=f"`{MARKUP}` > 0"), q.EGraph(rules=rules)
    graph.add(term)
    explanation = run.explain()
    renamed = replace(explanation, steps=tuple(replace(step, rule=MARKUP) for step in explanation))
    for item in (run, renamed, graph):
        assert str(term) in Shown(item).codes
    assert f"{MARKUP} ({MARKUP}:4)" in Shown(renamed).codes
    assert f"{MARKUP}:5:1" in Shown(q.check(rules)).codes


def test_huge_things_stay_short():
    run = q.saturate("x + 0")
    explanation, term = run.explain(), q.parse("n" * 5_000)
    for _ in range(15_000):  # its cost has more digits than Python prints
        term = q.min(term, term)
    run.input, run.result, run.cost = term, term, term.cost
    step = replace(explanation.steps[0], before=term, after=term, paths=((0,),))
    chain = replace(explanation, input=term, steps=(step,) * 100_000, assumptions=(term > 0,) * 1_000)
    assert len(Shown(run).html) < 5_000 and ["cost", "3 → over 10**30"] in Shown(run).rows
    shown = Shown(chain)
    assert len(shown.html) < 100_000 and ["…", "99,960 more"] in shown.rows and shown.rows[-1][0] == "100,000. ="


@pytest.mark.parametrize("names, rows", [("abcdef", 21), ("abcdefgh", 1)])
def test_a_large_e_graph_stays_short(names, rows):
    graph = q.EGraph(rules=SUMS, builtin=False)
    term = graph.add("".join(f"plus({name}, " for name in names[:-1]) + names[-1] + ")" * (len(names) - 1))
    graph.run(max_nodes=3_000)
    shown = Shown(graph)
    assert shown.title.startswith(f"E-graph of {graph.nodes:,} nodes") and len(shown.rows) == rows
    assert shown.rows[0][1].startswith(str(term)) and len(shown.html) < 40_000
