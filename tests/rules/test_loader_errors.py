import random
import re

import pytest

from quotient.ir.errors import RuleError
from quotient.rules.loader import parse_rules


def problems(text):
    with pytest.raises(RuleError) as caught:
        parse_rules(text)
    return caught.value.diagnostics


@pytest.mark.parametrize(
    ("text", "place", "cause", "fix"),
    [
        ("rul a: x + 0 => x", "rul", "expected `rule`", "did you mean `rule`"),
        ("x + 0 => x", "x", "expected `rule`", "rule NAME:"),
        ("rule a: x + 0 => x\nif x > 0", "if", "expected `rule`", "indent"),
        ("rule a: x + 0 => x\n  rule b: x * 1 => x", "rule", "expected `if` or the end", "line of its own"),
        ("rule x + 0 => x", "x", "needs a name", "rule NAME:"),
        ("rule : x + 0 => x", ":", "expected a rule's name", ""),
        ("rule add zero: x + 0 => x", "zero", "expected `:`", "between the words"),
        ("rule a.b: x + 0 => x", "a.b", "not a rule's name", "letters, digits"),
        ("eager a: x + 0 => x", "a", "expected `rule`", ""),
        ("rule a: x + 0 -> x", "->", "expected `=>` or `<=>`", "left => right"),
        ("rule a: x + 0 → x", "→", "U+2192", "`=>`"),
        ("rule a: (x + 0 => x", "(", "never closed", "`)`"),
        ("rule a: x / 1 => x", "/", "ambiguous", "truncdiv"),
        ("rule a: x + 0 => x when x > 0", "when", "expected `if`", "starts with `if`"),
        ("rule a: x + 0 => y", "y", "unbound variable `y`", ""),
        ("rule a: x + $c => x + c", "c", "unbound variable `c`", "`$c`"),
        ("rule a: x + 0 => x if n > 0", "n", "unbound variable `n`", ""),
        ("rule a: x * 0 <=> 0", "x", "from right to left", "`=>`"),
        ("rule a: let v = e in v + 1 => v + 1", "v", "unbound variable `v`", ""),
        ("rule a: x => x + 0", "x", "bare variable", ""),
        ("rule a: $c => $c + 0", "$c", "bare variable", ""),
        ("rule a: x + 0 <=> x", "x", "bare variable", "`=>`"),
        ("rule a: x + 0 => x < 1", "x < 1", "sort mismatch", ""),
        ("rule a: x + 0 => x if x", "x", "expected bool", "!= 0"),
        ("rule a: $t[0] => 0", "$t", "has no literals", "`t`"),
        ("rule a: x - ? => x", "?", "cannot stand in a rule", "known(x)"),
        ("rule a: known(x) => True", "known", "only in a rule's guard", ""),
        ("rule a: f(x) => x", "f", "not a declared operator", "`op f(int) -> int`, or write `(f)(...)`"),
        ("rule a: x - x => 0 if knwon(x)", "knwon", "not a declared operator", "did you mean `known`"),
        ("op one() -> int\nrule a: x * one => x", "one", "would match any term", "`one()`"),
        ("rule a: x + 0 => x\nrule a: x * 1 => x", "a", "also defined at <rules>:1:6", "rename"),
        ("test x + 0", "", "expected `=>` or `stays`", "test a => b"),
        ("test x + 0 => x if x > 0", "if", "expected `assuming`", ""),
        ("test x + 0 => x stays", "stays", "expected an operator", "test a stays"),
        ("test x + $c stays", "$c", "only in a rule", ""),
        ("test x + 0 => True", "True", "sort mismatch", ""),
        ("test x stays assuming 1", "1", "expected bool", ""),
        ("test x stays by a", "a", "cannot go with `stays`", ""),
        ("rule my-own: x + 0 => x\ntest y + 0 => y by my-onw", "my-onw", "no rule is named", "`my-own`"),
        ("sort int", "int", "built-in sort", ""),
        ("op f(Tensor) -> int", "Tensor", "unknown sort", "`sort Tensor`"),
        ("sort Tensor\nop f(int) -> Tensr", "Tensr", "unknown sort", "did you mean `Tensor`"),
        ("op f(int)", "", "expected `->`", ""),
        ("op min(int) -> int", "min", "built in", ""),
        ("op f(int, bool) -> int commutative", "commutative", "two arguments of one sort", ""),
        ("op f(int, int) -> int comutative", "comutative", "expected `cost N`", "`commutative`"),
        ("op f(int) -> int cost -1", "-", "expected a cost", ""),
        ("op f(int) -> int cost 10000000000", "10000000000", "limit", ""),
        ("op f(int) -> int cost 1 cost 2", "cost", "twice", ""),
        ("op f(int) -> int = 1", "=", "a name for each parameter", ""),
        ("op f(x: int, x: int) -> int", "x", "two parameters", ""),
        ("op f(x: int) -> int = y", "y", "not a parameter", ""),
        ("op f(x: int) -> bool = x", "x", "expected bool", ""),
        ("op f(x: int) -> int = f(x)", "f", "not a declared operator", ""),
        ("op r() -> int impure\nop f() -> int = r()", "r()", "definition is impure", "`impure`"),
        ("op f(int) -> int\nop f(int) -> bool", "op f(int) -> bool", "declared differently at <rules>:1:1", ""),
        ("include common", "common", "in quotes", ""),
    ],
)
def test_an_error_gives_the_cause_the_place_and_the_fix(text, place, cause, fix):
    (problem,) = problems(text)
    assert problem.span.text == place
    assert cause in problem.message
    assert fix in problem.hint


def test_all_errors_come_at_once_and_in_order():
    found = problems(
        "test x => x by no-such-thing\n"
        "rule a: x + => x\n"
        "    if x > 0\n"
        "rule b: x + 0 => y + z\n"
        "rule fine: x * 1 => x\n"
        "rule a: x => x < 1\n"
    )
    assert [(problem.span.line, problem.span.column, problem.message.split()[0]) for problem in found] == [
        (1, 16, "no"),
        (2, 13, "expected"),
        (4, 18, "unbound"),
        (4, 22, "unbound"),
        (6, 6, "duplicate"),
        (6, 9, "the"),
        (6, 14, "sort"),
    ]


def test_one_mistake_gives_one_error():
    text = "op f(x: int) -> int = x / 2\nrule a: f(x) => x +\nrule b: f(0) => 0\ntest f(1) => 1 by a"
    assert [problem.span.line for problem in problems(text)] == [1, 2]


def test_limits_are_reported_with_the_rest():
    nested = "a == b"
    for _ in range(20):
        nested = f"p == ({nested}) == p"
    found = problems(f"rule a: x{' + x' * 100} => x\nrule b: x + {'9' * 20_001} => x\nrule c: {nested} => p")
    assert [re.search(r"limit of (.*)", problem.message)[1] for problem in found] == [
        "200 nodes",
        "20,000 digits",
        "200 nodes",
    ]


def test_a_file_of_something_else_is_not_reported_line_by_line():
    found = problems("what is this?\n" * 100_000)
    assert len(found) == 201
    assert "too many errors" in found[-1].message


def test_any_text_gives_rules_or_a_rule_error():
    valid = [
        "sort T",
        "op f ( x : int , y : T ) -> int cost 2 = let z = x in z",
        "op g ( T , T ) -> T commutative impure",
        "eager rule a-b : f ( x , t ) + $c <=> $c + f ( x , t ) if known ( x ) and 0 < $c < 4",
        'test mark ( "m" , ? ) => ( 1 , ) [ 0 ] assuming p , q by a-b',
    ]
    pieces = [*" ".join(valid).split(), "\n", "\n ", "#", "`", '"', "\\", "stays", "≤", "\0", "1.5", ""]
    rng = random.Random(2)
    for _ in range(1500):
        lines = [line.split() for line in valid]
        for line in rng.choices(lines, k=2):
            place = rng.randrange(len(line) + 1)
            line[place : place + rng.choice([0, 1, 1, 99])] = [rng.choice(pieces)]
        text = "\n".join(" ".join(line) for line in lines)
        try:
            parse_rules(text)
        except RuleError as error:
            assert str(error).startswith("<rules>:"), text
