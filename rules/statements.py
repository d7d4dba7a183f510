"""The grammar of rules, facts, duals, tests and includes. `sides` reads and checks the patterns within them."""

from __future__ import annotations

import re
from collections.abc import Collection

from quotient.ir import mistakes, names, ops
from quotient.ir.declared import Property
from quotient.ir.errors import ParseError
from quotient.ir.expr import FALSE, TRUE, const
from quotient.ir.grammar import Context
from quotient.ir.inference import Inference
from quotient.ir.lexer import END, brief
from quotient.ir.ops import BOOL
from quotient.ir.source import Diagnostic, Span
from quotient.rules import duals, hints
from quotient.rules.hints import FACT_FORM, REPLACING_FORM, RULE_FORM
from quotient.rules.model import Rule, RuleTest, Stage
from quotient.rules.sides import SideReader

KEYWORDS = ("rule", "test", "op", "sort", "include", "eager", "late", "uphill", "dual", "property", "fact", "replacing")

_RULE_NAME = re.compile(r"[^\s:#,]*")
_DUAL_FORM = "write `dual NAME: swap min with max, <= with >=`"
_STAGES = ("eager", "late", "uphill")
_SYMBOLS: dict[str, duals.Symbol] = {
    **{op.symbol: op for op in ops.BUILTIN.values() if op.symbol and op not in (ops.NEG, ops.IS)},
    **ops.FUNCTIONS,
    "True": TRUE,
    "False": FALSE,
}


class StatementReader(SideReader):
    """Reads one statement. It raises ParseError where it cannot go on, and adds other problems to `problems`."""

    def keyword(self) -> str:
        word = self._texts[0]
        if word not in KEYWORDS:
            wanted = "`rule`, `test`, `op`, `sort`, `property`, `fact` or `include`"
            raise mistakes.unexpected(self.tokens, 0, wanted, hints.for_first_word(self._texts, KEYWORDS))
        self.at = 1
        return word

    def include(self) -> tuple[str, Span]:
        if self._texts[1][:1] not in ('"', "'"):
            raise mistakes.unexpected(self.tokens, 1, "a file's name in quotes", 'write `include "common.rules"`')
        path = self.tokens.unquoted(1)
        self.at = 2
        self._finish("the end of the statement")
        return path, self.tokens.span(1)

    def rule_header(self) -> tuple[Stage, bool, Span]:
        """Read up to the colon, and give the stage, whether the rule is `replacing`, and the name."""
        self.at = 0
        replacing, stage = self.accept("replacing"), Stage.PLAIN
        if self._texts[self.at] in _STAGES:
            stage = Stage(self._texts[self.at])
            self.at += 1
        replacing = replacing or self.accept("replacing")
        self.expect("rule", REPLACING_FORM if replacing else "")
        if ":" not in self._texts:
            raise self.tokens.error(self.at, "a rule needs a name and a colon", RULE_FORM)
        name = self._rule_name()
        hint = f"{RULE_FORM}, with `-` between the words of the name"
        self.expect(":", REPLACING_FORM if name.text == "replacing" else hint)
        return stage, replacing, name

    def rule(self, stage: Stage, replacing: bool, name: str) -> Rule:
        lhs = self._pattern(Context.PATTERN)
        both_ways = self.accept("<=>")
        if both_ways and replacing:
            raise self.tokens.error(self.at - 1, "a `replacing` rule runs one way", "write `=>`")
        if not both_ways and not self.accept("=>"):
            if self._texts[self.at] in ("=", "->", "if", "unless", END):
                raise mistakes.unexpected(self.tokens, self.at, "`=>` or `<=>`", f"{RULE_FORM}, then any `if guard`")
            hint = {
                ",": "a rule has one left side: match another term in the guard, with `is` or a relation",
                ":": "leave the sort out: it follows from the operators",
            }.get(self._texts[self.at], "")
            raise mistakes.not_an_operator(self.tokens, self.at, "`=>` or `<=>`", hint)
        rhs = self._pattern(Context.PATTERN)
        guard = self._pattern(Context.GUARD) if self.accept("if") else None
        unless = self._pattern(Context.GUARD) if self.accept("unless") else None
        if unless and not guard and self.accept("if"):
            guard = self._pattern(Context.GUARD)
        self._finish_guarded("rule", guard is not None)
        if isinstance(op := self.nodes[lhs[-1]][0], Property):
            hint = f"to give it a value, write a fact: `fact {op.name}(...){'' if op.is_relation else ' = ...'}`"
            raise ParseError(
                Diagnostic(f"`{op.name}` is a property, so no rule can rewrite it", self.span(lhs[-1]), hint)
            )
        model = Rule(name, TRUE, TRUE, None, self.whole, both_ways, stage, self._comment, replacing=replacing)
        return self._with_parts(model, lhs, rhs, guard, unless)

    def fact(self) -> Rule:
        self._check_fact_start()
        head = self._pattern(Context.PATTERN)
        op = self.nodes[head[-1]][0]
        if not isinstance(op, Property):
            hint = "write `=` before the value" if op is ops.EQ else "write a fact for each"
            raise ParseError(Diagnostic("a fact states one property", self.span(head[-1]), hint))
        value = None
        if not op.is_relation:
            self.expect("=", f"`{op.name}` has a value: {FACT_FORM}")
            value = self._pattern(Context.PATTERN)
        elif self._texts[self.at] in ("=", "=>"):
            hint = "leave the value out, or declare the property with a sort: `-> int`"
            raise self.tokens.error(self.at, f"`{op.name}` has no value: it holds, or is not known to", hint)
        guard = self._pattern(Context.GUARD) if self.accept("if") else None
        if self._texts[self.at] == "unless":
            hint = (
                "what is not proved yet may be later, and a fact is never taken back; put it in the rule that needs it"
            )
            raise self.tokens.error(self.at, "a fact cannot have an `unless`", hint)
        self._finish_guarded("fact", guard is not None)
        for place, (kind, *_) in enumerate(self.nodes):
            if kind.impure or kind is ops.LET or kind is ops.LAMBDA:
                raise ParseError(Diagnostic("a fact cannot hold a binder or an impure operator", self.span(place)))
        model = Rule(f"fact {op.name}", TRUE, TRUE, None, self.whole, comment=self._comment)
        return self._with_parts(model, head, value, guard, None)

    def _check_fact_start(self) -> None:
        word = self._texts[1]
        op, is_call = self._declared.get(word), self._texts[2:3] == ["("]
        if (isinstance(op, Property) and is_call) or word == "(":
            return
        if word in ("not", "!"):
            hint = "a fact says only what holds: declare a property for the opposite"
        elif is_call and op is not None:
            hint = f"`{word}` is an operator: to say what it equals, {RULE_FORM}"
        elif is_call:
            properties = [name for name, known in self._declared.items() if isinstance(known, Property)]
            hint = mistakes.did_you_mean(word, properties) or f"declare it on an earlier line: {hints.PROPERTY_FORM}"
        else:
            hint = f"a fact has no name: {FACT_FORM}" if ":" in self._texts else FACT_FORM
        raise mistakes.unexpected(self.tokens, 1, "a property and its arguments", hint)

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

    def _plain_name(self, wanted: str) -> str:
        if not names.is_plain(word := self._texts[self.at]):
            hint = f"`{word}` is a word of the expression language; choose another, such as `{word}_`"
            raise mistakes.unexpected(self.tokens, self.at, wanted, hint if word in names.KEYWORDS else "")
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

    def _finish_guarded(self, kind: str, has_guard: bool) -> None:
        wanted = f"the end of the {kind}" if has_guard else f"`if` or the end of the {kind}"
        is_statement = self._texts[self.at] in KEYWORDS and self._texts[self.at + 1] != END
        if hint := "" if is_statement else hints.after_rule(self._texts, self.at, has_guard):
            raise mistakes.unexpected(self.tokens, self.at, wanted, hint)
        self._finish(wanted)

    def _finish(self, wanted: str, hint: str = "") -> None:
        if self._texts[self.at] in KEYWORDS:
            hint = "a statement starts on a line of its own, indented no more than the one above"
        self.expect_end(wanted, hint)
