"""Loading files of rules into a rule set, with all that is wrong in them reported at once.

`layout` cuts a file into statements, and `statements` and `declarations` read each by itself. This module does what
spans statements: includes, duplicate names, the rule that a `dual` mirrors and the rule that a test cites. A faulty
statement is noted and passed over, and its name still counts as defined, so that one mistake gives one message.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from quotient.ir import limits
from quotient.ir.declared import DeclaredOp
from quotient.ir.errors import LimitError, QuotientError, RuleError, SourceError, UsageError
from quotient.ir.lexer import brief
from quotient.ir.mistakes import did_you_mean
from quotient.ir.source import Diagnostic, Source, Span
from quotient.rules.declarations import DeclarationReader
from quotient.rules.externals import FunctionSource, functions_for, read_functions, unfit_functions
from quotient.rules.layout import Statement, read_source, statements, text_source
from quotient.rules.model import Rule, RuleSet, RuleTest

_MAX_PROBLEMS = 200  # past this many, the file is hardly one of rules

_SHIPPED = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Draft:
    """What could be read of a file that may have mistakes. A statement that holds a problem must not be run."""

    rules: RuleSet
    problems: tuple[Diagnostic, ...]
    sources: tuple[Source, ...]  # the file, and then those that it includes
    included_at: Mapping[str, Span]  # by a source's name: where it is first included


def load_rules(*paths: str | os.PathLike[str], functions: FunctionSource | None = None) -> RuleSet:
    """Load `.rules` files and all that they include. A file may use the declarations of those before it.

    `functions` compute the `external` operators. They are a mapping by name, or a Python file that defines them.
    """
    given = read_functions(functions)
    return with_functions(read_rules(paths, given), given)


def read_rules(paths: Iterable[str | os.PathLike[str]], given: Mapping[str, object] | None = None) -> RuleSet:
    """Do as `load_rules`, but leave the external operators without functions.

    If `given` holds the functions that are to follow, one that it lacks is reported with the files' own mistakes.
    """
    loader = _Loader()
    for path in paths:
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"expected the path of a .rules file, got {type(path).__name__}")
        try:
            loader.read(read_source(Path(path)))
        except RuleError as error:
            loader.problems += error.diagnostics
    return loader.finish(_shipped_names, given)


def parse_rules(text: str, name: str = "<rules>", *, functions: FunctionSource | None = None) -> RuleSet:
    """Load rules from text, as if from a file called `name`."""
    if not isinstance(text, str):
        raise UsageError(f"expected the text of some rules, got {type(text).__name__}")
    loader = _Loader()
    loader.read(text_source(text, str(name)))
    given = read_functions(functions)
    return with_functions(loader.finish(_shipped_names, given), given)


def read_draft(source: Source, read: Callable[[Path], Source] = read_source) -> Draft:
    """Load a text as far as it goes, as an editor must. `read` gives each included file, and fails as `read_source`."""
    loader = _Loader(read)
    loader.read(source)
    return loader.draft(_shipped_names)


def with_functions(rules: RuleSet, given: Mapping[str, object], *, all_of_them: bool = True) -> RuleSet:
    """Return some rules with functions for their external operators. To lack one is an error, with `all_of_them`."""
    wanted = [op for op in rules.operators if op.name in given or (all_of_them and op.name not in rules.functions)]
    if problems := list(unfit_functions(wanted, given, partial(_place_of, rules))):
        raise RuleError(*problems)
    functions = {**rules.functions, **functions_for(rules.operators, given)}
    return rules if functions == rules.functions else replace(rules, functions=functions)


@cache
def shipped_rules() -> RuleSet:
    """Return the rules that come with Quotient."""
    loader = _Loader()
    loader.read(read_source(_SHIPPED / "all.rules"))
    return loader.finish(tuple)


def is_shipped(rule: Rule) -> bool:
    """Whether a rule comes with Quotient. Its file tells, so this also holds for a copy in another process."""
    path = rule.span.source.path
    return path is not None and Path(path).parent == _SHIPPED


def merge(*rulesets: RuleSet) -> RuleSet:
    """Return the rule sets as one, in order. A statement that several of them read from one file counts once."""
    rules: dict[str, Rule] = {}
    tests: dict[tuple[str, str, int], RuleTest] = {}
    operators: dict[str, DeclaredOp] = {}
    declared_at: dict[str, Span] = {}
    problems: list[Diagnostic] = []
    for ruleset in rulesets:
        if not isinstance(ruleset, RuleSet):
            raise UsageError(f"expected rules as load_rules gives them, got {type(ruleset).__name__}")
        for op in ruleset.operators:
            first = declared_at.setdefault(op.name, span := _place_of(ruleset, op.name))
            if operators.setdefault(op.name, op) is not op:
                problems.append(_conflict(op.name, span, first))
        for rule in ruleset.rules:
            earlier = rules.setdefault(rule.name, rule)
            if _identity(earlier.span) != _identity(rule.span):
                problems.append(_duplicate(rule.name, rule.span, earlier.span))
        for test in ruleset.tests:
            tests.setdefault(_identity(test.span), test)
    if problems:
        raise RuleError(*problems)
    sorts = dict.fromkeys(sort for ruleset in rulesets for sort in ruleset.sorts)
    facts = {_identity(fact.span): fact for ruleset in rulesets for fact in ruleset.facts}
    functions = {name: function for ruleset in rulesets for name, function in ruleset.functions.items()}
    parts = tuple(rules.values()), tuple(tests.values()), tuple(sorts), tuple(operators.values())
    return RuleSet(*parts, declared_at, tuple(facts.values()), functions)


def _place_of(rules: RuleSet, name: str) -> Span:
    """Return where an operator is declared. A rule set that was built in Python has no places."""
    return rules.declared_at.get(name) or Span(Source("<python>", name), 0, len(name))


def _identity(span: Span) -> tuple[str, str, int]:
    return span.source.path or span.source.name, span.source.text, span.start


def _duplicate(name: str, span: Span, first: Span) -> Diagnostic:
    return Diagnostic(f"duplicate rule name `{brief(name)}`: it is also defined at {first}", span, "rename one of them")


def _conflict(name: str, span: Span, first: Span) -> Diagnostic:
    message = f"conflicting declarations of `{brief(name)}`: it is declared differently at {first}"
    in_one_file = span.source == first.source
    return Diagnostic(
        message, span, "rename one of them" if in_one_file else "declare it in one file, and include that file"
    )


def _shipped_names() -> list[str]:
    try:
        return [rule.name for rule in shipped_rules()]
    except QuotientError:  # someone is editing a shipped file: its errors are not this file's
        return []


class _Loader:
    def __init__(self, read: Callable[[Path], Source] = read_source) -> None:
        self._read = read
        self.problems: list[Diagnostic] = []
        self._rules: list[Rule] = []
        self._facts: list[Rule] = []
        self._tests: list[RuleTest] = []
        self._sorts: dict[str, None] = {}
        self._operators: dict[str, DeclaredOp] = {}
        self._declared_at: dict[str, Span] = {}
        self._names: dict[str, Span] = {}  # of faulty rules too
        self._last_rule: dict[str, Rule | None] = {}  # by the path of its file; None if it is faulty
        self._cited: list[Span] = []  # the names after `by`
        self._files: dict[str, int] = {}  # by path: how many were read before
        self._open: list[tuple[Source, Iterator[Statement]]] = []  # each file, then the one that it is including
        self._included = 0
        self._sources: list[Source] = []
        self._included_at: dict[str, Span] = {}

    def read(self, source: Source) -> None:
        self._included = 0
        self._enter(source)
        while self._open:
            statement = next(self._open[-1][1], None)
            if statement is None:
                self._open.pop()
            elif len(self.problems) >= _MAX_PROBLEMS:
                self.problems.append(Diagnostic("too many errors: the rest is not checked", statement.span))
                self._open.clear()
                self._cited.clear()
            else:
                try:
                    self._statement(statement)
                except SourceError as error:
                    self.problems += error.diagnostics
                except LimitError as error:
                    self.problems.append(Diagnostic(str(error), statement.span))

    def finish(self, other_names: Callable[[], Collection[str]], given: Mapping[str, object] | None = None) -> RuleSet:
        if given is not None:
            self.problems += unfit_functions(self._operators.values(), given, self._declared_at.__getitem__)
        draft = self.draft(other_names)
        if draft.problems:
            raise RuleError(*draft.problems)
        return draft.rules

    def draft(self, other_names: Callable[[], Collection[str]]) -> Draft:
        if unknown := [span for span in self._cited if span.text not in self._names]:
            known = dict.fromkeys([*self._names, *other_names()])
            for span in [span for span in unknown if span.text not in known][:_MAX_PROBLEMS]:
                message = f"no rule is named `{brief(span.text)}`"
                self.problems.append(Diagnostic(message, span, did_you_mean(span.text, known)))
        self.problems.sort(key=lambda found: (self._files.get(found.span.source.path, -1), found.span.start))
        parts = tuple(self._rules), tuple(self._tests), tuple(self._sorts), tuple(self._operators.values())
        rules = RuleSet(*parts, self._declared_at, tuple(self._facts))
        return Draft(rules, tuple(self.problems), tuple(self._sources), self._included_at)

    def _enter(self, source: Source) -> None:
        if source.path not in self._files:
            self._files[source.path] = len(self._files)
            self._sources.append(source)
            self._open.append((source, statements(source)))

    def _statement(self, statement: Statement) -> None:
        reader = DeclarationReader(statement, self._operators, self._sorts, self.problems)
        keyword, path = reader.keyword(), statement.span.source.path
        if keyword == "include":
            self._include(*reader.include())
        elif keyword == "sort":
            self._sorts[reader.sort()] = None
        elif keyword == "fact":
            self._facts.append(reader.fact())
        elif keyword in ("op", "property"):
            op = reader.operator() if keyword == "op" else reader.property()
            first = self._declared_at.setdefault(op.name, reader.whole)
            if self._operators.setdefault(op.name, op) is not op:
                self.problems.append(_conflict(op.name, reader.whole, first))
        elif keyword == "test":
            test, cited = reader.test()
            self._tests.append(test)
            if cited:
                self._cited.append(cited)
        elif keyword == "dual":
            name = self._new_name(reader.dual_header())
            if path not in self._last_rule:
                message = f"no rule stands above `{brief(name)}` in this file"
                raise RuleError(Diagnostic(message, reader.whole, "write a dual below the rule that it mirrors"))
            if (original := self._last_rule[path]) is not None:
                self._rules.append(reader.dual(name, original))
        else:
            self._last_rule[path] = None
            stage, replacing, span = reader.rule_header()
            self._last_rule[path] = rule = reader.rule(stage, replacing, self._new_name(span))
            self._rules.append(rule)

    def _new_name(self, name: Span) -> str:
        if (first := self._names.setdefault(name.text, name)) is not name:
            self.problems.append(_duplicate(name.text, name, first))
        return name.text

    def _include(self, name: str, span: Span) -> None:
        path = Path(span.source.name).parent / name
        self._included_at.setdefault(str(path), span)
        try:
            source = self._read(path)
        except UsageError as error:
            hint = _similar_file(path) or "the path is relative to the file that includes it"
            raise RuleError(Diagnostic(f"missing include: {error}", span, hint)) from None
        chain = [including for including, _ in self._open]
        for place, including in enumerate(chain):
            if including.path == source.path:
                cycle = " -> ".join(file.name for file in [*chain[place:], including])
                raise RuleError(Diagnostic(f"include cycle: {cycle}", span, "move what they share to another file"))
        self._included += source.path not in self._files
        if self._included > limits.MAX_INCLUDES:
            raise LimitError(f"more files are included than the limit of {limits.MAX_INCLUDES}")
        self._enter(source)


def _similar_file(path: Path) -> str:
    try:
        stems = sorted(file.stem for file in path.parent.glob("*.rules"))
    except (OSError, ValueError):
        return ""
    return did_you_mean(path.stem, stems, suffix=".rules")  # the shared suffix would make every name look close
