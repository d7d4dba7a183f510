"""What to suggest for a word that does not belong in a statement, such as one of egg's or egglog's."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from quotient.ir import mistakes, ops
from quotient.ir.lexer import brief
from quotient.ir.ops import Sort

RULE_FORM = "write `rule NAME: left => right`"
REPLACING_FORM = "write `replacing rule NAME: left => right`"
EXTERNAL_FORM = "write `op gcd(int, int) -> int external`"
PROPERTY_FORM = "write `property rows(Matrix) -> int`, or `property square(Matrix)` for one that only holds"
FACT_FORM = "write `fact rows(transpose(m)) = columns(m)`"

_OPERATORS = "write `sort Math`, and for each constructor a line such as `op add(Math, Math) -> Math`"
_COMMENT = "a comment starts with `#`"
_STATEMENTS = {
    **dict.fromkeys(("relation", "function", "analysis"), PROPERTY_FORM),
    **dict.fromkeys(("datatype", "constructor"), _OPERATORS),
    **dict.fromkeys(("//", ";"), _COMMENT),
    "rewrite": RULE_FORM,
    "birewrite": "write `rule NAME: left <=> right`",
    "subsume": REPLACING_FORM,
    "external": EXTERNAL_FORM,
    "set": FACT_FORM,
    "check": "write `test a => b`",
}
_CLAUSES = ("if", "unless", "assuming", "by", "stays", "and", "or", "is", "merge", "cost")
_SORTS = {
    **dict.fromkeys(("i32", "i64", "u32", "u64", "usize", "integer", "bigint"), ops.INT),
    **dict.fromkeys(("f32", "f64", "float", "double", "real", "bigrat"), ops.RATIONAL),
    "symbol": ops.STRING,
}


def for_first_word(texts: Sequence[str], keywords: Iterable[str]) -> str:
    """Return a hint for a statement that starts with no keyword."""
    word = texts[0]
    if word == "(" and texts[1] in (*_STATEMENTS, *keywords):
        return f"a statement has no brackets around it: {_STATEMENTS.get(texts[1], RULE_FORM)}"
    if word in _STATEMENTS:
        return _STATEMENTS[word]
    if word in _CLAUSES or not word.isidentifier():
        return "indent a line that continues the statement above"
    return mistakes.did_you_mean(word, keywords) or (RULE_FORM if {"=>", "<=>"} & set(texts) else "")


def after_rule(texts: Sequence[str], at: int, has_guard: bool) -> str:
    """Return a hint for the token that follows what was read as a whole rule or fact."""
    word, following = texts[at], texts[at + 1 : at + 2]
    if word == "replacing" or (word == ":" and following == ["subsume"]):
        return REPLACING_FORM
    if word in ("when", "where", "assuming") or (word == ":" and following == ["when"]):
        return "join the clauses of a guard with `and`" if has_guard else "a guard starts with `if`"
    if word == "unless":
        return "a rule has one `unless`: join the exceptions with `or`"
    if word == "if" and "else" not in texts:
        return "join the clauses of a guard with `and`"
    if word == "." and following and following[0].isidentifier() and has_guard:
        return "write a property as a call, as in `rows(a)`, and put a name that holds `.` between backticks"
    if word == "matches":
        return "write `x is PATTERN`"
    if word == "," and not has_guard:
        return "a rule has one right side: write a rule for each"
    return mistakes.did_you_mean(word, ["unless"]) if word.isidentifier() else ""


def for_sort(name: str, declared: Collection[Sort]) -> str:
    """Return a hint for a sort that is not known."""
    declaring = f"declare it on an earlier line: `sort {brief(name)}`"
    if meant := _SORTS.get(name.casefold()):
        return f"write `{meant}`, or {declaring}"
    return mistakes.did_you_mean(name, [*ops.SORTS, *declared]) or declaring
