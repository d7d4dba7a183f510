"""The grammar of each kind of statement, and the checks that need no other statement."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping

from quotient.ir import limits, mistakes, names, ops
from quotient.ir.declared import DeclaredOp, declare
from quotient.ir.errors import ParseError
from quotient.ir.expr import FALSE, HAS_BINDER, IMPURE, TRUE, Expr, const, var
from quotient.ir.grammar import Context, Reader
from quotient.ir.inference import Inference
from quotient.ir.lexer import END, Tokens, brief
from quotient.ir.ops import BOOL, Sort
from quotient.ir.source import Diagnostic, Span
from quotient.rules import duals
from quotient.rules.layout import Statement
from quotient.rules.model import Rule, RuleTest, Stage
from quotient.rules.patterns import solved_literals

KEYWORDS = ("rule", "test", "op", "sort", "include", "eager", "late", "uphill", "dual")

_RULE_NAME = re.compile(r"[^\s:#,]*")
_RULE_FORM = "write `rule NAME: left => right`"
_DUAL_FORM = "write `dual NAME: swap min with max, <= with >=`"
_OP_FORM = "write `op name(int, int) -> int`"
_TRAITS = ("cost", "commutative", "impure")
_SYMBOLS: dict[str, duals.Symbol] = {
    **{op.symbol: op for op in ops.BUILTIN.values() if op.symbol and op is not ops.NEG},
    **ops.FUNCTIONS,
    "True": TRUE,
    "False": FALSE,
}


class StatementReader(Reader):
    """Reads one statement. It raises ParseError where it cannot go on, and adds other problems to `problems`."""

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

    def keyword(self) -> str:
        word = self._texts[0]
        if word not in KEYWORDS:
            hint = mistakes.did_you_mean(word, KEYWORDS)
            if word in ("if", "assuming", "by", "stays", "and", "or") or not word.isidentifier():
                hint = "indent a line that continues the statement above"
            elif not hint and {"=>", "<=>"} & set(self._texts):
                hint = _RULE_FORM
            raise mistakes.unexpected(self.tokens, 0, "`rule`, `test`, `op`, `sort` or `include`", hint)
        self.at = 1
        return word

    def include(self) -> tuple[str, Span]:
        if self._texts[1][:1] not in ('"', "'"):
            raise mistakes.unexpected(self.tokens, 1, "a file's name in quotes", 'write `include "common.rules"`')
        path = self.tokens.unquoted(1)
        self.at = 2
        self._finish("the end of the statement")
        return path, self.tokens.span(1)

    def sort(self) -> Sort:
        name = self._plain_name("the sort's name")
        if name in ops.SORTS:
            raise self.tokens.error(1, f"`{name}` is a built-in sort", "it needs no declaration")
        self._finish("the end of the statement")
        return name

    def rule_header(self) -> tuple[Stage, Span]:
        """Read up to the colon, and give the stage and the name."""
        stage = Stage.PLAIN
        if self._texts[0] != "rule":
            stage = Stage(self._texts[0])
            self.expect("rule")
        if ":" not in self._texts:
            raise self.tokens.error(self.at, "a rule needs a name and a colon", _RULE_FORM)
        name = self._rule_name()
        self.expect(":", f"{_RULE_FORM}, with `-` between the words of the name")
        return stage, name

    def rule(self, stage: Stage, name: str) -> Rule:
        lhs = self._pattern(Context.PATTERN)
        both_ways = self.accept("<=>")
        if not both_ways and not self.accept("=>"):
            if self._texts[self.at] in ("=", "->", "if", END):
                raise mistakes.unexpected(self.tokens, self.at, "`=>` or `<=>`", f"{_RULE_FORM}, then any `if guard`")
            raise mistakes.not_an_operator(self.tokens, self.at, "`=>` or `<=>`")
        rhs = self._pattern(Context.PATTERN)
        guard = self._pattern(Context.GUARD) if self.accept("if") else None
        self._finish("the end of the rule" if guard else "`if` or the end of the rule")
        unbound = self._check_variables(lhs, rhs, guard, both_ways)

        inference = Inference(pattern=True)
        inference.add(self)
        inference.require(self, rhs[-1], inference.term(self, lhs[-1]))
        if guard:
            inference.require(self, guard[-1], BOOL)
        built = inference.build(self)
        left, right, condition = built[lhs[-1]], built[rhs[-1]], built[guard[-1]] if guard else None
        if unbound:
            solved = {} if (left.flags | right.flags) & (HAS_BINDER | IMPURE) else solved_literals(left, condition)
            for literal, node in unbound.items():
                if var(literal) not in solved:
                    message = f"unbound variable `{brief(literal)}`: the left side does not bind it"
                    hint = f"a guard binds it by a clause `term == {brief(literal)}`, with built-in operators only"
                    self._report(message, node, hint + ", in a rule that holds no binder and nothing impure")
        return Rule(name, left, right, condition, self.whole, both_ways, stage, self._comment)

    def dual_header(self) -> Span:
        """Read a `dual` statement up to the colon, and return the name."""
        if ":" not in self._texts:
            raise self.tokens.error(self.at, "a dual needs a name and a colon", _DUAL_FORM)
        name = self._rule_name()
        self.expect(":", _DUAL_FORM)
        return name

    def dual(self, name: str, original: Rule) -> Rule:
        """Read the pairs to swap, and return what they make of the original rule."""
        self.expect("swap", _DUAL_FORM)
        swaps: dict[duals.Symbol, duals.Symbol] = {}
        while not swaps or self.accept(","):
            start, first = self.at, self._symbol(swaps)
            self.expect("with", _DUAL_FORM)
            second = self._symbol({*swaps, first})
            pair, span = {first: second, second: first}, self.tokens.span(start, self.at - 1)
            if (one := duals.signature(first)) != (other := duals.signature(second)):
                raise ParseError(Diagnostic(f"these cannot be swapped: one is `{one}` and the other `{other}`", span))
            if not duals.changes(original, pair):
                message = f"this swap changes nothing in `{brief(original.name)}`"
                raise ParseError(Diagnostic(message, span, "a dual is derived from the last `rule` above it"))
            swaps |= pair
        self._finish("`,` or the end of the statement", _DUAL_FORM)
        return duals.dual(original, swaps, name, self.whole, self._comment or original.comment)

    def _symbol(self, taken: Collection[duals.Symbol]) -> duals.Symbol:
        """Read an operator or a literal that is not yet taken."""
        word, known = self._texts[self.at], {**_SYMBOLS, **self._declared}
        symbol = const(self.tokens.integer(self.at)) if "0" <= word[:1] <= "9" else known.get(word)
        if symbol is None:
            hint = mistakes.did_you_mean(word, known) or _DUAL_FORM
            raise mistakes.unexpected(self.tokens, self.at, "an operator or a literal", hint)
        if symbol in taken:
            raise self.tokens.error(self.at, f"`{brief(word)}` is named twice", "one pair swaps both ways")
        self.at += 1
        return symbol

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

    def _depth(self, nodes: range) -> int:
        depths: dict[int, int] = {}
        for node in nodes:
            depths[node] = 1 + max((depths[arg] for arg in self.nodes[node][1]), default=0)
        return depths[nodes[-1]]

    def _free(self, nodes: range) -> dict[str, int]:
        """Return the first occurrence of each free variable."""
        found: dict[str, int] = {}
        for node in nodes:
            if self.nodes[node][0] is ops.VAR:
                found.setdefault(self.nodes[node][2], node)
        return found

    def _check_variables(self, lhs: range, rhs: range, guard: range | None, both_ways: bool) -> dict[str, int]:
        """Report what is unbound, but return the literals of the right side that the guard may bind, with a place."""
        left, right, tested = self._free(lhs), self._free(rhs), self._free(guard) if guard else {}
        literals = {n: node for n, node in right.items() if n[0] == "$" and n in tested.keys() - left and not both_ways}
        one_way = "write `=>` for a rule that runs from left to right only"
        if self.nodes[lhs[-1]][0] is ops.VAR:
            self._report("the left side is a bare variable, which would match every term", lhs[-1], "add an operator")
        if both_ways and self.nodes[rhs[-1]][0] is ops.VAR:
            self._report("the right side of `<=>` is a bare variable, which would match every term", rhs[-1], one_way)
        for name, node in (tested | right).items():
            if name not in left and name not in literals:
                twin = name[1:] if name.startswith("$") else "$" + name
                hint = mistakes.did_you_mean(twin if twin in left else name, left)
                self._report(f"unbound variable `{brief(name)}`: the left side does not bind it", node, hint)
        if both_ways:
            for name, node in left.items():
                if name not in right:
                    message = f"unbound variable `{brief(name)}`: from right to left, nothing binds it"
                    self._report(message, node, one_way)
        return literals

    def test(self) -> tuple[RuleTest, Span | None]:
        """Read a test, and return it with the place of the name after `by`."""
        expr = self.expression(Context.QUERY)
        expected: int | None = None
        assumptions: list[int] = []
        by: Span | None = None
        stays = False
        while True:
            if expected is None and not stays and self.accept("=>"):
                expected = self.expression(Context.QUERY)
            elif expected is None and not stays and self.accept("stays"):
                stays = True
            elif not assumptions and self.accept("assuming"):
                assumptions.append(self.expression(Context.QUERY))
                while self.accept(","):
                    assumptions.append(self.expression(Context.QUERY))
            elif by is None and self.accept("by"):
                by = self._rule_name()
            else:
                break
        form = "write `test a => b` or `test a stays`, then any `assuming fact, fact` and `by rule-name`"
        if self._texts[self.at] in ("if", "=", "->", "<=>", END) and not (stays or expected is not None):
            raise mistakes.unexpected(self.tokens, self.at, "`=>` or `stays`", form)
        if self._texts[self.at] == "if":
            raise mistakes.unexpected(self.tokens, self.at, "`assuming`", form)
        self._finish("an operator, a clause or the end of the test", form)
        if stays and by:
            raise ParseError(Diagnostic("`by` names the rule that shows `a => b`, so it cannot go with `stays`", by))

        inference = Inference()
        inference.add(self)
        for assumption in assumptions:
            inference.require(self, assumption, BOOL)
        if expected is not None:
            inference.require(self, expected, inference.term(self, expr))
        built = inference.build(self)
        goal = None if expected is None else built[expected]
        facts = tuple(built[assumption] for assumption in assumptions)
        return RuleTest(built[expr], goal, facts, by.text if by else None, self.whole), by

    def operator(self) -> DeclaredOp:
        name = self._plain_name("the operator's name")
        if name in names.BUILTIN_CALLS:
            raise self.tokens.error(1, f"`{name}` is built in", "give the operator another name")
        self.expect("(", _OP_FORM)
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
                raise mistakes.unexpected(self.tokens, self.at, "`,` or `)`", _OP_FORM)
        self.expect("->", _OP_FORM)
        result = self._known_sort()

        # From here on the operator is declared whatever else is wrong, so that its uses give no errors of their own.
        traits: dict[str, int] = {}
        definition = None
        try:
            self._traits(traits, params)
            if self.accept("="):
                definition = self._definition(named, len(params), result, "impure" in traits)
                self._traits(traits, params)
            if self._texts[self.at] != END:
                hint = mistakes.did_you_mean(self._texts[self.at], _TRAITS)
                self._finish("`cost N`, `commutative`, `impure`, `= definition` or the end", hint)
        except ParseError as error:
            self._problems += error.diagnostics
        variables = () if definition is None else tuple(var(label, sort) for label, sort in named.items())
        flags = ("commutative" in traits, "impure" in traits)
        return declare(name, tuple(params), result, traits.get("cost", 1), *flags, variables, definition)

    def _traits(self, traits: dict[str, int], params: list[Sort]) -> None:
        while (word := self._texts[self.at]) in _TRAITS:
            if word in traits:
                raise self.tokens.error(self.at, f"`{word}` is given twice")
            if word == "commutative" and (len(params) != 2 or params[0] != params[1]):
                raise self.tokens.error(self.at, "a commutative operator takes two arguments of one sort")
            self.at += 1
            traits[word] = self._cost() if word == "cost" else True

    def _cost(self) -> int:
        if not "0" <= self._texts[self.at][:1] <= "9":
            raise mistakes.unexpected(self.tokens, self.at, "a cost", "write a whole number, as in `cost 5`")
        cost = self.tokens.integer(self.at)
        if cost > limits.MAX_OPERATOR_COST:
            raise self.tokens.error(self.at, f"the cost is more than the limit of {limits.MAX_OPERATOR_COST:,}")
        self.at += 1
        return cost

    def _definition(self, named: dict[str, Sort], count: int, result: Sort, impure: bool) -> Expr:
        if len(named) < count:
            hint = "write `op relu(x: int) -> int = max(x, 0)`"
            raise self.tokens.error(self.at - 1, "a definition needs a name for each parameter", hint)
        root = self.expression(Context.DEFINITION, named)
        for name, node in self._free(range(root + 1)).items():
            if name not in named:
                message = f"unbound variable `{brief(name)}`: it is not a parameter"
                self._report(message, node, mistakes.did_you_mean(name, named))
        inference = Inference()
        for name, sort in named.items():
            inference.fix(name, sort)
        inference.add(self)
        inference.require(self, root, result)
        definition = inference.build(self)[root]
        if definition.flags & IMPURE and not impure:
            self._report("the definition is impure, but the operator is not", root, "add `impure` before the `=`")
        return definition

    def _known_sort(self) -> Sort:
        name = self._plain_name("a sort")
        if name not in ops.SORTS and name not in self._sorts:
            guess = mistakes.did_you_mean(name, [*ops.SORTS, *self._sorts])
            hint = guess or f"declare it on an earlier line: `sort {brief(name)}`"
            self._problems.append(Diagnostic(f"unknown sort `{brief(name)}`", self.tokens.span(self.at - 1), hint))
        return name

    def _plain_name(self, wanted: str) -> str:
        if not names.is_plain(self._texts[self.at]):
            raise mistakes.unexpected(self.tokens, self.at, wanted)
        return self.name()

    def _rule_name(self) -> Span:
        """Read a kebab-case name, which is several tokens with no space between them."""
        source, start = self.whole.source, self.tokens.start(self.at)
        found = _RULE_NAME.match(source.text, start, self.whole.end)
        name = found[0] if found else ""
        if not name:
            raise mistakes.unexpected(self.tokens, self.at, "a rule's name")
        span = Span(source, start, start + len(name))
        if name[0] == "-" or not ("_" + name.replace("-", "_")).isidentifier():
            hint = "a name is made of letters, digits, `-` and `_`, as in `div-by-one`"
            raise ParseError(Diagnostic(f"`{brief(name)}` is not a rule's name", span, hint))
        while start < span.end:
            start += len(self._texts[self.at])
            self.at += 1
        return span

    def _finish(self, wanted: str, hint: str = "") -> None:
        word = self._texts[self.at]
        if word in KEYWORDS:
            hint = "a statement starts on a line of its own, indented no more than the one above"
        elif word in ("when", "where", "assuming") and "`if`" in wanted:
            hint = "a guard starts with `if`"
        self.expect_end(wanted, hint)

    def _report(self, message: str, node: int, hint: str) -> None:
        self._problems.append(Diagnostic(message, self.span(node), hint))
