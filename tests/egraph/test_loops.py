"""Splitting loops: the same iterations in the same order, with fewer divisions."""

import itertools
import random

import pytest

import quotient as q
from quotient.ir.errors import ContradictionError, ParseError, SortError, UsageError
from quotient.ir.evaluate import evaluate
from quotient.loops import splitting


def texts(nest):
    return {str(name): str(extent) for name, extent in nest.loops.items()}, list(map(str, nest.indices))


def visits(loops, indices, sizes):
    """The values of the indices at each iteration, in order."""
    names = list(map(str, loops))
    ranges = [range(evaluate(q.parse(str(extent)), sizes)) for extent in loops.values()]
    indices = [q.parse(str(index)) for index in indices]
    points = ({**sizes, **dict(zip(names, point, strict=True))} for point in itertools.product(*ranges))
    return [[evaluate(index, point) for index in indices] for point in points]


def check(loops, indices, sizes, **keywords):
    nest = q.split_loops(loops, indices, **keywords)
    for point in sizes:
        assert visits(nest.loops, nest.indices, point) == visits(loops, indices, point), point
        assert visits(nest.loops, nest.definitions.values(), point) == visits(loops, list(loops), point), point
    return nest


def test_a_loop_is_split_by_the_divisor_of_its_index():
    nest = check({"i": "n * 4"}, ["i // 4 * 5 + i % 4"], [{"n": n} for n in (-1, 0, 3)])
    assert texts(nest) == ({"i_0": "n", "i_1": "4"}, ["i_0 * 5 + i_1"])
    assert str(nest) == "for i_0 < n:\n  for i_1 < 4:\n    i_0 * 5 + i_1"


def test_symbolic_digits_are_all_split():
    index = "i % w * h * c + i // w % h * c + i // (h * w)"
    nest = check({"i": "c * h * w"}, [index], [{"c": 2, "h": 3, "w": 4}], assume=["c > 0", "h > 0", "w > 0"])
    assert list(map(str, nest.loops.values())) == ["c", "h", "w"]
    assert nest.divisions == 0


def test_a_known_multiple_is_split_and_comes_back_in_the_given_sizes():
    nest = check({"i": "n"}, ["i // 4 * n + i % 4"], [{"n": 0}, {"n": 12}], assume="n % 4 == 0")
    assert texts(nest) == ({"i_0": "n // 4", "i_1": "4"}, ["i_0 * n + i_1"])


def test_a_shifted_window_partition_keeps_only_its_wrapping():
    loops = {"i": "(h // 7) * (h // (h // 7)) * (w // 7) * (w // (w // 7)) // 49", "j": 49}
    index = "(i // (w // 7) * 7 + j // 7 + 3) % h * w + (i % (w // 7) * 7 + j % 7 + 3) % w"
    nest = check(loops, [index], [{"h": 14, "w": 21}], assume=["h % 7 == 0", "w % 7 == 0", "h > 0", "w > 0"], width=64)
    assert list(map(str, nest.loops.values())) == ["h // 7", "w // 7", "7", "7"]
    assert sorted(str(node.args[1]) for node in nest.varying_divisions()) == ["h", "w"]


def test_a_transposition_is_not_hidden_as_one_remainder():
    assert q.simplify("i // 4 + i % 4 * 7", assume="0 <= i < 24") == q.parse("i * 7 % 27")
    assert check({"i": 24}, ["i // 4 + i % 4 * 7"], [{}]).divisions == 0


@pytest.mark.parametrize(
    ("extent", "index", "facts"),
    [
        ("n", "i // 4", []),  # no multiple
        ("n * 4 + 1", "i // 4", []),
        ("n * m", "i // m", []),  # both may be negative
        ("n * 4", "(i + 1) // 4", []),  # nothing is gained
        ("n", "i // m", ["n % m == 0"]),  # m may be negative
        ("0", "i // 4", []),
    ],
)
def test_a_loop_stays_whole(extent, index, facts):
    assert list(map(str, q.split_loops({"i": extent}, [index], assume=facts).loops)) == ["i"]


def test_a_new_extent_never_divides_by_zero_where_the_loop_was_empty():
    sizes = [{"n": 0, "m": 0}, {"n": 3, "m": 0}, {"n": 3, "m": 2}]
    assert check({"i": "n * m"}, ["i // m + i % m * n"], sizes, assume="m >= 0").divisions == 0


def test_an_index_takes_nothing_from_a_loop_that_it_does_not_mention():
    """It may be used after that loop, as the result of an empty sum is."""
    assert str(q.split_loops({"i": 8, "r": "n"}, ["i * max(n, 1)"]).indices[0]) == "max(n, 1) * i"


def test_loops_are_fused_and_split_anew_only_where_allowed():
    loops, indices = {"i": 4, "j": 6}, ["(i * 6 + j) // 4 + (i * 6 + j) % 4 * 9", "i * 6 + j"]
    assert list(map(str, check(loops, indices, [{}], fuse="j").loops.values())) == ["6", "4"]
    assert check(loops, indices, [{}]).divisions > 0
    assert "i" in map(str, check(loops, indices, [{}], fuse="j", keep="i").loops)


def test_a_difference_of_sizes_does_not_make_a_fusion_look_free():
    nest = q.split_loops(
        {"i": "n - m", "j": "k"}, ["(i * 3 * k + j) // n"], assume=["n > m", "m > 0", "k > 0"], fuse="j"
    )
    assert list(map(str, nest.loops)) == ["i", "j"]


def test_the_innermost_piece_is_kept_long_enough():
    nest = check({"i": 144}, ["i // 24 * 50 + i % 2 * 20 + i // 2 % 12"], [{}], shortest={"i": 8})
    assert list(map(str, nest.loops.values())) == ["6", "24"]


def test_new_names_avoid_those_in_use():
    nest = check({"i": 8}, ["i // 4 + i_0"], [{"i_0": 5}])
    assert "i_0" not in map(str, nest.loops)


def test_the_search_stops_at_its_work_limit(monkeypatch):
    monkeypatch.setattr(splitting, "_MAX_WORK", 0)
    assert texts(q.split_loops({"i": 8}, ["i // 4 + 0"])) == ({"i": "8"}, ["i // 4"])


def test_every_step_is_explained_by_a_chain_that_checks():
    nest = q.split_loops({"i": "n"}, ["i // 4 * n + i % 4"], assume="n % 4 == 0")
    assert "split i = i_0 * 4 + i_1: its extent, n_by_4 * 4, is n_by_4 times 4" in nest.explain()
    assert "by mod-drop-multiple" in nest.explain()
    for run in (run for step in nest.steps for run in step.runs):
        q.check_explanation(run.explain())


@pytest.mark.parametrize(
    ("loops", "keywords", "error", "message"),
    [
        ([("i", 4)], {}, UsageError, "must be a dict"),
        ({"i + 1": 4}, {}, SortError, "counts with a variable"),
        ({"i": 4, q.parse("i"): 4}, {}, UsageError, "two loops count with `i`"),
        ({"i": 4, "j": "i"}, {}, UsageError, "extent of `j` must be fixed"),
        ({"i": "?"}, {}, UsageError, "extent of `i` must be fixed"),
        ({"i": 4, "j": None}, {}, SortError, "<extent of loop 2>: expected an expression"),
        ({"i": "4 *"}, {}, ParseError, "<extent of loop 1>:1"),
        ({"i": 4}, {"fuse": True}, UsageError, "`fuse` takes a loop's variable"),
        ({"i": 4}, {"shortest": {"i": 0}}, UsageError, "positive integers"),
        ({"i": 4}, {"keep": "k"}, UsageError, "`keep` has `k`"),
        ({"i": 4}, {"shortest": {"i": "8"}}, UsageError, "`shortest` must be a dict"),
        ({"i": 4}, {"assume": ["n > 0", "n < 0"]}, ContradictionError, "contradict"),
        ({"i": 4}, {"widht": 32}, UsageError, "unknown option `widht`"),
    ],
)
def test_bad_input_is_named(loops, keywords, error, message):
    with pytest.raises(error, match=message):
        q.split_loops(loops, ["i // 2"], **keywords)


@pytest.mark.parametrize("seed", range(40))
def test_random_layouts_visit_the_same_elements(seed):
    rng = random.Random(seed)
    factors = [rng.choice(["a", "b", "(c // 2)", "(a + 1)", "2", "3", "4"]) for _ in range(4)]
    cut = rng.randint(1, 3)
    loops = {"i": " * ".join(factors[:cut]) + rng.choice(["", "", " + 1"]), "j": " * ".join(factors[cut:])}
    flat = f"(i * {loops['j']} + j + {rng.choice([0, 0, 0, 1])})"
    if rng.random() < 0.5:
        rng.shuffle(factors)
    digits = [f"{flat} // ({' * '.join(['1', *factors[k + 1 :]])}) % {factors[k]}" for k in range(4)]
    index = " + ".join(f"{digit} * {rng.choice(['1', '5', 'b', '-7'])}" for digit in digits)
    keywords = {"fuse": rng.choice([(), "j"]), "shortest": rng.choice([{}, {"j": 4}]), "width": rng.choice([None, 32])}
    sizes = [{"a": 1, "b": 1, "c": 2}, {"a": 2, "b": 3, "c": 6}]
    check(loops, [index, flat], sizes, assume=["a > 0", "b > 0", "c > 0", "c % 2 == 0"], **keywords)
