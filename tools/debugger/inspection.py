"""Looking into one moment of a session: classes, facts and patterns."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from quotient.core import ANYTHING, EMPTY, CompiledRule, Context, meet
from quotient.ir import ops
from quotient.ir.errors import ContradictionError, UsageError
from quotient.ir.expr import TRUE, Expr, make, with_args
from quotient.ir.identities import Identities
from quotient.ir.parser import Item, parse_input, parse_pattern
from quotient.ir.scope import free_variables
from quotient.ir.source import Source, Span
from quotient.proof.wording import told_value
from quotient.rules.model import Rule
from quotient.saturation.graph import Graph, properties_in
from quotient.tools.debugger.session import Session

_MAX_GROUPINGS = 4  # of one term


class Moment:
    """Until there is an e-graph, each subterm of the expression is a class of its own."""

    def __init__(self, session: Session) -> None:
        self._recording = recording = session.recording
        self._core = recording.core
        if session.has_graph:
            assert recording.search is not None
            self._graph, self.restore = recording.search.graph_after(session.iteration), recording.core.restore
            self.classes = recording.classes(session.iteration)
            self.root = self._graph.classes[recording.search.root]
        else:
            identities, self._graph = Identities([session.current]), Graph()
            self.root = self._graph.add(identities.exprs[0])
            self.classes, self.restore = self._graph.contents(), identities.restore
        self.state = recording.state(session.iteration)
        self.best = self.state.best if session.has_graph else self.classes.best

    def members(self, owner: int) -> list[tuple[Expr, float | None, bool]]:
        """Return the nodes of an e-class as terms, cheapest first, each with its cost and whether it is replaced."""
        classes = self.classes
        nodes = (node for node in classes.nodes if node.owner == owner)
        terms = {with_args(n.term, [self.best[kid] for kid in n.children]): n in classes.replaced for n in nodes}
        found = [(term, self.state.cost(term), is_replaced) for term, is_replaced in terms.items()]
        return sorted(found, key=lambda row: (row[2], math.inf if row[1] is None else row[1]))

    def properties(self, owner: int) -> Iterator[tuple[Expr, Expr]]:
        """Yield each property whose first argument is in an e-class, with its value."""
        state = self.state
        own = state.contents.find(self.best[owner])
        for op, args, value in properties_in(state.contents):
            if args[:1] == (own,):
                read = make(op, (self.best[owner], *[state.best[arg] for arg in args[1:]]), None, op.result)
                yield self.restore(read), TRUE if value is None else self.restore(state.contents.simplest(value))

    def find(self, text: str) -> int:
        """Return the e-class that is named by `#number` or by one of its terms."""
        if text.startswith("#"):
            number = int(text[1:]) if text[1:].isdecimal() and len(text) < 12 else -1
            if not 0 <= number < len(self._graph):
                raise UsageError(f"there is no class {text} at this point; `classes` lists them")
            return self._graph.classes[number]
        literals = {str(term): owner for owner, term in self.classes.literals.items()}
        if text in literals:  # alone, `1/2` cannot be parsed
            return literals[text]
        query, options = self._recording.query, self._recording.options
        given: list[Item] = [(text, None), (query.expr, None), *[(fact, None) for fact in query.assumptions]]
        expr = parse_input(given, options.rules, options.notation).exprs[0]
        owner = self.classes.find(expr)
        if owner is None:  # a `?` or a bound variable is known only by how it is written
            graph = self._graph
            alike = (n for n, term in enumerate(graph.terms) if term.cost == expr.cost and term.flags == expr.flags)
            owner = next((graph.classes[n] for n in alike if str(self.restore(graph.terms[n])) == str(expr)), None)
        if owner is None and (owner := literals.get(f'"{text}"')) is None:  # the shell has dropped a string's quotes
            raise UsageError(f"no class holds `{expr!r}` at this point; `classes` lists them")
        return owner

    def facts(self, owner: int) -> list[str]:
        """Return what the assumptions give for an e-class, whichever branch its terms stand in."""
        context, best = self._core.context, self.classes.best[owner]
        shown = self.restore(best)
        found: list[str] = []
        with suppress(ContradictionError):
            if best.sort == ops.INT and best.op is not ops.CONST:
                found += self._value(context, owner, shown)
            elif best.sort == ops.BOOL and (truth := context.truth(best)) is not None:
                found.append(f"always {truth}")
        own = set(free_variables(shown))
        assumed = [fact for fact in self._recording.query.assumptions if not own.isdisjoint(free_variables(fact))]
        return found + [f"assumed: {fact!r}" for fact in assumed]

    def _value(self, context: Context, owner: int, shown: Expr) -> Iterator[str]:
        value = ANYTHING
        for term in self.classes.terms(owner):
            value = meet(value, context.value(term))
            if value is EMPTY:
                yield "its terms have no value in common, so a rule is unsound"
                return
        yield from told_value(shown, value)

    def pattern(self, text: str) -> Rule:
        """Return a rule that has the text for its left side, and changes nothing."""
        pattern = parse_pattern(text, self._recording.options.rules)
        return Rule("try", pattern, pattern, None, Span(Source("<pattern>", text), 0, len(text)))

    def matches(self, rule: Rule) -> Iterator[tuple[int, Expr, dict[Expr, Expr], bool]]:
        """Yield each match with its e-class, its term, its bindings, and whether it took regrouping."""
        matched = set()
        for owner, written, bindings in self.classes.matches(rule.lhs):
            matched.add(self._core.ring_form(written))
            yield owner, written, bindings, False
        if not self._recording.options.builtin:
            return
        compiled = CompiledRule(rule.rewrites[0])
        for owner, best in self.classes.best.items():
            if (form := self._core.ring_form(best)) not in matched:
                for bindings in islice(self._core.matches(compiled, best), _MAX_GROUPINGS):
                    matched.add(form)
                    yield owner, best, bindings, True
