"""The grammar of the statements that declare a sort, an operator or a property."""

from __future__ import annotations

from itertools import takewhile
from typing import Any, Literal

from quotient.ir import limits, mistakes, names, ops
from quotient.ir.declared import DeclaredOp, Property, declare, declare_property
from quotient.ir.errors import ParseError
from quotient.ir.expr import IMPURE, Expr, is_literal, postorder, var
from quotient.ir.grammar import Context
from quotient.ir.inference import Inference, place_of
from quotient.ir.lexer import END, brief
from quotient.ir.ops import INT, RATIONAL, Sort
from quotient.ir.source import Diagnostic
from quotient.rules import hints
from quotient.rules.patterns import can_fold, computed
from quotient.rules.statements import StatementReader

_OP_FORM = "write `op name(int, int) -> int`"
_COST_FORM = "write a whole number, as in `cost 5`, or an expression, as in `cost rows(a) * columns(a)`"
_MERGE_FORM = "write `merge min` to keep the least of several values, or `merge max` for the greatest"
_TRAITS = ("cost", "commutative", "impure", "external")
_LITERAL_SORTS = "int, bool, rational and string"


class DeclarationReader(StatementReader):
    """Reads any statement: declarations here, and the others as its base does."""

    def sort(self) -> Sort:
        name = self._plain_name("the sort's name")
        if name in ops.SORTS and name not in (RATIONAL, ops.STRING):  # which older files may have declared
            raise self.tokens.error(1, f"`{name}` is a built-in sort", "it needs no declaration")
        if self._texts[self.at] in ("=", "("):
            hint = "a sort has only a name; its terms come from operators, such as `op cons(int, List) -> List`"
            raise mistakes.unexpected(self.tokens, self.at, "the end of the statement", hint)
        self._finish("the end of the statement")
        return name

    def operator(self) -> DeclaredOp:
        name, params, named = self._signature("operator", _OP_FORM)
        self.expect("->", hints.EXTERNAL_FORM if self._texts[self.at] == "external" else _OP_FORM)
        result = self._known_sort()

        # From here on the operator is declared whatever else is wrong, so that its uses give no errors of their own.
        traits: dict[str, Any] = {}
        definition = None
        try:
            self._traits(traits, params, named, result)
            if self.accept("="):
                definition = self._definition(named, len(params), result, "impure" in traits)
                self._traits(traits, params, named, result)
            if self._texts[self.at] != END:
                hint = mistakes.did_you_mean(word := self._texts[self.at], _TRAITS)
                hint = "only a property has a `merge`: write `property` in place of `op`" if word == "merge" else hint
                self._finish("`cost N`, `commutative`, `impure`, `external`, `= definition` or the end", hint)
            if "external" in traits and (definition is not None or "impure" in traits):
                message = "an external operator can be neither defined nor impure: its function alone gives its value"
                raise self.tokens.error(self._texts.index("external", 2), message, "leave one of the two out")
        except ParseError as error:
            self._problems += error.diagnostics
        cost, formula = (1, given) if isinstance(given := traits.get("cost", 1), Expr) else (given, None)
        uses_names = definition is not None or formula is not None
        variables = tuple(var(label, sort) for label, sort in named.items()) if uses_names else ()
        flags = ("commutative" in traits, "impure" in traits)
        return declare(name, params, result, cost, *flags, variables, definition, formula, "external" in traits)

    def property(self) -> Property:
        name, params, _ = self._signature("property", hints.PROPERTY_FORM)
        result = self._known_sort() if self.accept("->") else None
        merge: Literal["min", "max"] | None = None
        try:
            if self.accept("merge"):
                if result not in (INT, RATIONAL):
                    hint = "only a property of sort int or rational has a least and a greatest value"
                    raise self.tokens.error(self.at - 1, f"`{brief(name)}` cannot be merged", hint)
                merge = "min" if self.accept("min") else "max" if self.accept("max") else None
                if merge is None:
                    raise mistakes.unexpected(self.tokens, self.at, "`min` or `max`", _MERGE_FORM)
            if self._texts[self.at] == "=":
                raise self.tokens.error(self.at, "a property has no definition", hints.FACT_FORM)
            wanted = "the end" if merge else "`merge min`, `merge max` or the end" if result else "`->` or the end"
            self._finish(wanted, _MERGE_FORM if result and self._texts[self.at] != "cost" else hints.PROPERTY_FORM)
        except ParseError as error:
            self._problems += error.diagnostics
        return declare_property(name, params, result, merge)

    def _signature(self, kind: str, form: str) -> tuple[str, tuple[Sort, ...], dict[str, Sort]]:
        """Read a name and its parameters. Return the name, the sort of each, and that of each named one."""
        name = self._plain_name(f"the {kind}'s name")
        if name in names.BUILTIN_CALLS:
            raise self.tokens.error(1, f"`{name}` is built in", f"give the {kind} another name")
        self.expect("(", form)
        params: list[Sort] = []
        named: dict[str, Sort] = {}
        while not self.accept(")"):
            if self._texts[self.at] != END and self._texts[self.at + 1] == ":":
                label = self.name("a parameter")
                if label in named:
                    raise self.tokens.error(self.at - 1, f"two parameters are named `{brief(label)}`")
                self.at += 1
                named[label] = self._texts[self.at]
            params.append(self._known_sort())
            if self._texts[self.at] != ")" and not self.accept(","):
                raise mistakes.unexpected(self.tokens, self.at, "`,` or `)`", form)
        return name, tuple(params), named

    def _traits(self, traits: dict[str, Any], params: tuple[Sort, ...], named: dict[str, Sort], result: Sort) -> None:
        while (word := self._texts[self.at]) in _TRAITS:
            if word in traits:
                raise self.tokens.error(self.at, f"`{word}` is given twice")
            if word == "commutative" and (len(params) != 2 or params[0] != params[1]):
                raise self.tokens.error(self.at, "a commutative operator takes two arguments of one sort")
            if word == "external" and not all(sort in ops.LITERALS for sort in (*params, result)):
                message = f"an external operator takes and gives only {_LITERAL_SORTS}"
                raise self.tokens.error(self.at, message, "pass it the properties of a term, and not the term")
            self.at += 1
            traits[word] = self._cost(named, len(params)) if word == "cost" else True

    def _cost(self, named: dict[str, Sort], count: int) -> int | Expr:
        """Read a fixed cost, or the formula of one."""
        first = self.at
        if self._texts[first] in (END, "=", ":", "-", *_TRAITS) and self._texts[first] not in (*named, *self._declared):
            raise mistakes.unexpected(self.tokens, first, "a cost", _COST_FORM)
        for at in takewhile(lambda at: self._texts[at] not in (END, "="), range(first, len(self._texts))):
            if error := mistakes.decimal_for_rational(self.tokens, at):  # a cost may be a fraction in any file
                raise error
        hint = "name each parameter, as in `op dot(a: Matrix, b: Matrix) -> Matrix cost rows(a) * columns(b)`"
        formula, built = self._over_parameters(named, None, hint if len(named) < count else "")
        span = self.tokens.span(first, self.at - 1)
        if (fixed := computed(formula, {})) is not None:
            if fixed.value < 0:
                raise ParseError(Diagnostic("a cost cannot be negative", span, _COST_FORM))
            if fixed.value > limits.MAX_OPERATOR_COST:
                raise ParseError(Diagnostic(f"the cost is more than the limit of {limits.MAX_OPERATOR_COST:,}", span))
            if fixed.value == int(fixed.value):
                return int(fixed.value)
        elif len(named) < count:
            raise ParseError(Diagnostic("a computed cost needs a name for each parameter", span, hint))
        for node in postorder(formula):
            is_read = isinstance(node.op, Property) and all(isinstance(a.op, Property) or not a.args for a in node.args)
            if not (is_read or can_fold(node) or is_literal(node) or node.op is ops.VAR):
                hint = "a cost is computed from literals, the parameters, and the properties of those"
                raise ParseError(
                    Diagnostic(f"a cost cannot use `{brief(str(node))}`", self.span(place_of(node, built)), hint)
                )
        return formula

    def _definition(self, named: dict[str, Sort], count: int, result: Sort, impure: bool) -> Expr:
        if len(named) < count:
            hint = "write `op relu(x: int) -> int = max(x, 0)`"
            raise self.tokens.error(self.at - 1, "a definition needs a name for each parameter", hint)
        definition, built = self._over_parameters(named, result)
        if definition.flags & IMPURE and not impure:
            hint = "add `impure` before the `=`"
            self._report("the definition is impure, but the operator is not", len(built) - 1, hint)
        for node in postorder(definition):
            if isinstance(node.op, Property):
                self._report("a definition cannot use a property", place_of(node, built), "write a rule, which can")
        return definition

    def _over_parameters(self, named: dict[str, Sort], sort: Sort | None, hint: str = "") -> tuple[Expr, list[Expr]]:
        """Read an expression of a sort, or else a number, and return it with the expression of each of its nodes."""
        self.nodes, self.middles = [], []
        root = self.expression(Context.DEFINITION, named)
        for name, node in self._free(range(root + 1)).items():
            if name not in named:
                message = f"unbound variable `{brief(name)}`: it is not a parameter"
                listed = f"the parameters are {', '.join(map('`{}`'.format, named))}" if named else ""
                problem = Diagnostic(message, self.span(node), mistakes.did_you_mean(name, named) or hint or listed)
                if sort is None:
                    raise ParseError(problem)
                self._problems.append(problem)
        inference = Inference(rationals=RATIONAL in (sort, *named.values()))
        for name, known in named.items():
            inference.fix(name, known)
        inference.add(self)
        sorts = [named.get(value) if op is ops.VAR else op.result for op, _, value, _, _ in self.nodes]
        inference.require(self, root, sort or (RATIONAL if RATIONAL in sorts else INT))
        built = inference.build(self)
        return built[root], built

    def _known_sort(self) -> Sort:
        name = self._plain_name("a sort")
        if name not in ops.SORTS and name not in self._sorts:
            hint = hints.for_sort(name, self._sorts)
            self._problems.append(Diagnostic(f"unknown sort `{brief(name)}`", self.tokens.span(self.at - 1), hint))
        return name
