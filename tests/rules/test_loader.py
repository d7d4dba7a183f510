import pickle

import pytest

from quotient.ir.evaluate import evaluate
from quotient.ir.expr import IMPURE, var
from quotient.ir.parser import parse
from quotient.ir.scope import free_variables
from quotient.rules.loader import parse_rules
from quotient.rules.model import Stage

TEXT = """
# A header, which belongs to no rule.

# Two divisions
# make one.
rule div-div:   # not part of the comment
    x // $a // $b => x // ($a * $b)

    # Nor is this.
    if $b > 0  # nor this
eager rule 2x-größe_: (x + y) * $c <=> x * $c + y * $c
late rule sub-self: x - x => 0 if known(x)

sort Tensor
op transpose(Tensor) -> Tensor cost 5
op add(Tensor, Tensor) -> Tensor commutative
op relu(x: int) -> int cost 2 = max(x, 0)
op rand() -> int impure

test i // 2 // 4 => i // 8 by div-div
"""


def test_rules():
    division, distribution, difference = parse_rules(TEXT, "my.rules")
    x, a, b = var("x"), var("$a"), var("$b")
    assert (division.lhs, division.rhs, division.guard) == (x // a // b, x // (a * b), b > 0)
    assert division.comment == "Two divisions\nmake one."
    assert str(division.span) == "my.rules:6:1"
    assert division.span.text.endswith("if $b > 0")
    assert (division.stage, distribution.stage, difference.stage) == (Stage.PLAIN, Stage.EAGER, Stage.LATE)
    assert (distribution.name, distribution.both_ways, distribution.guard) == ("2x-größe_", True, None)
    assert (str(difference.guard), difference.both_ways, difference.comment) == ("known(x)", False, "")


def test_declarations():
    loaded = parse_rules(TEXT)
    transpose, add, relu, rand = loaded.operators
    assert loaded.sorts == ("Tensor",)
    assert (transpose.params, transpose.result, transpose.cost) == (("Tensor",), "Tensor", 5)
    assert (add.commutative, add.cost, transpose.commutative) == (True, 1, False)
    assert (relu.cost, relu.variables, relu.definition) == (2, (var("x"),), parse("max(x, 0)"))
    assert rand.params == ()
    assert parse("rand() + 1", loaded).flags & IMPURE


def test_a_definition_may_call_a_parameter():
    loaded = parse_rules("op twice(f: function, x: int) -> int = f(f(x))")
    assert evaluate(parse("twice(lambda y: y * 3, 1)", loaded), {}) == 9


@pytest.mark.parametrize(
    ("text", "expected", "assumptions", "by"),
    [
        ("j % n => j", "j", [], None),
        ("j % n => j assuming 0 <= j, min(j, 1) < n by mod-1", "j", ["0 <= j", "min(j, 1) < n"], "mod-1"),
        ("j % n => j by mod-1 assuming j < n", "j", ["j < n"], "mod-1"),
        ("j % n => by  # a comment\n  by mod-1", "by", [], "mod-1"),
        ("j % n stays", None, [], None),
        ("j % n stays assuming n > 0", None, ["n > 0"], None),
        ("j % n assuming n > 0 stays", None, ["n > 0"], None),
    ],
)
def test_tests(text, expected, assumptions, by):
    (test,) = parse_rules(f"test {text}\nrule mod-1: x % 1 => 0").tests
    assert test.expr is parse("j % n")
    assert test.expected is (expected and parse(expected))
    assert (list(map(str, test.assumptions)), test.by) == (assumptions, by)


def test_a_test_is_one_query():
    first, second = parse_rules("test p => q assuming p\ntest ? - f(?) stays").tests
    assert (first.expr, first.expected) == (var("p", "bool"), var("q", "bool"))
    assert str(second.expr) == "? - f(?)"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("select(c, x, x) => x", {"c": "bool", "x": "*"}),
        ("x != y => not x == y", {"x": "*", "y": "*"}),
        ("select(c, x, y) => y if x < y", {"c": "bool", "x": "int", "y": "int"}),
        ("x == $c => $c == x", {"x": "int", "$c": "int"}),
        ("$p and x => x if $p", {"$p": "bool", "x": "bool"}),
        ("(a, b)[0] => a", {"a": "*", "b": "*"}),
        ('mark("m", x) => x', {"x": "*"}),
        ("(f)(x) + 0 => (f)(x)", {"f": "function", "x": "*"}),
        ("x * x => let t = x in t * t", {"x": "int"}),
    ],
)
def test_a_variable_that_nothing_constrains_has_any_sort(text, expected):
    (rule,) = parse_rules(f"rule r: {text}")
    assert {variable.value: variable.sort for variable in free_variables(rule.lhs, rule.rhs)} == expected


def test_a_binder_is_one_variable_on_both_sides():
    (rule,) = parse_rules("rule r: let v = e in v + 0 => let v = 0 in 1")
    assert rule.lhs.args[0] is rule.rhs.args[0] is var("v")
    (rule,) = parse_rules("rule r: (lambda v: v + 1, b)[1] => (lambda v: v, b)[1]")
    assert rule.rhs.args[0].args[0].args[0] is var("v")


def test_rules_may_stand_in_an_indented_string():
    loaded = parse_rules("""
        rule a: x + 0
            => x
        rule b: x * 1 => x
    """)
    assert [rule.name for rule in loaded] == ["a", "b"]


def test_a_hash_in_a_string_starts_no_comment():
    (rule,) = parse_rules('rule r: mark("#1", x) => x  # "')
    assert rule.lhs.value == "#1"


def test_a_rule_set_pickles():
    loaded = parse_rules(TEXT)
    assert loaded.rules[1].rewrites[1].backward
    copy = pickle.loads(pickle.dumps(loaded))
    assert (copy.operators, copy.tests, copy.declared_at) == (loaded.operators, loaded.tests, loaded.declared_at)
    assert [(r.name, r.lhs, r.guard, r.span) for r in copy] == [(r.name, r.lhs, r.guard, r.span) for r in loaded]
