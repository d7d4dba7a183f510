"""`quotient lsp`, as an editor meets it."""

import os
import sys
from pathlib import Path

import pytest
from lsprotocol import types
from lsprotocol.types import DiagnosticSeverity as Severity

from editor import Editor, covered
from quotient.ir.source import Source
from quotient.rules.loader import read_draft, shipped_rules
from quotient.rules.statements import KEYWORDS
from quotient.tools.lsp.completion import completions
from quotient.tools.lsp.definitions import definition
from quotient.tools.lsp.findings import Findings, faultless_rules
from quotient.tools.lsp.hover import hover
from quotient.tools.lsp.words import statement_at

LANGUAGE = """\
# Two dimensions.
sort Matrix
# Rows for <columns>, as in `a * b`.
op flip(Matrix) -> Matrix
property rows(Matrix) -> int
# Twice is never.
rule flip-twice: flip(flip(m)) => m
"""
# Whatever follows stands below an include and a mistake.
ABOVE = 'include "language.rules"\nrule half-typed: x + => \nop twice(n: int) -> int = n * 2\n'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    for module in ("json", "quotient", "z3"):
        (folder / f"{module}.py").write_text("raise SystemExit('a file of the workspace was run')")
    watching = types.DidChangeWatchedFilesClientCapabilities(dynamic_registration=True)
    capabilities = types.ClientCapabilities(types.WorkspaceClientCapabilities(did_change_watched_files=watching))
    editor = Editor(folder, capabilities=capabilities)
    yield editor
    assert (editor.leave(), editor.complaints) == ((0, ""), [])


@pytest.fixture
def editor(server):
    yield server
    for uri in list(server.versions):
        server.close(uri)


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "règles 100% #1").mkdir()
    (path / "language.rules").write_text(LANGUAGE)
    return path


@pytest.fixture
def uri(folder):
    return (folder / "main.rules").as_uri()


def codes(diagnostics):
    return [found.code for found in diagnostics]


def test_the_loaders_problems_follow_the_unsaved_text(editor, folder, uri):
    (folder / "main.rules").write_text("nonsense")
    text = "rule a: x * $c // $c => x if c != 0\nrule b: x + 0 <=> x"
    first, second = editor.write(uri, text)
    assert first.message == "unbound variable `c`: the left side does not bind it\nhint: did you mean `$c`?"
    assert (covered(text, first.range), first.range.start.character, first.severity) == ("c", 29, Severity.Error)
    assert second.range.start.line == 1
    assert editor.write(uri, "op gcd(int, int) -> int external") == []
    editor.write(uri, text)
    editor.close(uri)
    assert editor.shown(uri) == []


@pytest.mark.parametrize("start", ["", "\ufeff", "# \f \u2028 😀\r\n\r\n", "\ufeffsort A\n"])
def test_positions_are_the_editors(editor, uri, start):
    text = start + 'rule a: mark("😀😀", ¦x) => oops\r\n'
    [found] = editor.write(uri, text.replace("¦", ""))
    assert covered(text.replace("¦", ""), found.range) == "oops"
    assert "\nx: any sort\n" in editor.hover(uri, text)
    assert editor.hover(uri, text.replace("¦", "").replace(", x", ",¦ x")) is None


def test_an_included_file_is_read_from_its_buffer_and_then_from_disk(editor, folder, uri):
    included, text = (folder / "language.rules").as_uri(), 'include "language.rules"\nrule r: flip(m) => m\n'
    assert editor.write(uri, text) == []
    faulty = LANGUAGE + "rule wrong: flip(m) => k\n"
    editor.write(included, faulty)
    [found] = editor.shown(uri, bool)
    assert found.message.startswith("language.rules:8:24: unbound variable `k`")
    assert covered(text, found.range) == '"language.rules"'
    [link] = found.related_information
    assert (link.location.uri, covered(faulty, link.location.range)) == (included, "k")
    editor.close(included)
    editor.shown(uri, lambda shown: not shown)

    assert editor.registered[0].registrations[0].method == types.WORKSPACE_DID_CHANGE_WATCHED_FILES
    (folder / "language.rules").unlink()
    event = types.FileEvent(included, types.FileChangeType.Deleted)
    editor.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))
    assert editor.shown(uri, bool)[0].message.startswith("missing include")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("outer.rules", "latin.rules:1:3: the file is not UTF-8"),
        ("main.rules", "include cycle"),
        ("pipe", "it is not a regular file"),
        ("a\\u0000b", "missing include"),
        ("a\\ud800b", "missing include"),
    ],
)
def test_an_include_that_cannot_be_read(editor, folder, uri, name, message):
    (folder / "outer.rules").write_text('include "latin.rules"')
    (folder / "latin.rules").write_bytes(b"# \xe9")
    os.mkfifo(folder / "pipe")
    [found] = editor.write(uri, text := f'\ninclude "{name}"')
    assert message in found.message
    assert covered(text, found.range) == f'"{name}"'


def test_a_document_without_a_file(editor, folder):
    editor.write("untitled:Untitled-2", "sort B")
    text = f'include "{folder}/language.rules"\nop f(Matrix) -> A\ntest ¦f(m) stays'
    assert editor.definition("untitled:Untitled-1", text).uri == "untitled:Untitled-1"
    assert [found.message.split("\n")[0] for found in editor.shown("untitled:Untitled-1")] == ["unknown sort `A`"]


def test_a_save_checks_and_an_edit_leaves_only_what_still_holds(editor, uri):
    text = (
        "op gcd(int, int) -> int external\n"
        "op minus(a: int, b: int) -> int commutative = a - b\n"
        "rule cancel: x // x => 1\n"
        "rule twice: x // $a // $b => x // ($a * $b) if $b > 0\n"
        "rule same: gcd(x, x) => abs(x)\n"
        "test i // 2 // 4 => i // 8 by twice\n"
        "test i + 1 => i by twice\n"
    )
    assert editor.write(uri, text) == []
    assert "Not checked" in editor.hover(uri, text.replace("cancel", "can¦cel"), write=False)
    editor.save(uri)
    shown = editor.shown(uri, lambda shown: codes(shown).count("untested") == 2)
    by_place = {(found.range.start.line, found.code): found for found in shown}
    assert set(by_place) == {(1, "refuted"), (2, "refuted"), (2, "untested"), (4, "unchecked"), (4, "untested")} | {
        (6, "failed")
    }
    refuted = by_place[2, "refuted"]
    assert refuted.message.endswith("\nat x = 0: left = 0, right = 1\nhint: it is proved with the guard `if x != 0`")
    assert refuted.message.startswith("refuted cancel: the sides differ")
    assert by_place[6, "failed"].message.startswith("test failed: ")
    assert refuted.severity == by_place[6, "failed"].severity == Severity.Error
    untested = by_place[2, "untested"]
    assert untested.message == "cancel: no test fires it"
    assert (covered(text, untested.range), untested.severity) == ("cancel", Severity.Warning)

    text = "# moved\n" + text
    moved = editor.write(uri, text)
    assert [(found.range.start.line, found.code) for found in moved] == [(3, "refuted"), (5, "unchecked")]
    assert "**refuted**" in editor.hover(uri, text.replace("cancel", "can¦cel"))
    assert "**proved**" in editor.hover(uri, text.replace("by twice", "by ¦twice", 1))
    assert codes(editor.write(uri, text.replace("x // x => 1", "x // x => 1 if x != 0"))) == ["unchecked"]


def test_a_file_with_errors_has_its_other_rules_checked_with_unsaved_definitions(editor, folder, uri):
    included = (folder / "language.rules").as_uri()
    editor.write(included, "op double(n: int) -> int = n * 3")
    editor.write(uri, 'include "language.rules"\nrule r: double(x) => x + x\nrule half-typed: x +')
    editor.save(uri)
    assert codes(editor.shown(uri, lambda shown: len(shown) > 1)) == [None, "refuted"]
    editor.write(included, "op double(n: int) -> int = n * 2")
    assert codes(editor.shown(uri, lambda shown: len(shown) == 1)) == [None]


def test_a_rule_is_not_verified_if_it_rests_on_a_faulty_statement():
    text = (
        "op f(n: int) -> int = m\nop g(n: int) -> int = f(n)\nrule a: g(x) => x\n"
        "rule b: min(x, x) => y\ndual c: swap min with max\nrule d: x + 0 => x\nrule d: x * 1 => x"
    )
    assert [rule.text for rule in faultless_rules(read_draft(Source("a", text)))] == ["rule d: x + 0 => x"]


def test_a_check_has_a_limit_on_time_and_utf8_positions_can_be_agreed(folder, uri):
    general = types.GeneralClientCapabilities(position_encodings=["utf-8"])
    editor = Editor(folder, "--timeout", "0.001", capabilities=types.ClientCapabilities(general=general))
    assert editor.write(uri, "rule é: x + 0 => y")[0].range.start.character == len("rule é: x + 0 => ".encode())
    editor.write(uri, "rule r: x + 0 => x")
    editor.save(uri)
    [found] = editor.shown(uri, bool)
    assert found.message.startswith("the check was stopped after 0.001 s")
    editor.save(uri)  # and leave while it runs
    assert editor.leave() == (0, "")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("test a => b by flip-¦twice", "rule flip-twice: flip(flip(m)) => m\n```\n\nTwice is never.\n\nNot checked"),
        ("rule r: fl¦ip(", "op flip(Matrix) -> Matrix\n```\n\nRows for \\<columns\\>, as in `a * b`."),
        ("fact rows¦(", "property rows(Matrix) -> int"),
        ("op f(¦Matrix", "sort Matrix\n```\n\nTwo dimensions."),
        ("op f(int) -> ¦rational", "Exact fractions"),
        ("rule r: ¦truncdiv(", "truncdiv(int, int) -> int cost 4\n```\n\nThe quotient, rounded toward zero"),
        ("rule r: x ¦% y", "% (int, int) -> int cost 4"),
        ("rule r: y * ¦- x", "- (int) -> int cost 2"),
        ("¦eager rule", "whenever it matches"),
        ("rule r: x + 0 => x ¦unless", "unsound in general"),
        ("rule r: flip(m) => m if rows(¦m) > 0", "m: Matrix"),
        ("rule r: flip(¦m) => ", "m: Matrix"),
        ("rule r: x * ¦$c => x if $c == 1", "$c: int\n```\n\nA pattern variable, which stands for a literal."),
        ("rule r: select(c, x, x) => ¦x", "x: any sort"),
        ("test not ¦by => not by by flip-twice", "by: bool"),
        ("op f(m: Matrix) -> int cost rows(¦m", "m: Matrix"),
        ("rule r: min(x, x) => x\ndual ¦s: swap min with max", "rule s: max(x, x) => x\n```\n\nThe dual of `r`."),
    ],
)
def test_hover(editor, uri, text, expected):
    assert expected in editor.hover(uri, ABOVE + text)


def test_a_shipped_rule_is_shown_and_found_unless_it_is_replaced(editor, uri):
    rule = next(rule for rule in shipped_rules() if rule.comment and not rule.dual_of)
    text = f"test a => b by ¦{rule.name}\n"
    assert rule.text in editor.hover(uri, text)
    assert editor.hover(uri, text).endswith("A shipped rule.")
    found = editor.definition(uri, text)
    assert (found.uri, covered(rule.span.source.text, found.range)) == (Path(rule.span.source.name).as_uri(), rule.name)
    assert editor.definition(uri, f"{text}rule {rule.name}: x + 0 => x").uri == uri


@pytest.mark.parametrize(
    ("text", "file", "line", "name"),
    [
        ("rule r: ¦flip(", "language", 3, "flip"),
        ("rule r: x => x if ro¦ws(m)", "language", 4, "rows"),
        ("op f(int) -> Matrix¦", "language", 1, "Matrix"),
        ("test a => b\n  by flip¦-twice", "language", 6, "flip-twice"),
        ("test a => b by half-typed¦", "main", 1, "half-typed"),
        ("test ¦twice(1) => 2", "main", 2, "twice"),
        ("dual ¦d: swap min with max", "main", 1, "half-typed"),
        ("dual d: swap min with ¦twice", "main", 2, "twice"),
        ("dual d: swap min with max\ntest a => b by ¦d", "main", 3, "d"),
        ("rule r: x * $c =>\n  ¦$c", "main", 3, "$c"),
        ('include "lang¦uage.rules"', "language", 0, ""),
    ],
)
def test_definition(editor, folder, uri, text, file, line, name):
    found = editor.definition(uri, ABOVE + text)
    assert (found.uri, found.range.start.line) == ((folder / f"{file}.rules").as_uri(), line)
    assert covered(LANGUAGE if file == "language" else (ABOVE + text).replace("¦", ""), found.range) == name


@pytest.mark.parametrize("text", ["# fl¦ip(m)", "rule r: ¦unknown(x)", 'include "no¦ne.rules"', "\n¦"])
def test_nothing_is_said_of_nothing(editor, uri, text):
    assert (editor.definition(uri, ABOVE + text), editor.hover(uri, ABOVE + text)) == (None, None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("¦", KEYWORDS),
        ("ru¦", KEYWORDS),
        ("eager ¦", ["rule", "replacing"]),
        ("rule ¦", []),
        ("rule r: x # ¦", []),
        ('rule r: mark("¦', []),
        ("rule r: x + 0 => x\n    ¦", ["if", "unless", "and", "or", "is"]),
        ("test a => b assuming a > 0 ¦", ["stays", "by", "and", "or"]),
        ("op f(int) -> int impure c¦", ["cost", "commutative", "external"]),
        ("op f(a: ¦\nsort Later", ["Matrix", "int", "bool", "rational", "string", "tuple", "function", "none"]),
        ("property p(int) -> int merge ¦", ["min", "max"]),
        ("fact ¦", ["rows"]),
        ("dual d: ¦", ["swap"]),
        ("dual d: swap <= ¦", ["with"]),
        ('include "¦"', ["language.rules"]),
    ],
)
def test_completion(editor, uri, text, expected):
    assert [item.label for item in editor.completion(uri, ABOVE + text)] == list(expected)


def test_completion_of_an_operand(editor, uri):
    text = ABOVE + "rule r: flip(m) + $count => $c¦\nop later(int) -> int"
    items = editor.completion(uri, text)
    labels = [item.label for item in items]
    assert labels[:2] == ["m", "$count"]
    assert {"twice", "flip", "rows", "ceildiv"} <= set(labels)
    assert not {"later", "x", "known", "rule", "Matrix"} & set(labels)
    assert covered(text, items[1].text_edit.range) == "$c"
    assert "known" in [item.label for item in editor.completion(uri, "rule r: x - x => 0 if ¦")]


def test_completion_of_a_rules_name(editor, uri):
    items = editor.completion(uri, text := ABOVE + "test a => b by flip-t¦")
    assert [item.label for item in items[:2]] == ["half-typed", "flip-twice"]
    assert {item.label for item in items[2:]} == {rule.name for rule in shipped_rules()}
    assert covered(text, items[0].text_edit.range) == "flip-t"


def test_every_stage_of_typing_a_file_gets_answers():
    text = (
        "sort A\nop f(a: A, n: int) -> A cost n # c\nproperty p(A) -> int merge min\nfact p(f(a, $n)) = -$n\n"
        "replacing late rule r-1: f(`a b`, 0) => `a b`\n  if p(`a b`) >= 0\ndual d: swap 0 with 1\n"
        "include 'a\\q'\ntest ? + x => (lambda y: y)(x) by r-1\n"
    )
    answered = set()
    for end in range(len(text) + 1):
        draft = read_draft(Source("a.rules", text[:end]))
        if completions(draft, end)[1]:
            answered.add("completion")
        if (reading := statement_at(draft.sources[0], end)) and (word := reading.at(end)):
            answered |= {"hover"} if hover(draft, Findings(), reading, word) else set()
            answered |= {"definition"} if definition(draft, reading, word) else set()
    assert answered == {"completion", "hover", "definition"}


def test_without_pygls_the_command_says_how_to_install_it(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygls.lsp.server", None)
    message = "error: the language server needs the package pygls: pip install 'quotient-egraph[lsp]'\n"
    assert cli("lsp") == (2, "", message)
    assert cli("lsp", "--grammar").status == 0


def test_a_bad_limit_is_refused(cli):
    assert cli("lsp", "--timeout", "0") == (2, "", "error: --timeout must be a positive number of seconds, not 0\n")
