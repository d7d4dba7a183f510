import random

import pytest

import quotient as q
from quotient.debug.snapshots import record
from quotient.ir.evaluate import evaluate
from quotient.ir.expr import postorder
from quotient.rules.loader import parse_rules

RING = parse_rules("rule distribute: (x + y) * z <=> x * z + y * z\nrule add-zero: x + 0 => x", "ring.rules")
TEXTBOOK = {"rules": RING, "builtin": False}


def rows(frame):
    return [(str(before), str(after), reasons) for before, after, reasons, _ in frame.equalities]


def test_a_query_that_settles_shows_the_equalities_of_lowering():
    first, last = record("min(x - x // 4 * 4, y)", {}).frames
    assert (first.title, str(first.extracted), first.equalities) == ("Input", "min(x - x // 4 * 4, y)", ())
    assert first.marked == set(first.nodes) == set(first.classes) == set(range(7))
    assert rows(last) == [
        ("x - x // 4 * 4", "x % 4", ("sub-div-to-mod",)),
        ("min(x - x // 4 * 4, y)", str(last.extracted), ("congruence",)),
    ]


def test_factoring_is_a_stage_of_its_own():
    last = record("a * b + a * c", {"effort": "fast"}).frames[-1]
    assert (last.title, str(last.extracted), last.cost) == ("Finished form", "(b + c) * a", 5)


def test_what_holds_in_a_branch_is_not_merged_outside_it():
    recording = record("select(0 <= x and x < 4, x % 4, y)", {"effort": "fast"})
    assert "%" not in str(recording.run.result)
    classes = {head.label: own for head, own in zip(recording.heads, recording.frames[-1].classes, strict=True)}
    assert classes["%"] != classes["x"]


def test_each_iteration_has_its_own_graph_and_merges():
    recording = record("(a + 0) * 2 + b * 2", {**TEXTBOOK, "max_iterations": 3})
    frames, iterations = recording.frames[1:], recording.run.report.iterations
    assert [frame.title for frame in frames] == ["Iteration 1", "Iteration 2", "Iteration 3"]
    sizes = [(len(frame.nodes), len(set(frame.classes)), frame.cost) for frame in frames]
    assert sizes == [(iteration.nodes, iteration.classes, iteration.cost) for iteration in iterations]
    assert ("a + 0", "a", ("add-zero",)) in rows(frames[0])
    assert ("0 * 2", "0", ("fold",)) in rows(frames[1])


def test_the_iteration_that_adds_nothing_is_shown():
    recording = record("a + 0", TEXTBOOK)
    assert recording.run.stop == "saturated"
    assert [(frame.title, len(frame.equalities)) for frame in recording.frames] == [
        ("Input", 0),
        ("Iteration 1", 1),
        ("Iteration 2", 0),
    ]


def test_fast_effort_without_the_normal_form_shows_its_steps():
    last = record("(a + 0) * b", {**TEXTBOOK, "effort": "fast"}).frames[-1]
    assert (last.title, rows(last)) == ("Rewriting", [("a + 0", "a", ("add-zero",))])


def test_unknown_dimensions_stay_apart():
    recording = record("? - ?", {})
    assert [head.label for head in recording.heads] == ["?", "?", "-"]
    assert recording.frames[-1].classes == (0, 1, 2)


def test_bound_variables_have_the_users_names():
    recording = record("x + (lambda x: x + 0)(y)", {})
    assert {head.label for head in recording.heads if not head.children} == {"x", "y", "0"}


def test_a_deep_input():
    expr, y = q.variables("x y")
    for _ in range(1500):
        expr = abs(expr - y)
    assert len(record(expr, {"effort": "fast"}).frames[0].nodes) == 3002


def random_term(rng, depth):
    if not depth:
        return rng.choice(["x", "y", "0", "1", "4"])
    forms = ["({} + {})", "({} - {})", "({} * {})", "min({}, {})", "({} // 4)", "({} % 4)", "(-{})"]
    return rng.choice(forms).format(random_term(rng, depth - 1), random_term(rng, rng.randrange(depth)))


@pytest.mark.parametrize(
    "keywords", [{}, {"effort": "fast"}, {"cost": "dag"}, {"costs": {"*": 9}}, {**TEXTBOOK, "max_nodes": 60}], ids=str
)
def test_frames_are_true_to_the_run(keywords):
    rng = random.Random(5)
    keywords = {"max_nodes": 80, **keywords}
    for _ in range(25):
        text = random_term(rng, 4)
        recording, run = record(text, keywords), q.saturate(text, **keywords)
        assert (recording.frames[-1].extracted, recording.frames[-1].cost) == (run.result, run.cost), text
        point = {"x": rng.randint(-20, 20), "y": rng.randint(-20, 20)}
        for frame in recording.frames:
            assert frame.classes[recording.root] in {frame.classes[node] for node in frame.marked}, text
            assert len(frame.marked) <= len(list(postorder(frame.extracted))), text
            marked = {frame.classes[node] for node in frame.marked}
            for node in frame.marked:
                if recording.heads[node].label != "neg":  # which may stand for a negative literal
                    assert {frame.classes[child] for child in recording.heads[node].children} <= marked, text
            for before, after, _, owner in frame.equalities:
                sides = [before, after] if owner is None else [before, after, frame.simplest[owner]]
                assert len({evaluate(side, point) for side in sides}) == 1, text


def test_a_further_round_of_lowering_has_its_frame():
    last = record("-1 * z == (z + 1) * 4 // 3", {}).frames[-1]
    assert (last.title, str(last.extracted), len(last.equalities)) == ("Lowered again", "False", 1)
