"""Lowering's recorded steps, carried out again on an expression as it is written.

A step was taken on a normal form, which may not show in the expression. The rule `x // d * d + x % d => x` fires on
`x % 4 + y + x // 4 * 4`, in which its left side is no subterm. So before each step, the parts that it changes are
looked for in the expression, up to ring arithmetic. If they are not there, a `normalise` edit regroups the subterm so
that they are, here into `y + (x // 4 * 4 + x % 4)`. What is equal up to ring arithmetic is decided by `Forms`, as the
checker decides it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from quotient.core.context import Contexts
from quotient.core.derivation.edits import Chain, Use
from quotient.core.rewriting.lowering import Lowering
from quotient.core.rewriting.steps import Builtin, Change, Descent, History, Inherited, Match, Plain, RewriteStep
from quotient.core.terms.spelling import Spell, joined, spell_over
from quotient.core.terms.term import GROUP, HELD, SEALED, Term, is_comparison
from quotient.core.tuning import MAX_HEIGHT
from quotient.ir import ops
from quotient.ir.expr import Expr, postorder, replace, var
from quotient.ir.forms import Forms
from quotient.ir.paths import Path, at, negation, put, toward
from quotient.rules.patterns import instance

# Gives the comparison that a sum stands for. `a < b` is compared as `b - a - 1`, which is no subterm of it.
View: TypeAlias = Callable[[Term], Term] | None

_RING = frozenset((ops.ADD, ops.SUB, ops.MUL, ops.NEG, ops.BITNOT))
_COMPARED = _RING | {ops.NOT, ops.LT, ops.LE, ops.GT, ops.GE, ops.EQ, ops.NE}
_HOLE = "\0hole"


class Replay(Chain):
    """Turns the recorded steps on normal forms into edits of an expression as it is written.

    While a term is followed at a path, the subterm there differs from it only as `normalise` allows.

    A step is made in place if the subterm has the parts that it changes. If not, the subterm is regrouped first.
    """

    def __init__(self, lowering: Lowering, contexts: Contexts, forms: Forms, start: Expr) -> None:
        super().__init__(start)
        self._lowering = lowering
        self._algebra = lowering.algebra
        self._spell = lowering.spell
        self._forms = forms
        self._branch = contexts.branch

    def lower(self, expr: Expr) -> None:
        """Add the edits of both passes over `expr`, from which the current expression differs only by normalising."""
        lowering = self._lowering
        term = lowering.convert(expr)
        if lowering.shortened:
            self._shorten(expr)
        normal = lowering.normalise(term)
        self.follow((), term, normal, lowering.normalise)
        self.finish(normal)

    def finish(self, term: Term) -> None:
        """Add the edits of the second pass over a term, which end in its usual spelling."""
        finished = self._lowering.finish(term)
        self.follow((), term, finished, self._lowering.finish)
        self.edit((), self._spell(finished), Builtin.NORMALISE)

    def _shorten(self, root: Expr) -> None:
        """Add the edits of the lower parts of a very deep input, which were rewritten while it was being read."""
        lowering = self._lowering
        found: list[tuple[Path, Expr]] = []
        for path, node in toward(root, lowering.shortened.__contains__, last_first=True):
            self.spend(1 + len(path) // MAX_HEIGHT)
            if node in lowering.shortened:
                found.append((path, node))
        for path, node in reversed(found):
            tall = lowering.shortened[node]
            normal = lowering.normalise(tall)
            self.follow(path, tall, normal, lowering.normalise)
            if lowering.convert(node).op is SEALED:
                self.follow(path, normal, lowering.finish(normal), lowering.finish)

    def follow(self, path: Path, term: Term, goal: Term, context: History, view: View = None) -> None:
        """Add the edits of a context's steps from `term`, which stands at `path`, to `goal`."""
        while term is not goal:
            self.spend(1)
            step = context.steps[term]
            if isinstance(step, Inherited | Descent):
                self.descend(path, term, step, view)
            elif isinstance(step, Match):
                self.match(path, term, step, context, view)
            elif step.reason is not Builtin.NORMALISE:
                self._plain(path, term, step, context, view)
            term = step.after

    def _plain(self, path: Path, term: Term, step: Plain, context: History, view: View) -> None:
        for place in self._isolate(path, term, step.after, view):
            if step.reason is Builtin.PROJECT or step.reason is Builtin.INLINE:
                self.edit(place, self._spell(term), Builtin.NORMALISE)  # so that the tuple or binder is in plain sight
            self.edit(place, self._speller(place)(step.after), step.reason, self._branch(context.facts))

    def match(self, path: Path, term: Term, match: Match, context: History, view: View = None) -> None:
        """Add the edits of one rule's match in a term."""
        rule, algebra, say = match.rule, self._algebra, self._speller(path)
        bindings = dict(zip(rule.variables, map(say, match.bindings), strict=True))
        old, new = instance(rule.rewrite.lhs, bindings), instance(rule.rewrite.rhs, bindings)
        normal = rule.build([algebra, term, None, *match.bindings])
        if match.negated:
            old, new = negation(old), say(algebra.negate(normal))
        elif normal.cost < new.cost and rule.is_shipped:
            new = say(normal)
        if term.op is ops.ADD or term.op is ops.MUL:
            places = self._in_sum(path, old, new, match.scale, match.others[0], match.after, view)
        else:
            places = []
            for whole in self._isolate(path, term, match.after, view):
                places += self._among_operands(whole, term, old, new, match) if match.others else [whole]
        for place in places:
            self.edit(place, new, Use(rule, bindings, negated=match.negated), self._branch(context.facts))

    def _isolate(self, path: Path, term: Term, after: Term, view: View) -> list[Path]:
        """Return the places where a term stands as a subterm of its own, after regrouping if need be."""
        if view is None:
            return [path]
        old = self._speller(path)(term)
        return self._in_sum(path, old, self._spell(after), None, self._algebra.zero, after, view)

    def _in_sum(
        self, path: Path, old: Expr, new: Expr, scale: Term | None, rest: Term, after: Term, view: View
    ) -> list[Path]:
        """Return the places where `old` stands in `scale * old + rest`, after regrouping if need be."""
        algebra, seen = self._algebra, view or (lambda term: term)
        places = self._find(path, [old], _COMPARED if view else _RING)[0]
        if self._gives(path, [(place, new) for place in places], seen(after)):
            return places
        hole = algebra.leaf(var(_HOLE))
        frame = seen(algebra.add(hole if scale is None else algebra.grouped_product(hole, scale), rest))
        return self._regroup(path, spell_over(frame, self._speller(path)), {hole.value: old})[0]

    def _among_operands(self, path: Path, term: Term, old: Expr, new: Expr, match: Match) -> list[Path]:
        for place in self._find(path, [old], frozenset([term.op]))[0]:
            if self._gives(path, [(place, new)], match.after):
                return [place]
        others, hole = match.others, var(_HOLE, term.sort)
        pairs = enumerate(zip(others, term.args, strict=False))
        first = next((number for number, (other, operand) in pairs if other is not operand), len(others))
        operands = list(map(self._speller(path), others))
        operands.insert(first, hole)
        return self._regroup(path, joined(term.op, operands), {hole: old})[0]

    def descend(self, path: Path, term: Term, step: RewriteStep, view: View = None) -> None:
        """Add the edits of a step that rewrote a term's children."""
        algebra = self._algebra
        if isinstance(step, Inherited):
            self.follow(path, term, step.after, step.context, view)
        elif not isinstance(step, Descent):  # factoring, which is ring arithmetic
            return
        elif term.op is GROUP or is_comparison(term):
            (change,) = step.changes
            if term.op is not GROUP:
                view = lambda side: algebra.compare(term.op, algebra.shift(side, -step.offset))  # noqa: E731
            self.follow(path, change.before, change.after, change.context, view)
        elif term.op is ops.ADD or term.op is ops.MUL:
            self._follow_all(self._atoms(path, term, step, view), step.changes)
        else:
            for whole in self._isolate(path, term, step.after, view):
                self._follow_all(self._arguments(whole, term, step), step.changes)

    def _follow_all(self, places: Sequence[Sequence[Path]], changes: Sequence[Change]) -> None:
        for paths, change in zip(places, changes, strict=True):
            for path in paths:
                self.follow(path, change.before, change.after, change.context)

    def _atoms(self, path: Path, term: Term, step: Descent, view: View) -> list[list[Path]]:
        """Return the places of each changed atom of a polynomial."""
        seen = view or (lambda term: term)
        changed = [change for change in step.changes if change.before is not change.after]
        olds = [self._spell(change.before) for change in changed]
        found = self._find(path, olds, _COMPARED if view else _RING)
        trial = [(p, self._spell(change.after)) for paths, change in zip(found, changed, strict=True) for p in paths]
        if not self._gives(path, trial, seen(step.after)):
            say = self._speller(path)
            holes = {change.before: var(f"{_HOLE} {number}") for number, change in enumerate(changed)}
            frame = spell_over(seen(term), lambda atom: holes[atom] if atom in holes else say(atom))
            found = self._regroup(path, frame, {hole: say(atom) for atom, hole in holes.items()})
        places = iter(found)
        return [[] if change.before is change.after else next(places) for change in step.changes]

    def _arguments(self, path: Path, term: Term, step: Descent) -> list[list[Path]]:
        """Return the places of each argument of an operator that is not a sum or a product."""
        op, forms = term.value if term.op is HELD else term.op, self._forms
        olds = [self._spell(change.before) for change in step.changes]
        for core in self._cores(path, op):
            node = at(self.current, core)
            spots = self._operands(core) if term.op.associative else [(*core, n) for n in range(len(node.args))]
            unused = [(spot, forms(at(self.current, spot))) for spot in spots]
            found: list[list[Path]] = []
            for old in olds:
                entry = next((e for e in (unused if op.commutative else unused[:1]) if e[1] == forms(old)), None)
                found.append([] if entry is None else [unused.pop(unused.index(entry))[0]])
            pairs = list(zip(found, step.changes, strict=True))
            if all(paths or change.before is change.after for paths, change in pairs) and self._gives(
                path, [(p, self._spell(change.after)) for paths, change in pairs for p in paths], step.after
            ):
                return found
        say = self._speller(path)
        parts = {var(f"{_HOLE} {number}", arg.sort): say(arg) for number, arg in enumerate(term.args)}
        holes = iter(parts)
        return self._regroup(path, spell_over(term, lambda _: next(holes)), parts)

    def _cores(self, path: Path, op: ops.Op) -> list[Path]:
        """Return where the operator is applied at a place, or under the `+ 0` and the like that stand there."""
        found, stack = [], [(path, at(self.current, path))]
        while stack:
            place, node = stack.pop()
            self.spend(1)
            if node.op is op:
                found.append(place)
            elif node.op in _RING or node.op is ops.NOT:
                stack += [((*place, number), arg) for number, arg in enumerate(node.args)]
        return found

    def _operands(self, path: Path) -> list[Path]:
        root = at(self.current, path)
        found, stack = [], [(path, root)]
        while stack:
            place, node = stack.pop()
            self.spend(1)
            if node.op is root.op:
                stack += [((*place, 1), node.args[1]), ((*place, 0), node.args[0])]
            else:
                found.append(place)
        return found

    def _find(self, path: Path, parts: Sequence[Expr], through: frozenset[ops.Op]) -> list[list[Path]]:
        """Return for each part the outermost places that have it, looking only through some operators."""
        forms = self._forms
        found: dict[int, list[Path]] = {forms(part): [] for part in parts}
        stack = [(path, at(self.current, path))]
        while stack:
            place, node = stack.pop()
            self.spend(1 + len(place) // MAX_HEIGHT)
            if forms(node) in found:
                found[forms(node)].append(place)
            elif node.op in through:
                stack += [((*place, number), node.args[number]) for number in reversed(range(len(node.args)))]
        return [found.pop(forms(part), []) for part in parts]

    def _gives(self, path: Path, replacements: list[tuple[Path, Expr]], goal: Term) -> bool:
        trial = at(self.current, path)
        for place, new in replacements:
            trial = put(trial, place[len(path) :], new)
        return bool(replacements) and self._forms.same(trial, self._spell(goal))

    def _regroup(self, path: Path, frame: Expr, parts: dict[Expr, Expr]) -> list[list[Path]]:
        """Write the frame, with each part in its hole, and tell where those are."""
        self.edit(path, replace(frame, parts), Builtin.NORMALISE)
        found: dict[Expr, list[Path]] = {hole: [] for hole in parts}
        for place, node in toward(frame, parts.__contains__):
            if node in parts:
                found[node].append(path + place)
        return list(found.values())

    def _speller(self, path: Path) -> Spell:
        """Return a function that spells terms as the subterm at a place has them, where that costs no more."""
        forms, spell = self._forms, self._spell
        written: dict[int, Expr] = {}
        for node in postorder(at(self.current, path)):
            if node.args and node.cost < written.setdefault(forms(node), node).cost:
                written[forms(node)] = node
        said: dict[Term, Expr] = {}

        def say(term: Term) -> Expr:
            if term not in said:
                own = written.get(forms(spell(term))) if term.args else None
                said[term] = own if own is not None and own.cost <= term.cost else spell_over(term, say)
            return said[term]

        return say
