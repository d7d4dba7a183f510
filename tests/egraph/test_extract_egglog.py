"""Files that the installed egglog writes give the terms and costs of its own extraction."""

import json
import random
import re

import egglog
import pytest
from egglog import bindings

import quotient as q
from quotient.ir.errors import UsageError
from quotient.tools.cli import main

LANGUAGE = """
(datatype M (Num i64) (Var String) (Zero :cost 0) (Add M M :cost 3) (Mul M M) (Dear :cost 50))
(constructor Hidden (M) M :unextractable)
(function low (M) i64 :merge (min old new))
(function best (M) M :merge old)
(relation positive (M))
(sort Ms (Vec M))
(constructor Sum (Ms) M)
"""


class Written:
    def __init__(self, program):
        self.egraph = bindings.EGraph()
        self.run(LANGUAGE + program)

    def run(self, program):
        return self.egraph.run_program(*self.egraph.parse_program(program))

    def file(self, *roots, split=(), inline=0, **limits):
        serialized = self.egraph.serialize(
            [bindings.Var(bindings.RustSpan("", 1, 1), name) for name in roots], **limits
        )
        if split:
            serialized.split_classes(self.egraph, set(split))
        for _ in range(inline):
            serialized.inline_leaves()
        return json.loads(serialized.to_json())

    def best(self, name):
        [found] = self.run(f"(extract {name})")
        return found.cost, found.termdag.to_string(found.term)


def answer(data, root=None, **keywords):
    """The cost, and the term as egglog prints it."""
    found = q.extract(data, roots=root, **keywords)

    def term(own):
        node = data["nodes"][found.choices[own]]
        parts = [node["op"], *(term(data["nodes"][child]["eclass"]) for child in node["children"])]
        return parts[0] if "primitive-" in found.choices[own] and len(parts) == 1 else f"({' '.join(parts)})"

    return found.cost, term(list(found.choices)[-1])


SUM = '(let $e (Add (Num 1) (Var "x")))'
DELETED = "(let $e (Add (Num 8) (Num 8))) (union $e (Dear)) (delete (Num 8))"


@pytest.mark.parametrize(
    "program",
    [
        SUM,
        DELETED,
        SUM + "(union $e (Mul (Num 1) (Num 2))) (subsume (Mul (Num 1) (Num 2)))",
        SUM + "(union $e (Mul (Zero) (Zero))) (subsume (Zero))",
        SUM + "(set (low $e) 1) (positive $e) (set (low (Zero)) 1)",
        "(function k () i64 :no-merge) (set (k) 3) (let $e (Num 3))",
        "(let $e (Sum (vec-of (Num 1) (Num 1) (Zero))))",
        "(let $e (Sum (vec-of (Zero)))) (union $e (Num 1))",
        "(function all () Ms :no-merge) (let $e (vec-of (Dear))) (set (all) $e)",
        "(let $e 7) (Num 7)",
        "(datatype P (Real f64 bool Unit)) (let $e (Real 1.5 true ()))",
        "(with-dynamic-cost (datatype D (A) (B i64))) (let $e (A)) (union $e (B 1)) (set-cost (A) 50)",
        "(with-dynamic-cost (datatype D (B i64))) (let $e (B 1)) (union $e (B 2))(set-cost (B 1) 9) (set-cost (B 2) 4)",
    ],
)
def test_terms_and_costs(program):
    written = Written(program)
    expected = written.best("$e")
    assert answer(written.file(), "$e") == answer(written.file(), "e") == expected
    assert answer(written.file("$e"), egglog=True) == expected
    assert answer(written.file(split=["Add"]), "$e") == expected
    if "(subsume (Zero))" not in program and "(let $e 7)" not in program:  # inlining erases these leaves
        assert answer(written.file("$e", inline=1), egglog=True)[0] == expected[0]


@pytest.mark.parametrize(
    ("sort", "value"),
    [
        ("(Vec M)", "(vec-empty)"),
        ("(Vec Ms)", "(vec-of (vec-of (Dear)) (vec-of (Num 1)))"),
        ("(Set M)", "(set-of (Dear) (Num 1))"),
        ("(MultiSet M)", "(multiset-of (Dear) (Dear) (Num 1))"),
        ("(Map i64 M)", "(map-insert (map-empty) 1 (Dear))"),
        ("(Map i64 M)", "(map-empty)"),
        ("(Pair M i64)", "(pair (Dear) 1)"),
        ("(UnstableFn (M) M)", '(unstable-fn "Add" (Dear))'),
        ("(UnstableFn (M M) M)", '(unstable-fn "Add")'),
    ],
)
def test_a_container_costs_its_elements(sort, value):
    written = Written(f"(sort C {sort}) (constructor Wrap (C) M) (let $e (Wrap {value}))")
    assert q.extract(written.file(), roots="$e").cost == written.best("$e")[0]


@pytest.mark.parametrize("value", ["(bigint -5)", "(bigrat (bigint 1) (bigint 2))", '"a, b"', "-3"])
def test_a_literal_costs_one(value):
    sort = {"(bigi": "BigInt", "(bigr": "BigRat", "-3": "i64"}.get(value[:5], "String")
    written = Written(f"(constructor Wrap ({sort}) M) (let $e (Wrap {value}))")
    assert q.extract(written.file(), roots="$e").cost == written.best("$e")[0]


@pytest.mark.parametrize("seed", range(25))
def test_random_programs(seed):
    rng, lines = random.Random(seed), ["(let $t0 (Num 0)) (Hidden (Num -1)) (set (best $t0) $t0)"]
    for n in range(1, 12):
        a, b = (f"$t{rng.randrange(n)}" for _ in "ab")
        term = rng.choice(
            [f"(Num {n})", f"(Add {a} {b})", f"(Mul {a} {b})", f"(Sum (vec-of {a} {b}))", f"(Hidden {a})"]
        )
        extras = [f"(subsume {term})", f"(delete {term})", f"(set (best {a}) $t{n})", f"(set (low {a}) {n})"]
        lines += [f"(let $t{n} {term})", rng.choice([*extras, f"(union $t{n} {a})", f"(union $t{n} (Dear))", "", ""])]
    written = Written("\n".join(lines))
    for data in (written.file(), written.file(split=["Dear"])):
        for name in (f"$t{n}" for n in range(12)):
            try:
                expected = written.best(name)[0]
            except bindings.EggSmolError:
                with pytest.raises(UsageError, match=r"no finite term|egglog omits"):
                    q.extract(data, roots=name, unextractable=["Hidden", "best"])
            else:
                assert q.extract(data, roots=name, unextractable=["Hidden", "best"]).cost == expected


def test_a_placeholder_is_passed_over_under_every_model():
    data = Written(DELETED).file("$e")
    assert None in [node["cost"] for node in data["nodes"].values()]
    for keywords in ({}, {"cost": "dag"}, {"cost": "dag", "exact": True}):
        assert answer(data, **keywords) == (50, "(Dear)")


def test_let_names():
    written = Written("(let $a (Num 1)) (let $b (Num 1)) (let plain (Dear))")
    data = written.file()
    assert answer(data, "$a") == answer(data, "b") == written.best("$b")
    assert answer(data, "plain") == answer(data, "$plain") == written.best("plain")
    assert q.extract(data | {"root_eclasses": ["$a", "plain"]}).cost == 52
    for root in (None, "$c"):
        with pytest.raises(UsageError, match=re.escape("its `let` names are '$a', '$b', 'plain'")):
            q.extract(data, roots=root)


def test_a_class_comes_before_a_let_name():
    nodes = {"a0": {"eclass": "a", "cost": 1}, "b0": {"eclass": "b", "cost": 2}}
    assert q.extract({"nodes": nodes, "class_data": {"b": {"let": "a"}}}, roots="a").cost == 1


@pytest.mark.parametrize(
    ("program", "operator"), [("(union $e (Hidden (Zero)))", "Hidden"), ("(set (best (Zero)) $e)", "best")]
)
def test_what_the_file_does_not_show_is_named_by_the_user(program, operator):
    written = Written(SUM + program)
    assert answer(written.file(), "$e") == (1, f"({operator} (Zero))")
    assert answer(written.file(), "$e", unextractable=operator) == written.best("$e")
    assert answer(written.file(inline=1), "$e", unextractable=operator)[0] == written.best("$e")[0]


def test_unextractable_leaves_no_mark_in_the_file():
    declarations = [f"(constructor F (M) M {flag}) (F (Zero))" for flag in ("", ":unextractable")]
    assert Written(declarations[0]).file() == Written(declarations[1]).file()


def test_a_truncated_file_gives_the_best_of_what_it_holds():
    written = Written("(Num 0) (let $e (Add (Num 1) (Num 1))) (union $e (Dear))")
    assert answer(written.file("$e", max_calls_per_function=1)) == (50, "(Dear)")
    with pytest.raises(UsageError, match=r"the cost of node 'dummy-M-\d+' is null"):
        q.extract(written.file("$e", max_calls_per_function=1, max_functions=2))
    with pytest.raises(UsageError, match="egglog omits what is truncated"):
        q.extract(written.file("$e", max_functions=1))


@pytest.mark.parametrize(
    ("program", "keywords", "message"),
    [
        (
            "(let $e (Add (Zero) (Zero))) (subsume (Zero))",
            {},
            r"'\$e', of class 'M-\d+',.*'function-0-Zero' is subsumed",
        ),
        ("(let $e (Hidden (Zero)))", {"unextractable": "Hidden"}, "'function-0-Hidden' is unextractable"),
        ("(let $e (Hidden (Zero)))", {"unextractable": "Hiden"}, "operator 'Hiden'; did you mean `Hidden`"),
        (SUM, {"unextractable": [None]}, "must be a string, not null"),
        (SUM, {"egglog": "yes"}, "True or False"),
    ],
)
def test_errors(program, keywords, message):
    with pytest.raises(UsageError, match=message):
        q.extract(Written(program).file(), roots="$e", **keywords)


class Number(egglog.Expr):
    def __init__(self, value: egglog.i64Like) -> None: ...

    def __add__(self, other: "Number") -> "Number": ...


@egglog.function
def total(parts: egglog.Vec[Number]) -> Number: ...


@egglog.function(unextractable=True)
def hidden(number: Number) -> Number: ...


@egglog.function
def lowest(number: Number) -> egglog.i64: ...


def test_the_python_interface():
    egraph = egglog.EGraph()
    x = egraph.let("x", (Number(1) + Number(2)) + total(egglog.Vec(Number(1), Number(3))))
    egraph.register(egglog.union(x).with_(hidden(Number(1))), egglog.set_(lowest(x)).to(egglog.i64(1)))
    egraph.register(egglog.set_cost(Number(1) + Number(2), 20))
    data = json.loads(egraph._serialize().to_json())
    assert q.extract(data, roots="x", unextractable="hidden").cost == egraph.extract(x, include_cost=True)[1]


def test_the_command_keeps_written_costs_for_a_class_and_says_so(tmp_path, capsys):
    path = tmp_path / "g.json"
    path.write_text(json.dumps(Written("(let $e (Sum (vec-of (Dear)))) (Hidden $e)").file("$e")))
    for words, cost in [([], 52), (["--egglog"], 51), (["--root", "$e"], 51), (["--unextractable", "Hidden"], 51)]:
        assert main(["extract", str(path), *words]) == 0
        out, err = capsys.readouterr()
        assert out.startswith(f"tree cost {cost}, optimal\n")
        assert ("--egglog" in err) == (not words)
