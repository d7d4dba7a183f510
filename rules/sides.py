"""Reading the sides and guards of a rule or a fact, and checking their sizes, variables and sorts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from quotient.ir import limits, mistakes, ops
from quotient.ir.declared import DeclaredOp, Property, is_external
from quotient.ir.errors import ParseError
from quotient.ir.expr import HAS_BINDER, IMPURE, TRUE, var
from quotient.ir.grammar import Context, Reader
from quotient.ir.inference import Inference, place_of
from quotient.ir.lexer import Tokens, brief
from quotient.ir.ops import BOOL, Sort
from quotient.ir.source import Diagnostic, Span
from quotient.rules.layout import Statement
from quotient.rules.model import Rule
from quotient.rules.patterns import solved_literals
from quotient.rules.premises import MisplacedError, with_premises

_ONE_WAY = "write `=>` for a rule that runs from left to right only"


class SideReader(Reader):
    """Reads the patterns within one statement, and adds to `problems` those mistakes after which it can go on."""

    def __init__(
        self,
        statement: Statement,
        operators: Mapping[str, DeclaredOp],
        sorts: Collection[Sort],
        problems: list[Diagnostic],
    ) -> None:
        whole = statement.span
        super().__init__(Tokens(whole.source, whole.start, whole.end, comments=True), operators)
        has_comment = whole.source.text.find("#", whole.start, whole.end) >= 0
        self.whole = Span(whole.source, whole.start, self.tokens.starts[-1]) if has_comment else whole
        self._comment = statement.comment
        self._sorts = sorts
        self._problems = problems

    def _pattern(self, context: Context) -> range:
        """Read one side or the guard, and give the places of its nodes. The root is the last."""
        start, middles = len(self.nodes), len(self.middles)
        nodes = range(start, self.expression(context) + 1)
        size = len(nodes)
        if len(self.middles) > middles and size <= limits.MAX_PATTERN_NODES:  # a chain's middle counts twice
            sizes: dict[int, int] = {}
            for node in nodes:
                size = sizes[node] = 1 + sum(sizes[arg] for arg in self.nodes[node][1])
        if size > limits.MAX_PATTERN_NODES:
            message = f"the pattern has more than the limit of {limits.MAX_PATTERN_NODES} nodes"
            raise ParseError(Diagnostic(message, self.span(nodes[-1]), "split the rule into smaller ones"))
        if len(nodes) > limits.MAX_PATTERN_DEPTH and self._depth(nodes) > limits.MAX_PATTERN_DEPTH:
            message = f"the pattern is nested deeper than the limit of {limits.MAX_PATTERN_DEPTH}"
            raise ParseError(Diagnostic(message, self.span(nodes[-1]), "split the rule into smaller ones"))
        for node in nodes if context is Context.GUARD else ():
            if (op := self.nodes[node][0]) is ops.LET or op is ops.LAMBDA:
                message = f"a guard cannot hold a `{'let' if op is ops.LET else 'lambda'}`"
                raise ParseError(Diagnostic(message, self.span(node), "write it out, with the rule's own variables"))
        return nodes

    def _with_parts(
        self, model: Rule, lhs: range, rhs: range | None, guard: range | None, unless: range | None
    ) -> Rule:
        """Return a rule or a fact with its sides and guards, once their variables and sorts are checked."""
        problems = len(self._problems)
        unbound = self._check_variables(lhs, rhs or range(0), guard or range(0), unless or range(0), model.both_ways)
        inference = Inference(pattern=True)
        try:
            inference.add(self)
            if isinstance(top := self.nodes[lhs[-1]][0], DeclaredOp):  # or an integer could be taken as a rational
                inference.require(self, lhs[-1], top.result)
            if rhs:
                inference.require(self, rhs[-1], inference.term(self, lhs[-1]))
            for condition in filter(None, (guard, unless)):
                inference.require(self, condition[-1], BOOL)
            built = inference.build(self)
        finally:
            self._check_bare_sides(model, lhs[-1], (rhs or lhs)[-1], inference.variables())
        left, right = built[lhs[-1]], built[rhs[-1]] if rhs else TRUE
        rule = replace(model, lhs=left, rhs=right, guard=built[guard[-1]] if guard else None)
        rule = replace(rule, unless=built[unless[-1]]) if unless else rule
        try:
            rewrites = [found for way in rule.rewrites for found in with_premises(way)]
        except MisplacedError as error:
            if len(self._problems) == problems:  # or it only repeats one
                self._report(error.message, place_of(error.part, built), error.hint)
            return rule
        if unbound and not rewrites[0].premises:
            is_plain = not ((left.flags | right.flags) & (HAS_BINDER | IMPURE) or rewrites[0].needs_egraph)
            solved = solved_literals(left, rule.guard) if is_plain else {}
            for literal, node in unbound.items():
                if var(literal) not in solved:
                    message = f"unbound variable `{brief(literal)}`: the left side does not bind it"
                    hint = f"a guard binds it by a clause `term == {brief(literal)}`, with built-in operators only"
                    self._report(message, node, hint + ", in a rule that holds no binder and nothing impure")
        return rule

    def _check_bare_sides(self, rule: Rule, lhs: int, rhs: int, sorts: Mapping[str, Sort]) -> None:
        """Report a side that is matched and is a bare variable, unless a declared sort keeps it within bounds."""

        def matches_everything(side: int) -> bool:
            op, _, name, _, _ = self.nodes[side]
            return op is ops.VAR and (name[0] == "$" or sorts.get(name) not in self._sorts)

        if matches_everything(lhs):
            hint = "add an operator; a bare variable must have a declared sort"
            self._report("the left side is a bare variable, which would match every term", lhs, hint)
        elif rule.replacing and self.nodes[lhs][0].params is None and not self.nodes[lhs][1]:
            self._report("a `replacing` rule needs an operator to replace", lhs, "leave `replacing` out")
        if rule.both_ways and matches_everything(rhs):
            self._report("the right side of `<=>` is a bare variable, which would match every term", rhs, _ONE_WAY)

    def _depth(self, nodes: range) -> int:
        depths: dict[int, int] = {}
        for node in nodes:
            depths[node] = 1 + max((depths[arg] for arg in self.nodes[node][1]), default=0)
        return depths[nodes[-1]]

    def _free(self, nodes: Iterable[int]) -> dict[str, int]:
        """Return the first occurrence of each free variable."""
        found: dict[str, int] = {}
        for node in nodes:
            if self.nodes[node][0] is ops.VAR:
                found.setdefault(self.nodes[node][2], node)
        return found

    def _matched_in(self, guard: range) -> dict[str, int]:
        """Return the variables that a guard may bind: those in the pattern of an `is`, or in a relation's arguments."""
        found: dict[str, int] = {}
        for node in guard:
            op, args = self.nodes[node][:2]
            if op is ops.IS or (isinstance(op, Property) and op.is_relation):
                first = self.nodes[args[1] if op is ops.IS else node][3]
                found |= self._free(n for n in range(guard.start, node) if self.nodes[n][3] >= first)
        for name, node in found.items():
            if name in self._declared and self._texts[self.nodes[node][3]] == name:
                hint = f"write `{name}({'...' if self._declared[name].params else ''})`"
                self._report(f"`{name}` is an operator, but here it would match any term", node, hint)
        return found

    def _check_variables(self, lhs: range, rhs: range, guard: range, unless: range, both_ways: bool) -> dict[str, int]:
        """Report what is unbound, but return the literals that a clause `term == $q` may bind, with a place."""
        left, right, tested = self._free(lhs), self._free(rhs), self._free(guard)
        bound = left | self._matched_in(guard)
        uses = Counter(self.nodes[node][2] for node in guard if self.nodes[node][0] is ops.VAR)
        reads = any(isinstance(op := self.nodes[node][0], Property) or is_external(op) for node in guard)
        wanted = {name: node for name, node in tested.items() if reads and uses[name] > 1} | right
        literals = {
            n: node for n, node in wanted.items() if n[0] == "$" and n in tested.keys() - bound and not both_ways
        }
        own = self._matched_in(unless)
        excepted = {name: node for name, node in self._free(unless).items() if name not in own}
        for name, node in (excepted | tested | right).items():
            if name not in bound and name not in literals:
                twin = name[1:] if name.startswith("$") else "$" + name
                hint = mistakes.did_you_mean(twin if twin in bound else name, bound)
                if name in self._declared:
                    hint = f"write `{name}({'...' if self._declared[name].params else ''})`"
                elif name in own:
                    hint = "what an `unless` matches is known only there: match it after `if`"
                elif not hint and name[0] != "$":
                    hint = f"match it there, or in a guard such as `if x is f({brief(name)})`"
                self._report(f"unbound variable `{brief(name)}`: the left side does not bind it", node, hint)
        if both_ways:
            for name, node in left.items():
                if name not in right:
                    message = f"unbound variable `{brief(name)}`: from right to left, nothing binds it"
                    self._report(message, node, _ONE_WAY)
        return literals

    def _report(self, message: str, node: int, hint: str) -> None:
        self._problems.append(Diagnostic(message, self.span(node), hint))
