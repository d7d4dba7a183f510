"""The text of the egglog program.

The e-graph proper is two constructors: `Term`, the class of a term number, and `Apply`, a code over two classes.
A code stands for a head at one arity. A leaf is applied to itself, so that it is congruent to no other leaf; one child
is given twice; and more than two are paired up under link codes.

Patterns match on views, one table for each code, which hold the same nodes with each class replaced by its name. So a
match is plain integers from the start, and it is new exactly when one of its rows is, whichever ids egglog chose
inside.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypeVar

from quotient.saturation.terms import Hole, Shape

_Operand = TypeVar("_Operand")

LITERAL = 0  # the code of the leaf that marks a class as holding a literal


class Codes(dict[tuple[int, int], int]):
    """A code for each (head, arity), given out on demand. Negative arities are those of links."""

    def __missing__(self, key: tuple[int, int]) -> int:
        code = self[key] = len(self) + 1
        return code


class View(NamedTuple):
    """The table of one code's nodes, as (class, *children).

    A `Plain` view has them as they are, and `Either` in both orders, which spares a rule for each way of swapping.
    `Twin` has those whose two children are one class, as if they had one child. It keeps a variable from occurring
    twice in an atom, where egglog 13 would match deleted rows.
    """

    code: int
    arity: int  # 0, 1 or 2
    kind: Literal["Plain", "Either", "Twin"] = "Plain"

    @property
    def name(self) -> str:
        return f"{self.kind}{self.code}"


def pair_up(operands: Sequence[_Operand], link: Callable[[_Operand, _Operand], _Operand]) -> Sequence[_Operand]:
    """Reduce operands to at most two. The tree is balanced, because congruence closure climbs one level a pass."""
    while len(operands) > 2:
        odd = operands[len(operands) // 2 * 2 :]
        operands = [*map(link, operands[::2], operands[1::2]), *odd]
    return operands


class Pattern:
    """A shape flattened into a join of views."""

    def __init__(self, shape: Shape, codes: Codes) -> None:
        self._atoms: list[tuple[View, tuple[str, ...]]] = []
        self._holes: set[int] = set()
        self._root = self._flatten(shape, codes)
        self.views = {view for view, _ in self._atoms}
        self.needs = sum({1 << view.code for view in self.views})  # a bit for each code without which it cannot match
        self.width = 2 + len(self._holes)  # of a match

    def rule(self, index: int) -> str:
        """The ruleset `pattern{index}`, which logs matches in `Found{width}`."""
        # Parents go first, or egglog 13 starts a large join with a cross product of unrelated children.
        atoms = dict.fromkeys(reversed(self._atoms))
        body = " ".join(f"({view.name} {' '.join(columns)})" for view, columns in atoms)
        holes = " ".join(f"h{number}" for number in sorted(self._holes))
        return f"""
            (ruleset pattern{index})
            (rule ({body}) ((set (Found{self.width} {index} {self._root} {holes}) ())) :ruleset pattern{index})"""

    def _flatten(self, shape: Shape | Hole, codes: Codes) -> str:
        if isinstance(shape, Hole):
            self._holes.add(shape.number)
            variable = f"h{shape.number}"
            if shape.literal:
                self._atoms.append((View(LITERAL, 0), (variable,)))
            return variable
        head, arity = shape.head, len(shape.children)
        children = pair_up(
            [self._flatten(child, codes) for child in shape.children],
            lambda left, right: self._join(codes[head, -arity], (left, right)),
        )
        return self._join(codes[head, arity], children, shape.commutative and arity == 2)

    def _join(self, code: int, children: Sequence[str], commutative: bool = False) -> str:
        if len(children) == 2 and children[0] == children[1]:
            view, children = View(code, 1, "Twin"), children[:1]
        else:
            view = View(code, len(children), "Either" if commutative else "Plain")
        variable = f"c{len(self._atoms)}"
        self._atoms.append((view, (variable, *children)))
        return variable


def prelude(viewed: int) -> str:
    """The e-graph and its rulesets. Only the codes below `viewed` occur in patterns.

    `load` consumes the input tables, `name` logs what has changed, `refresh` consumes those logs, and `wipe` deletes
    everything. A rule sees only the rows that are new since it last ran, which is enough for one that deletes them all.
    """
    return f"""
        (sort Class)
        (constructor Term (i64) Class)
        (constructor Apply (i64 Class Class) Class)
        (function Name (Class) i64 :merge (min old new))

        (function Nodes (i64 i64 i64) i64 :no-merge)
        (function Unions (i64 i64) i64 :no-merge)
        (ruleset load)
        (rule ((= b (Nodes n code a)))
              ((let c (Term n)) (union c (Apply code (Term a) (Term b))) (set (Name c) n) (delete (Nodes n code a)))
              :ruleset load)
        (rule ((= unused (Unions a b)))
              ((let c (Term a)) (union c (Term b)) (set (Name c) a) (delete (Unions a b)))
              :ruleset load)

        (function Moved (i64) i64 :no-merge)
        (function Fresh (i64 i64 i64 i64) Unit :no-merge)
        (ruleset name)
        (rule ((= x (Name (Term n))) (!= x n)) ((set (Moved n) x)) :ruleset name)
        (rule ((= x (Name (Apply code a b))) (< code {viewed}) (= y (Name a)) (= z (Name b)))
              ((set (Fresh code x y z) ()))
              :ruleset name)

        (ruleset refresh)
        (rule ((= x (Moved n))) ((delete (Moved n))) :ruleset refresh)
        (rule ((Fresh code x y z)) ((delete (Fresh code x y z))) :ruleset refresh)

        (ruleset drain)

        (ruleset wipe)
        (rule ((= c (Term n))) ((delete (Term n))) :ruleset wipe)
        (rule ((= c (Apply code a b))) ((delete (Apply code a b))) :ruleset wipe)
        (rule ((= x (Name c))) ((delete (Name c))) :ruleset wipe)"""


def view_table(view: View) -> str:
    """A view, with its own parts of `refresh` (add fresh rows, drop those with an outdated name) and of `wipe`."""
    name, columns = view.name, "xyz"[: view.arity + 1]
    row = f"({name} {' '.join(columns)})"
    swapped = f"(set ({name} x z y) ())" if view.kind == "Either" else ""
    twins = "(<= y z) (>= y z)" if view.kind == "Twin" else ""
    drops = "".join(f"(rule ((= new (Moved {c})) {row}) ((delete {row})) :ruleset refresh{name})" for c in columns)
    return f"""
        (function {name} ({"i64 " * len(columns)}) Unit :no-merge)
        (ruleset refresh{name})
        (rule ((Fresh {view.code} x y z) {twins}) ((set {row} ()) {swapped}) :ruleset refresh{name})
        {drops}
        (ruleset wipe{name})
        (rule ({row}) ((delete {row})) :ruleset wipe{name})"""


def match_table(width: int) -> str:
    """The log of the matches of one width, which `drain` empties."""
    row = f"(Found{width} {' '.join(f'x{column}' for column in range(width))})"
    return f"""
        (function Found{width} ({"i64 " * width}) Unit :no-merge)
        (rule ({row}) ((delete {row})) :ruleset drain)"""
