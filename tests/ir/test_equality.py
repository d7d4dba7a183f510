"""The three equalities and their hashes, by example and against a plain walk over the tree."""

import itertools
import os
import random
import subprocess
import sys

import pytest

import quotient as q
from quotient.ir import ops
from quotient.ir.errors import ParseError, SortError, UsageError
from quotient.ir.expr import const, make, postorder, replace, var, with_args
from quotient.ir.scope import bound_by
from quotient.rules.loader import parse_rules

x, y, z = q.variables("x y z")
MODES = (False, True)


@pytest.mark.parametrize(
    ("a", "b", "equal"),
    [
        ("x", "x", True),
        ("x", "y", False),
        (x, var("x", "bool"), False),
        (1, "1", True),
        ("1", "True", False),
        ("0", "False", False),
        ("-1", "-2", False),
        ("x + 1", "y + z", True),
        ("x + 1", "x - 1", False),
        ("f(x)", "g(1)", True),
        ("f(x)", "f(x, x)", False),
        ("(x, y)", "(1, True)", True),
        ("(x, y)", "(x,)", False),
        ("f(x)", "(f, x)", False),
        ("t[0]", "u[0]", True),
        ("t[0]", "t[1]", False),
        ("lambda x: x", "lambda y: 1", True),
        ("lambda x: x", "lambda x, y: x", False),
        ("let x = 1 in x", "let p = True in p", True),
        ('mark("a", x)', 'mark("a", True)', True),
        ('mark("a", x)', 'mark("b", x)', False),
        ("select(p, 1, 2)", "select(x < y, True, False)", True),
        ("None", "None", True),
        ("None", "()", False),
        ("?", "?", False),
    ],
    ids=str,
)
def test_leaf_equality(a, b, equal):
    assert q.leaf_equal(a, b) == q.leaf_equal(b, a) == equal
    assert (q.leaf_hash(a) == q.leaf_hash(b)) == equal


@pytest.mark.parametrize(
    ("equal", "hashed"),
    [(q.leaf_equal, q.leaf_hash), (q.deep_equal, q.deep_hash), (q.structural_equal, q.structural_hash)],
)
def test_boxes_compare_by_identity_and_operators_by_declaration(equal, hashed):
    content, twin = [1], [1]
    assert equal(q.box(content), q.box(content)) and hashed(q.box(content)) == hashed(q.box(content))
    assert not equal(q.box(content), q.box(twin))
    one, same, other = (q.parse("f(x)", parse_rules(f"op f(int) -> int cost {cost}")) for cost in (1, 1, 2))
    assert equal(one, same) and hashed(one) == hashed(same)
    assert not equal(one, other) and not equal(one, "f(x)")


def test_deep_equality_renames_nothing():
    unknown = q.Any()
    assert q.deep_equal("x + y", x + y) and q.deep_hash("x + y") == q.deep_hash(x + y)
    assert q.deep_equal(unknown + 1, unknown + 1) and q.leaf_equal(unknown, unknown)
    for a, b in [("x + y", "y + x"), ("let x = 1 in x + 1", "let y = 1 in y + 1"), ("? + 1", "? + 1"), (1, "True")]:
        assert not q.deep_equal(a, b)
        assert q.deep_hash(a) != q.deep_hash(b)


@pytest.mark.parametrize(
    ("a", "b", "strict", "mapped"),
    [
        ("let x = 1 in x + 1", "let y = 1 in y + 1", None, None),
        ("x + y", "y + x", (0,), None),
        ("x + y", "x + x", (1,), (1,)),
        ("x + 1", "x * 1", (), ()),
        ("lambda x, y: x - y", "lambda y, x: y - x", None, None),
        ("lambda x, y: x - y", "lambda x, y: y - x", (2, 0), (2, 0)),
        ("lambda x: y", "lambda y: y", (1,), (1,)),
        ("lambda x: y", "lambda y: x", (1,), None),
        ("let x = x in x", "let y = x in y", None, None),
        ("let x = x in x", "let y = y in y", (1,), None),
        ("lambda x: lambda x: x", "lambda x: lambda y: y", None, None),
        ("lambda x: lambda x: x", "lambda x: lambda y: x", (1, 1), (1, 1)),
        ("let x = 1 in 0", "let p = True in 0", (0,), (0,)),
        # In these, one shared node means different things in its two places.
        ("(lambda x: x + 1, x + 1)", "(lambda y: y + 1, y + 1)", (1, 0), None),
        ("(x + 1, lambda x: x + 1)", "(x + 1, lambda y: x + 1)", (1, 1, 0), (1, 1, 0)),
        ("(lambda x, y: x - y, lambda y, x: x - y)", "(lambda x, y: x - y, lambda x, y: x - y)", (1, 2, 0), (1, 2, 0)),
        ("lambda x: (x + 1, lambda x: x + 1)", "lambda y: (y + 1, lambda z: y + 1)", (1, 1, 1, 0), (1, 1, 1, 0)),
    ],
)
def test_structural_equality(a, b, strict, mapped):
    for mode, path in zip(MODES, (strict, mapped), strict=True):
        assert q.first_difference(a, b, map_free_vars=mode) == q.first_difference(b, a, mode) == path
        assert q.structural_equal(a, b, map_free_vars=mode) == (path is None)
        assert (q.structural_hash(a, map_free_vars=mode) == q.structural_hash(b, mode)) == (path is None)


@pytest.mark.parametrize("mode", MODES)
def test_anys_map_one_to_one(mode):
    a, b, c, d = (q.Any() for _ in range(4))
    assert q.structural_equal(a - b, c - d, mode) and q.structural_equal(a - b, b - a, mode)
    assert q.structural_equal(a - a, c - c, mode)
    assert not q.structural_equal(a - b, c - c, mode) and not q.structural_equal(c - c, a - b, mode)
    assert not q.structural_equal(a, x, mode)
    assert q.structural_hash(a - b, mode) == q.structural_hash(c - d, mode) != q.structural_hash(c - c, mode)


def test_bad_arguments():
    with pytest.raises(ParseError, match="<argument 2>:1:3"):
        q.deep_equal("x", "x / 2")
    with pytest.raises(SortError, match="Python bool"):
        q.leaf_equal(1, True)
    with pytest.raises(SortError, match="got list"):
        q.structural_hash([x])
    with pytest.raises(UsageError, match="True or False"):
        q.structural_equal(x, y, z)


def test_hashes_are_the_same_in_every_process():
    code = "import quotient as q; e = 'mark(\"m\", let x = n in (x, None, f(-1)))'"
    code += "; print(q.leaf_hash(e), q.deep_hash(e), q.structural_hash(e), q.structural_hash('? - ?'))"
    command = [sys.executable, "-c", code]
    first, second = (subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12")
    assert first == second


def test_long_literals_hash():
    assert q.deep_hash(10**10_000) != q.deep_hash(10**10_000 + 1)


def nameless(node, map_free_vars, scope=(), met=None, path=()):
    """Each place in the tree with what is there, a variable being told by its binder or its first occurrence."""
    met = {} if met is None else met
    label = node.value
    if node in scope:
        label = ("bound", scope.index(node))
    elif node.op is ops.ANY or (node.op is ops.VAR and map_free_vars):
        label = ("met", met.setdefault(node, len(met)))
    places = [(path, node.op, node.sort, len(node.args), label)]
    binders = bound_by(node)
    for place, arg in enumerate(node.args):
        inner = (*binders, *scope) if place == len(node.args) - 1 else scope
        if place < len(binders):
            places.append(((*path, place), arg.sort))
        else:
            places += nameless(arg, map_free_vars, inner, met, (*path, place))
    return places


def random_dag(rng, names, anys):
    """Few names, and much sharing across binders."""
    pool = [*names, rng.choice(anys), rng.choice(anys), const(1)]
    for _ in range(rng.randint(2, 9)):
        a, b = rng.choice(pool[-3:]), rng.choice(pool)
        params = rng.sample(names, rng.randint(0, 2))
        made = [a - b, b - a, q.let(rng.choice(names), b, a), q.let(rng.choice(names), b, a), q.function(params, a)]
        node = rng.choice(made)
        pool.append(node if node.sort == "int" else q.tuple_(b, node)[0])
    return pool[-1]


def renamed(rng, node, names, scope):
    """The tree with each binder renamed at random, which may or may not capture."""
    binders = bound_by(node)
    if not node.args:
        return scope.get(node, node)
    new = rng.sample(names, len(binders)) if rng.random() < 0.5 else list(binders)
    inner = scope | dict(zip(binders, new, strict=True))
    values = [renamed(rng, arg, names, scope) for arg in node.args[len(binders) : -1]]
    return with_args(node, [*new, *values, renamed(rng, node.args[-1], names, inner)])


@pytest.mark.parametrize("seed", range(4))
def test_agreement_with_a_walk_over_the_tree(seed):
    rng, names, anys = random.Random(seed), [x, y, z], [q.Any() for _ in range(3)]
    outcomes = {True: 0, False: 0}
    for _ in range(300):
        a = random_dag(rng, names, anys)
        b = renamed(rng, a, [*names, *q.variables("u v")], {})
        if rng.random() < 0.3:
            b = replace(b, dict(zip(names + anys, rng.sample(names, 3) + rng.choices(anys, k=3), strict=True)))
        for mode in MODES:
            differing = (p[0] for p, r in zip(nameless(a, mode), nameless(b, mode), strict=False) if p != r)
            path = next(differing, None)
            assert q.first_difference(a, b, mode) == q.first_difference(b, a, mode) == path, (a, b, mode)
            assert (q.structural_hash(a, mode) == q.structural_hash(b, mode)) == (path is None), (a, b, mode)
            outcomes[path is None] += a is not b
    assert min(outcomes.values()) > 50


def test_deep_equality_is_leaf_equality_at_every_node():
    def same_tree(a, b):
        return q.leaf_equal(a, b) and all(map(same_tree, a.args, b.args))

    rng, anys = random.Random(0), [q.Any(), q.Any()]
    nodes = list(postorder(*(random_dag(rng, [x, y], anys) for _ in range(20))))
    hashes = {node: (q.leaf_hash(node), q.deep_hash(node)) for node in nodes}
    for a, b in itertools.combinations_with_replacement(nodes, 2):
        assert q.deep_equal(a, b) == same_tree(a, b) == (hashes[a][1] == hashes[b][1])
        assert q.leaf_equal(a, b) == (hashes[a][0] == hashes[b][0])


def doubled(name, leaf):
    v = var(name) + leaf
    for _ in range(60):
        v = v + v
    return q.function(var(name), v)


def doubled_under_lets(name, leaf):
    v = var(name) + leaf
    for _ in range(60):
        v = q.let(var(name), v, v + 1)
    return q.function(var(name), v)


def doubled_under_swapped_binders(name, leaf):
    """Its nameless form has 2 ** 60 distinct nodes."""
    pairs = [q.variables(f"{name}{n} {name}_{n}") for n in range(60)]
    v = q.tuple_(leaf, *itertools.chain(*pairs))
    for a, b in pairs:
        v = q.tuple_(q.function([a, b], v), q.function([b, a], v))
    return v


def deep_lets(name, leaf, depth=10_000):
    """Ten times as deep as Python recurses."""
    names = [var(f"{name}{n}") for n in range(depth)]
    v = names[-1] + leaf
    for n in reversed(range(depth)):
        v = make(ops.LET, (names[n], names[n - 1] if n else const(0), v), None, "int")
    return v


def shared_over_many_parameters(name, leaf):
    names = [var(f"{name}{n}") for n in range(2_000)]
    v = const(leaf)
    for variable in names:
        v = v * (v + variable)
    return q.function(names, v)


@pytest.mark.parametrize(
    "build", [doubled, doubled_under_lets, doubled_under_swapped_binders, shared_over_many_parameters]
)
def test_shared_inputs(build):
    a, b, other = build("a", 1), build("b", 1), build("b", 2)
    assert q.structural_equal(a, b) and q.structural_equal(a, b, True) and not q.deep_equal(a, b)
    assert not q.structural_equal(a, other)
    assert q.structural_hash(a) == q.structural_hash(b) != q.structural_hash(other)
    assert q.deep_hash(a) != q.deep_hash(b)


def test_deep_inputs():
    a, b = deep_lets("a", 1), deep_lets("b", 1)
    assert q.first_difference(q.tuple_(a, 1), q.tuple_(b, 2)) == (1,)
    assert q.structural_hash(a) == q.structural_hash(b)
