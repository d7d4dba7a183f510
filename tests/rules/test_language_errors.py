"""Mistakes with properties, facts, costs, rationals, strings and external operators, as a newcomer makes them."""

import math
import random
import re

import pytest

import quotient as q
from quotient.ir.errors import RuleError
from quotient.rules.loader import parse_rules
from quotient.tools.cli import main

DECLARATIONS = """\
sort M
op matrix(string, int, int) -> M
op num(rational) -> M
op dot(M, M) -> M
op trim(M) -> M
op pad(M, int) -> M
property rows(M) -> int
property square(M)
"""
GCD = "op gcd(int, int) -> int external\n"
EVERY_FORM = """\
sort Matrix
op matrix(string, int, int) -> Matrix cost 0              # sorts `string` and `rational`
property rows(Matrix) -> int                              # a value on each class
property columns(Matrix) -> int
property square(Matrix)                                   # no sort: it holds, or is not known to
op dot(a: Matrix, b: Matrix) -> Matrix cost rows(a) * columns(a) * columns(b)
op trim(Matrix) -> Matrix
fact rows(matrix($name, $r, $c)) = $r
fact columns(matrix($name, $r, $c)) = $c
fact rows(dot(a, b)) = rows(a)
fact square(m) if rows(m) == columns(m)
rule trim-square: trim(m) => m if square(m)

sort Term
op num(rational) -> Term
op sym(string) -> Term
op over(Term, Term) -> Term
op plus(Term, Term) -> Term
op d(Term, Term) -> Term
property depth(Term) -> int merge min
op gcd(int, int) -> int external
replacing rule fold: over(num($a), num($b)) => num($a / $b) if $b != 0
rule pad: a => plus(a, num(0))                            # a bare variable of a declared sort
rule d-other: d(x, y) => num(0) if x is sym($m) and y is sym($n) and $m != $n
rule cancel: over(a, a) => num(1) unless a == num(0)
"""

# A line, then the text that is underlined, a part of the message and a part of the hint.
MISTAKES = r"""
propery cols(M) -> int                               | propery | `property`, `fact` | did you mean `property`
facts rows(trim(a)) = rows(a)                        | facts | expected `rule` | did you mean `fact`
replace rule r: trim(a) => a                         | replace | expected `rule` | did you mean `replacing`
replacing r: trim(a) => a                            | r | expected `rule` | `replacing rule NAME
rule replacing r: trim(a) => a                       | r | expected `:` | `replacing rule NAME
rule r: trim(a) => a replacing                       | replacing | the end of the rule | `replacing rule NAME
rule r: trim(a) => a :subsume                        | : | the end of the rule | `replacing rule NAME
relation big(M)                                      | relation | expected `rule` | `property square(Matrix)`
function cols(M) -> int                              | function | expected `rule` | `property rows(Matrix) -> int`
datatype T                                           | datatype | expected `rule` | `sort Math`
birewrite r: trim(a) <=> pad(a, 0)                   | birewrite | expected `rule` | `rule NAME: left <=> right`
(rewrite (trim a) a)                                 | ( | expected `rule` | no brackets
; a comment                                          | ; | expected `rule` | starts with `#`
rule r: trim(?a) => ?a                               | ? | cannot stand in a rule | write `a`
sort V = Vec(M)                                      | = | the end of the statement | only a name
external op gcd(int, int) -> int                     | external | expected `rule` | -> int external`
op gcd(int, int) -> int extern                       | extern | expected `cost N` | did you mean `external`
op gcd(int, int) external -> int                     | external | expected `->` | -> int external`
op f(M) -> int external                              | external | only int, bool, rational and string | properties
op gcd(int, int) -> int external impure              | external | neither defined nor impure | leave one
op f(i64) -> M                                       | i64 | unknown sort | write `int`
op f(f64) -> M                                       | f64 | unknown sort | write `rational`
op f(String) -> M                                    | String | unknown sort | did you mean `string`
op f(M) -> M cost 0.5                                | 0.5 | floats | write `1/2`
op f(M) -> M cost 1 - 2                              | 1 - 2 | cannot be negative | `cost 5`
op f(M) -> M cost: 5                                 | : | expected a cost | `cost 5`
op f(M) -> M cost rows(a)                            | a | not a parameter | name each parameter
op f(a: M) -> M cost rows(b)                         | b | not a parameter | the parameters are `a`
op f(a: M) -> M cost row(a)                          | row | not a declared operator | did you mean `rows`
op f(a: M) -> M cost a                               | a | expected int | a property of M
op f(a: M) -> M cost square(a)                       | square(a) | expected int | select(
op f(a: M) -> M cost rows(trim(a))                   | trim(a) | a cost cannot use | the properties of those
op f(a: M) -> M cost rows(pad(a, 1)) / 2             | pad(a, 1) | a cost cannot use | the properties of those
op f(a: M) -> int merge min                          | merge | expected `cost N` | only a property
op f(a: M) -> int = rows(a)                          | rows(a) | cannot use a property | write a rule
op f(a: M) -> rational = rows(a)                     | rows(a) | cannot use a property | write a rule
property cols(M): int                                | : | expected `->` | `property rows(Matrix) -> int`
property cols(Matrix) -> int                         | Matrix | unknown sort | `sort Matrix`
property cols(M) -> int merge sum                    | sum | expected `min` or `max` | `merge min`
property cols(M) -> int :merge min                   | : | expected `merge min` | `merge min`
property big(M) merge max                            | merge | cannot be merged | int or rational
property name(M) -> string merge max                 | merge | cannot be merged | int or rational
property cols(a: M) -> int = rows(a)                 | = | no definition | `fact rows(
property trim(M) -> int                              | property trim(M) -> int | declared differently | rename
fact trim(a) = a                                     | trim | expected a property | `rule NAME
fact cols(trim(a)) = 1                               | cols | expected a property | declare it
fact row(trim(a)) = 1                                | row | expected a property | did you mean `rows`
fact rows-trim: rows(trim(a)) = rows(a)              | rows | expected a property | has no name
fact not square(trim(a))                             | not | expected a property | only what holds
fact rows(trim(a)) == 1                              | rows(trim(a)) == 1 | one property | write `=`
fact square(a) and square(b)                         | square(a) and square(b) | one property | a fact for each
fact rows(trim(a)) => rows(a)                        | => | expected `=` | has a value
fact square(trim(a)) = True                          | = | has no value | leave the value out
fact rows(trim(a)) = rows(b)                         | b | unbound | match it there
fact rows(pad(a, $n)) = n                            | n | unbound | did you mean `$n`
fact rows(trim(a), a) = 1                            | rows(trim(a), a) | takes 1 argument | `rows(M)`
fact rows(trim(a)) = "two"                           | "two" | expected int | a string
fact rows(trim(a)) = 1/2                             | / | ambiguous | where a rational is due
fact rows(num($c)) = $c                              | $c | expected int | not the other way round
fact rows(trim(a)) = 1 unless square(a)              | unless | cannot have an `unless` | never taken back
fact rows(pad(a, rows(a))) = 1                       | rows(a) | no pattern can match | in the guard
fact rows(num(rows(a))) = 1                          | rows(a) | no pattern can match | in the guard
fact rows($m) = 1                                    | $m | has no literals | write `m`
rule r: rows(trim(a)) => rows(a)                     | rows(trim(a)) | no rule can rewrite | write a fact
rule r: trim(a) <=> pad(a, rows(a))                  | rows(a) | no pattern can match | in the guard
rule r: trim(a) => a if not square(a)                | square(a) | only as a clause | write `unless`
rule r: trim(a) => a if sqare(a)                     | sqare | not a declared operator | did you mean `square`
rule r: trim(a) => a if square(b)                    | b | unbound | variable of the left side
rule r: trim(a) => a if square                       | square | unbound | write `square(...)`
rule r: trim(a) => a if a.rows == 1                  | . | the end of the rule | `rows(a)`
rule r: trim(a) => a if rows(a)                      | rows(a) | expected bool | compare it
rule r: trim(a) => a if square(a) if rows(a) > 1     | if | the end of the rule | with `and`
rule r: trim(a) => a :when square(a)                 | : | the end of the rule | starts with `if`
rule r: trim(a) => a unles square(a)                 | unles | the end of the rule | did you mean `unless`
rule r: trim(a) => a unless square(a) unless a == a  | unless | the end of the rule | with `or`
rule r: trim(a) => b unless a is trim(b)             | b | unbound | after `if`
rule r: trim(a) => a if a is not trim(b)             | not | no `is not` | `unless x is PATTERN`
rule r: trim(a) => a if a is num                     | num | is an operator | write `num(...)`
rule r: trim(a) => a if a is square(a)               | square(a) | expected M | `if square(...)`
rule r: trim(a) => b if a == trim(b)                 | b | unbound | `if x is f(b)`
rule r: trim(a) => b if a matches trim(b)            | matches | the end of the rule | `x is PATTERN`
rule r: trim(a) => b if a is trim(b) or square(a)    | b | unbound | each side of an `or`
rule r: trim(a) => b if rows(b) > 1 and a is trim(b) | b | unbound | those after it
rule r: trim(a is trim(b)) => a                      | is | only in a guard | `==`
rule r: trim(a), dot(a, b) => a                      | , | expected `=>` | `is` or a relation
rule r: trim(a) => a, trim(trim(a))                  | , | the end of the rule | a rule for each
rule r: matrix('A', r, c) => matrix("B", r, c)       | 'A' | expected an expression | double quotes
rule r: matrix("A, r, c) => matrix("B", r, c)        | B | expected an operator | `"` may be missing
rule r: matrix("A\d", r, c) => matrix("B", r, c)     | "A\d" | unknown escape | `\\`
rule r: matrix($n, r, c) => matrix($n + "T", c, r)   | $n | expected int | `external`
rule r: matrix(1, r, c) => matrix("B", r, c)         | 1 | expected string | double quotes
rule r: trim(a) => num(0.25)                         | 0.25 | floats | write `1/4`
rule r: trim(a) => num(1e-3)                         | 1e-3 | floats | write `1/1000`
rule r: trim(a) => 0                                 | 0 | expected M | did you mean `num(0)`
rule r: trim(num($a)) => num($a // 2)                | $a | uses it as an integer | `/` divides
rule r: dot(a, b) => a * b                           | a | expected int | an operator
replacing rule r: trim(a) <=> pad(a, 0)              | <=> | runs one way | write `=>`
replacing rule r: a => trim(a)                       | a | needs an operator | leave `replacing` out
rule r: x => x + 0                                   | x | bare variable | declared sort
rule r: a: M => trim(a)                              | : | expected `=>` | leave the sort out
"""
ROWS = [[part.strip() for part in line.split(" | ")] for line in MISTAKES.strip().split("\n")]


def problems(text, **functions):
    with pytest.raises(RuleError) as caught:
        parse_rules(text, functions=functions)
    return caught.value.diagnostics


@pytest.mark.parametrize(("line", "place", "cause", "fix"), ROWS, ids=[row[0] for row in ROWS])
def test_a_mistake_gets_its_place_its_cause_and_a_fix(line, place, cause, fix):
    (problem,) = problems(DECLARATIONS + line, gcd=math.gcd)
    assert (problem.span.line, problem.span.text) == (9, place)
    assert cause in problem.message
    assert fix in problem.hint


def test_all_mistakes_of_a_file_come_together():
    lines = [line for line, *_ in ROWS if line.startswith(("rule r:", "fact"))]
    named = [line.replace("rule r:", f"rule r{number}:") for number, line in enumerate(lines)]
    found = problems(DECLARATIONS + GCD + "\n".join(named))
    assert [problem.span.line for problem in found] == list(range(9, 10 + len(lines)))


def test_every_form_loads_and_runs():
    rules = parse_rules(EVERY_FORM, functions={"gcd": math.gcd})
    terms = 'trim(matrix("A", 2, gcd(4, 6))), over(num(1), num(3)), d(sym("x"), sym("y")), over(t, t)'
    assert str(q.simplify(f"({terms})", rules=rules)) == '(matrix("A", 2, 2), num(1/3), num(0), num(1))'


def test_a_damaged_file_loads_or_is_refused():
    rng, lines = random.Random(3), [line.partition("#")[0] for line in EVERY_FORM.split("\n") if line]
    split = [re.findall(r"\$?\w+|[<=>!-]+|\S", line) for line in lines]
    words = sorted({word for line in split for word in line} | {"1/2", "0.5", '"s"', "or", "not", "+", "//", "?"})
    declarations = "".join(line + "\n" for line in lines if line.startswith(("sort", "op", "property")))
    refused = 0
    for _ in range(15):
        damaged = []
        for number, line in enumerate(rng.choices([line for line in split if len(line) > 10], k=80)):
            at = rng.randrange(2, len(line))
            new = [*line[:at], *rng.choices(words, k=rng.randint(0, 2)), *line[at + rng.randint(0, 2) :]]
            damaged.append(re.sub(r"rule \w+( - \w+)?", f"rule r{number}", " ".join(new)))
        refused += len({found.span.line for found in problems(declarations + "\n".join(damaged), gcd=math.gcd)})
    assert 600 < refused < 1200


@pytest.mark.parametrize(
    ("functions", "cause", "fix"),
    [
        ({}, "no function was given", "--functions FILE.py"),
        ({"gdc": math.gcd}, "no function was given", "did you mean `gdc`"),
        ({"gcd": "math.gcd"}, "of type str, and cannot be called", "the function itself"),
    ],
)
def test_an_external_operator_needs_a_function(functions, cause, fix):
    (problem,) = problems(GCD, **functions)
    assert (problem.span.text, cause in problem.message, fix in problem.hint) == (GCD.strip(), True, True)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (None, "cannot load the functions of my.py: FileNotFoundError"),
        ("x = 1\nimport no_such_module", "my.py:2: ModuleNotFoundError"),
        ("def gcd(a, b)\n    return 1", "line 1"),
        ("raise SystemExit(0)", "my.py:1: SystemExit"),
        ("gcd = 3", "my.rules:1:1: `gcd` is external, but what was given for it is of type int"),
        ("def gcd(a): return a", "`gcd(4, 6)` raised TypeError"),
        ("def gcd(a, b): return a / 2", "`gcd(4, 6)` returned 2.0 (float), but it is declared int"),
    ],
)
def test_a_faulty_file_of_functions_is_an_error(tmp_path, monkeypatch, capsys, code, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my.rules").write_text(GCD)
    if code is not None:
        (tmp_path / "my.py").write_text(code)
    assert main(["simplify", "--rules", "my.rules", "--functions", "my.py", "gcd(4, 6)"]) == 2
    assert message in capsys.readouterr().err


def test_the_command_line_reports_a_missing_function_with_the_other_mistakes(tmp_path, capsys):
    (tmp_path / "my.rules").write_text(GCD + "rule r: gcd(x, x) => y\n")
    assert main(["simplify", "--rules", str(tmp_path / "my.rules"), "x"]) == 2
    assert re.search(r"(?s)1:1: `gcd` is external.*2:22: unbound variable", capsys.readouterr().err)


def test_a_file_of_rules_alone_runs_no_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("my.py", "functions.py", "open.py"):
        (tmp_path / name).write_text('open("ran", "w")\n')
    (tmp_path / "my.rules").write_text('op open(string, string) -> int external\ntest open("ran", "w") => 0\n')
    (tmp_path / "includes.rules").write_text('include "my.py"\n')
    for file in ("my.rules", "includes.rules"):
        assert main(["simplify", "--rules", file, 'open("ran", "w")']) == 2
        assert main(["check", file]) != 0
    assert not (tmp_path / "ran").exists()
