"""The TextMate grammar and the editor's glossary know the words that the loader knows."""

import json
import re
from pathlib import Path

import pytest

from quotient.ir import names, ops
from quotient.rules import declarations, statements
from quotient.rules.statements import KEYWORDS
from quotient.tools.lsp import glossary

EXTENSION = Path(__file__).parents[2] / "editors" / "vscode"


@pytest.fixture
def grammar(cli):
    return json.loads(Path(cli("lsp", "--grammar").out.strip()).read_text(encoding="utf-8"))


def words_of_the_loader():
    """Every word that the readers of statements accept or expect."""
    code = "".join(Path(module.__file__).read_text(encoding="utf-8") for module in (statements, declarations))
    return {*re.findall(r'self\.(?:accept|expect)\("([a-z]+)"', code), *KEYWORDS, *declarations._TRAITS, ops.IS.symbol}


def expressions(part):
    if isinstance(part, dict):
        yield from (part[key] for key in ("match", "begin") if key in part)
        part = list(part.values())
    for inner in part if isinstance(part, list) else ():
        yield from expressions(inner)


def test_the_grammar_has_the_words_of_the_language_and_no_others(grammar):
    plain = [re.sub(r"\\[a-zA-Z]|A-Za-z", " ", pattern) for pattern in expressions(grammar)]
    words = set(re.findall("[A-Za-z]+", " ".join(plain)))
    assert words == words_of_the_loader() | names.KEYWORDS | names.BUILTIN_CALLS


def test_each_statement_starts_a_part_of_the_grammar(grammar):
    starts = [part["begin"] for part in grammar["repository"].values() if "begin" in part]
    for keyword in KEYWORDS:
        assert sum(bool(re.match(start, f"{keyword} rule")) for start in starts) == 1, keyword
        assert not any(re.match(start, f"{keyword}s rule") for start in starts), keyword


def test_the_glossary_is_whole():
    assert words_of_the_loader() - set(ops.FUNCTIONS) <= set(glossary.KEYWORDS)
    assert set(glossary.FUNCTIONS) == names.BUILTIN_CALLS
    assert set(glossary.SORTS) == set(ops.SORTS)


def test_the_extension_loads_that_grammar(grammar):
    manifest = json.loads((EXTENSION / "package.json").read_text(encoding="utf-8"))
    [entry] = manifest["contributes"]["grammars"]
    original, copy = re.findall("'(.*?)'", manifest["scripts"]["vscode:prepublish"])
    assert (entry["scopeName"], entry["path"]) == (grammar["scopeName"], copy)
    assert json.loads((EXTENSION / original).read_text(encoding="utf-8")) == grammar
