import itertools
import math
import pickle
import random

import pytest

import quotient as q
from quotient.ir import ops
from quotient.ir.errors import ContradictionError, ParseError, SortError, UsageError
from quotient.ir.evaluate import evaluate
from quotient.shapes import Shape, ShapeError, broadcast, compatible, most_specific, reshape

n, m = q.variables("n m")


def texts(answer):
    return list(map(str, answer.conditions))


@pytest.mark.parametrize(
    ("shapes", "conditions"),
    [
        (([2, 3], (2, "3")), []),
        (([], "tensor<f32>"), []),
        (("f32", "complex<f64>"), []),
        (("tensor<2x3xf32>", "memref<2x3xi8>", "vector<2x3xi1>"), []),
        ((["n * 4 // 2"], [n + n]), []),
        ((["? * 0"], [0]), []),
        (("tensor<?x4xf32>", "tensor<3x4xf32>"), ["? == 3"]),
        ((["?"], [q.Any()]), ["? == ?"]),
        ((["?"], [n], [4], ["?"]), ["? == 4", "n == 4", "? == 4"]),
        ((["?"], ["?"], ["?"]), ["let d1 = ? in d1 == ? and d1 == ?"]),
        (([n, n], [m, m]), ["n == m"]),
        (([n, 2 * n], [3, 6]), ["n == 3"]),
        (("tensor<*xf32>", [2, "?"]), ["len(shape1) == 2", "shape1[0] == 2", "shape1[1] == ?"]),
        (("tensor<*xf32>", "memref<*xf32>"), ["shape1 == shape2"]),
        (("tensor<*xf32>", ["shape1"]), ["len(shape1_) == 1", "shape1_[0] == shape1"]),
        (("vector<[4]xf32>", "vector<8xf32>"), ["vscale == 2"]),
    ],
    ids=str,
)
def test_compatible(shapes, conditions):
    answer = compatible(*shapes)
    assert answer and answer.axis is None
    assert texts(answer) == conditions
    assert answer.proved == (not conditions)


@pytest.mark.parametrize(
    ("shapes", "axis", "reason"),
    [
        (([2, 3], [2, 4]), 1, "3 in shape 1 cannot equal 4 in shape 2"),
        (([1], [5]), 0, "1 in shape 1"),
        (([2], ["?"], [3]), 0, "2 in shape 1 cannot equal 3 in shape 3"),
        (([2], "tensor<*xf32>", [3]), 0, "shape 3"),
        (([n], [n + 1]), 0, "n in shape 1 cannot equal n + 1"),
        (([m], [n], [n + 1]), 0, "n in shape 2"),
        (([n, n], [2, 3]), 1, "given that n == 2"),
        (([n, m], [m + 1, n + 1]), 1, "given that"),
        ((["? * 2"], [5]), 0, "? * 2"),
        (([2], [2, 1]), None, "shape 1 has rank 1, but shape 2 has rank 2"),
        (("tensor<*xf32>", [2], [2, 2]), None, "rank"),
        (("f32", "tensor<f32>"), None, "scalar"),
        (("tensor<*xf32>", "f32"), None, "shape 2 is a scalar"),
    ],
    ids=str,
)
def test_incompatible(shapes, axis, reason):
    answer = compatible(*shapes)
    assert not answer and not answer.proved and not answer.conditions
    assert answer.axis == axis
    assert reason in answer.reason
    with pytest.raises(ShapeError) as raised:
        most_specific(*shapes)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.axis, str(copy)) == (axis, answer.reason)


def test_one_any_is_not_known_to_equal_itself():
    unknown = q.Any()
    assert not compatible([unknown], [unknown]).proved
    assert not compatible([unknown + 1], [unknown + 1]).proved
    assert not broadcast([unknown], [unknown]).proved


def test_conditions_hold_the_callers_own_any():
    unknown = q.Any()
    answer = compatible([4, unknown], [4, 3])
    assert (answer.conditions, answer.condition_axes) == ([q.eq(unknown, 3)], [1])
    assert broadcast([unknown], [1]) == reshape([unknown, 4], [-1, 4])[:1] == [unknown]


def test_conditions_on_an_unranked_shape_can_be_evaluated():
    conditions = compatible([2, n], "tensor<*xf32>").conditions
    for shape, fits in [((2, 5), True), ((2, 4), False), ((2,), False), ((2, 5, 1), False)]:
        assert all(evaluate(c, {"n": 5, "len": len, "shape2": shape}) for c in conditions) == fits


def test_options(tmp_path):
    assert compatible([n], [m], assume="n == m").proved
    assert not compatible([n], [m], assume=[n < m])
    assert compatible(["n // 4 * 4"], [n], assume="n % 4 == 0", effort="fast").proved
    assert not compatible(["n * 2"], ["n + n"], builtin=False).proved
    (tmp_path / "my.rules").write_text("op pad(int) -> int\nrule pad-twice: pad(pad(x)) => pad(x)")
    assert compatible("[pad(pad(n))]", "[pad(n)]", rules=tmp_path / "my.rules").proved


def test_compatibility_teaches_the_engine_nothing():
    assert compatible([n], [4])
    assert q.prove("n == 4") is None and compatible([n], [5])


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("tensor<0x4xf32>", "[0, 4]"),
        (" tensor < 4 x ? x index > ", "[4, ?]"),
        ("tensor<2xvector<4x8xbf16>>", "[2]"),
        ("tensor<2xcomplex<f32>>", "[2]"),
        ("tensor<2xf8E4M3FN>", "[2]"),
        ("tensor<3x!quant.uniform<i8<-127:127>:f32, 0.5>>", "[3]"),
        ("tensor<?x8xf64, #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>>", "[?, 8]"),
        ('tensor<8xui8, "a > b">', "[8]"),
        ("memref<4x?xf32, strided<[?, 1], offset: ?>, 3>", "[4, ?]"),
        ("memref<f32, 1>", "[]"),
        ("memref<*xf32, 1>", "memref<*xf32, 1>"),
        ("vector<2x[4]xf32>", "[2, vscale * 4]"),
        ("si32", "si32"),
        ("[]", "[]"),
        ("[min(n, m), t[0], Any,]", "[min(n, m), t[0], ?]"),
        ("(2, n)", "[2, n]"),
    ],
)
def test_text(text, shape):
    read = most_specific(text)
    assert str(read) == str(most_specific(read)) == shape


@pytest.mark.parametrize(
    ("shape", "error", "message"),
    [
        ("", ParseError, "expected a shape"),
        ("n", ParseError, "expected a shape"),
        ("!torch.vtensor<[2],f32>", ParseError, "may or may not have a shape"),
        ("tensor<4>", ParseError, "<shape 2>:1:8: expected a dimension"),
        ("tensor<nx4xf32>", ParseError, "symbolic dimensions go in a list"),
        ("tensor<4xf32", ParseError, "never closed"),
        ("tensor<4xf32 4>", ParseError, "after the element type"),
        ("tensor<4xf32, [>", ParseError, "expected `]`"),
        ("tensor<4xf32>>", ParseError, "after the type"),
        ("tensor<*x4xf32>", ParseError, "element type"),
        ("tensor<-1xf32>", ParseError, "cannot be negative"),
        ("tensor<[4]xf32>", ParseError, "only a vector"),
        ("vector<?xf32>", ParseError, "dynamic"),
        ("vector<*xf32>", ParseError, "unranked"),
        ("[n,", ParseError, "never closed"),
        ("[n,,4]", ParseError, "expected a dimension"),
        ("[(n]", ParseError, r"expected `\)`"),
        ("[n] [m]", ParseError, "after the shape"),
        ("[4, n / 2]", ParseError, "<shape 2, axis 1>:1:3"),
        (["n < 4"], ParseError, "int"),
        ([n < 4], SortError, "<shape 2, axis 0>: expected int"),
        ([None], SortError, r'write "\?"'),
        ([1.5], SortError, "got float"),
        ([True], SortError, "bool"),
        (4, SortError, "expected a list"),
        ({2, 3}, SortError, "got set"),
        ([2, -1], UsageError, "<shape 2, axis 1>: the dimension -1 is negative"),
        (["-1 - abs(n)"], UsageError, "negative"),
    ],
    ids=str,
)
def test_bad_shapes(shape, error, message):
    with pytest.raises(error, match=message):
        compatible([2], shape)


def test_an_array_of_rank_0_is_no_shape():
    class ArrayOfRank0:
        def __iter__(self):
            raise TypeError("iteration over a 0-d array")

    with pytest.raises(SortError, match="<shape 1>: expected a list"):
        compatible(ArrayOfRank0(), [3])


def test_bad_calls():
    with pytest.raises(UsageError, match="at least one shape"):
        compatible()
    with pytest.raises(UsageError, match="unknown option `asume`"):
        broadcast([2], [2], asume="n > 0")
    with pytest.raises(ContradictionError):
        compatible([2], [2], assume=["n > 0", "n < 0"])
    with pytest.raises(UsageError, match="no list of dimensions"):
        len(most_specific("tensor<*xf32>"))


def test_most_specific():
    shape = most_specific("tensor<?x4x?xf32>", [n, m, "?"], "tensor<*xf32>")
    assert str(shape) == "[n, 4, ?]" and shape[:2] == [n, 4] and not shape.proved
    assert most_specific(["n * 4 // 2"], ["n * 4 // 2"]) == [n * 2]


@pytest.mark.parametrize(
    ("shapes", "assume", "result", "conditions"),
    [
        (([8, 1, 6, 1], [7, 1, 5]), None, "[8, 7, 6, 5]", []),
        (([0], [1], []), None, "[0]", []),
        (("f32", [2]), None, "[2]", []),
        (("f32", "i1"), None, "f32", []),
        ((["?"], [5]), None, "[5]", ["let d1 = ? in d1 == 1 or d1 == 5"]),
        ((["?"], [1]), None, "[?]", []),
        ((["?"], ["?"]), None, "[?]", ["let d1 = ? in let d2 = ? in d1 == 1 or d2 == 1 or d1 == d2"]),
        ((["?"], [n]), None, "[?]", ["let d1 = ? in d1 == 1 or n == 1 or d1 == n"]),
        ((["?"], [n]), "n > 1", "[n]", ["let d1 = ? in d1 == 1 or d1 == n"]),
        (([n, 1], [m]), None, "[n, m]", []),
        (([n * 2], [n + n]), None, "[n * 2]", []),
        (([n], [5]), None, "[5]", ["n == 1 or n == 5"]),
        (([n], [5]), "n > 1", "[5]", ["n == 5"]),
        (([n], [2]), "1 <= n <= 2", "[2]", []),
        (([n], [m]), "n == 1", "[m]", []),
        (([n], [m]), None, "[select(n == 1, m, n)]", ["n == 1 or m == 1 or n == m"]),
        (([n], [m]), "n >= 1 and m >= 1", "[max(n, m)]", ["n == 1 or m == 1 or n == m"]),
    ],
    ids=str,
)
def test_broadcast(shapes, assume, result, conditions):
    shape = broadcast(*shapes, assume=assume)
    assert (str(shape), texts(shape), shape.proved) == (result, conditions, not conditions)


def test_broadcast_with_an_unranked_shape():
    shape = broadcast([2], "tensor<*xf32>")
    assert shape.dims is None and not shape.proved
    assert broadcast([1], "tensor<*xf32>").proved


@pytest.mark.parametrize(
    ("shapes", "axis"),
    [
        (([4, 2], [3]), 1),
        (([0], [2]), 0),
        (([2], ["?"], [3]), 0),
        (([2], "tensor<*xf32>", [3]), 0),
        (([2 * n], [3]), 0),
    ],
    ids=str,
)
def test_broadcast_mismatch(shapes, axis):
    with pytest.raises(ShapeError, match=f"axis {axis}: .* does not broadcast with"):
        broadcast(*shapes)


@pytest.mark.parametrize(
    ("old", "new", "result", "conditions"),
    [
        ("[b, 4, p + l, 8]", "[b * 4, -1, 8]", "[b * 4, p + l, 8]", []),
        ([2, 3, 4], [4, -1], "[4, 6]", []),
        ([2, 3, 4], [6, 4], "[6, 4]", []),
        ([], [-1], "[1]", []),
        ([1, 1], [], "[]", []),
        ([0, 3], [-1, 2], "[0, 2]", []),
        ([n, m], [m * n], "[m * n]", []),
        ([4 * n + 4], [n + 1, -1], "[n + 1, 4]", []),
        ([n, 12], [-1, 8], "[n * 3 // 2, 8]", ["n % 2 == 0"]),
        ([n], [m, -1], "[m, n // m]", ["m != 0 and n % m == 0"]),
        ([n, 4], [8], "[8]", ["n == 2"]),
        (["?", 4], [-1], "[? * 4]", []),
        (["?", 4], [-1, 8], "[? // 2, 8]", ["? % 2 == 0"]),
        (["?", 4], ["?", 4], "[?, 4]", ["? == ?"]),
        (["?", 4], ["?", -1], "[?, ?]", ["let d = ? in d != 0 and ? * 4 % d == 0"]),
    ],
    ids=str,
)
def test_reshape(old, new, result, conditions):
    shape = reshape(old, new)
    assert (str(shape), shape.proved) == (result, not conditions)
    for got, wanted in zip(texts(shape), conditions, strict=True):
        points = ({"n": a, "m": b} for a in range(9) for b in range(9))
        assert got == wanted or all(evaluate(q.eq(got, wanted), point) for point in points)


def test_reshape_under_assumptions_and_of_unranked_shapes():
    assert reshape([n], [-1, 4], assume="n % 4 == 0").proved
    shape = reshape("tensor<*xf32>", [2, -1])
    assert str(shape) == "[2, ?]" and not shape.proved


@pytest.mark.parametrize(
    ("old", "new", "error", "message"),
    [
        ([2, 3], [4, 2], ShapeError, "has 6 elements, but shape 2 has 8"),
        ([2, 3], [4, -1], ShapeError, "axis 1: shape 1 has 6 elements, which is not a multiple of 4"),
        ([2 * n + 1], [2, -1], ShapeError, "not a multiple of 2"),
        ([n], [n + 1], ShapeError, "elements"),
        (["?", 2], [5], ShapeError, "elements"),
        ([0, 3], [0, -1], ShapeError, "cannot be inferred"),
        ("f32", [1], ShapeError, "scalar"),
        ([4], [-1, -1], UsageError, "axes 0 and 1 are -1"),
        ([4], [-2, 2], UsageError, "-2 is negative"),
        ([-1], [4], UsageError, "<shape 1, axis 0>"),
    ],
    ids=str,
)
def test_reshape_errors(old, new, error, message):
    with pytest.raises(error, match=message):
        reshape(old, new)


def concrete_compatible(*shapes):
    return shapes[0] if all(shape == shapes[0] for shape in shapes) else None


def concrete_broadcast(*shapes):
    sizes = [set(column) - {1} for column in itertools.zip_longest(*map(reversed, shapes), fillvalue=1)]
    return None if any(len(size) > 1 for size in sizes) else [max(size, default=1) for size in reversed(sizes)]


def concrete_reshape(old, new):
    """Raises ZeroDivisionError where any size would do for the -1."""
    filled = [math.prod(old) // -math.prod(new) if dim == -1 else dim for dim in new]
    return filled if math.prod(filled) == math.prod(old) else None


def anys_in(expr):
    return [expr] if expr.op is ops.ANY else [found for arg in expr.args for found in anys_in(arg)]


@pytest.mark.parametrize(
    ("symbolic", "concrete"),
    [(most_specific, concrete_compatible), (broadcast, concrete_broadcast), (reshape, concrete_reshape)],
)
def test_conditions_hold_exactly_where_concrete_shapes_fit(symbolic, concrete):
    rng = random.Random(0)
    fitted = 0
    for _ in range(80):
        anys = [q.Any(), q.Any(), q.Any()]
        pool = [*map(q.parse, ["0", "1", "2", "3", "n", "m", "n + 1", "n * 2", "m // 2"] * 2), *anys[:2], anys[2] * 2]
        rng.shuffle(pool)
        rank = rng.randint(1, 2)
        shapes = [[pool.pop() for _ in range(rank)] for _ in range(2 if symbolic is reshape else rng.randint(2, 3))]
        if symbolic is reshape and rng.random() < 0.7:
            shapes[1].append(q.parse("-1"))
        try:
            answer = symbolic(*shapes, effort="fast")
        except ShapeError:
            answer = None
        for condition in answer.conditions if answer else ():
            assert len(anys_in(condition)) == len(set(anys_in(condition)))
        for _ in range(60):
            point = {key: rng.randint(0, 3) for key in ["n", "m", *anys]}
            try:
                wanted = concrete(*([evaluate(dim, point) for dim in shape] for shape in shapes))
            except ZeroDivisionError:
                continue
            fits = answer is not None and all(evaluate(condition, point) for condition in answer.conditions)
            assert fits == (wanted is not None), (shapes, point)
            fitted += fits
            for dim, size in zip(answer, wanted, strict=True) if fits else ():
                unknown = isinstance(dim, q.Expr) and dim.op is ops.ANY and dim not in anys
                assert unknown or (dim if isinstance(dim, int) else evaluate(dim, point)) == size, (shapes, point)
    assert fitted > 100


def test_vscale_is_at_least_one():
    assert not compatible("vector<[4]xf32>", "vector<[8]xf32>")


@pytest.mark.parametrize("text", ["vector<0xf32>", "vector<2x[0]xf32>"])
def test_a_vector_is_not_empty(text):
    with pytest.raises(q.QuotientError, match="dimension of 0"):
        compatible(text, text)


def test_a_huge_dimension_is_printed():
    assert repr(Shape((10**5000, 2))) == f"[1{'0' * 5000}, 2]"
