from pathlib import Path

import pytest

from quotient.ir import limits
from quotient.ir.errors import LimitError, RuleError, UsageError
from quotient.rules.loader import load_rules, merge, parse_rules, shipped_rules

CLEAN = "# Größe\nrule größe: x + 0\n    => x\n\ntest é + 0 => é by größe\n"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def names(ruleset):
    return [rule.name for rule in ruleset]


def test_includes_are_relative_and_a_diamond_is_read_once():
    write("lib/base.rules", "sort T\nop f(T) -> T\nrule base: f(f(x)) => x")
    write("lib/left.rules", 'include "base.rules"\nrule left: f(x) == f(y) => x == y')
    write("right.rules", 'include "lib/../lib/base.rules"\nrule right: x + 0 => x')
    write("top.rules", 'rule first: x * 1 => x\ninclude "lib/left.rules"\ninclude "right.rules"')
    assert names(load_rules("top.rules", Path("right.rules").resolve())) == ["first", "base", "left", "right"]
    assert names(parse_rules('include "base.rules"', "lib/unsaved.rules")) == ["base"]


def test_a_file_may_use_the_declarations_of_one_before_it():
    assert names(load_rules(write("a.rules", "op f(int) -> int"), write("b.rules", "rule r: f(0) => 0"))) == ["r"]


def test_an_include_cycle():
    write("a.rules", 'include "b.rules"')
    write("b.rules", '\ninclude "a.rules"')
    with pytest.raises(RuleError, match=r"b\.rules:2:9: include cycle: a\.rules -> b\.rules -> a\.rules"):
        load_rules("a.rules")


def test_a_missing_include_does_not_hide_other_errors():
    write("common.rules", "")
    with pytest.raises(RuleError) as caught:
        load_rules(write("a.rules", 'include "comon.rules"\nrule r: x => x'), write("b.rules", "rule s: -x => y"))
    missing, bare, unbound = caught.value.diagnostics
    assert (str(missing.span), missing.hint) == ("a.rules:1:9", "did you mean `common.rules`?")
    assert "cannot read comon.rules" in missing.message
    assert (str(bare.span), str(unbound.span)) == ("a.rules:2:9", "b.rules:1:15")


def test_the_limit_on_includes():
    for number in range(limits.MAX_INCLUDES + 1):
        write(f"{number}.rules", f'include "{number + 1}.rules"')
    write(f"{limits.MAX_INCLUDES + 1}.rules", "rule last: x + 0 => x")
    assert names(load_rules("1.rules")) == ["last"]
    with pytest.raises(RuleError, match="limit of 200"):
        load_rules("0.rules")


def test_the_limit_on_size(monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 100)
    with pytest.raises(LimitError, match=r"big\.rules is larger"):
        load_rules(write("big.rules", "#" * 101))
    with pytest.raises(RuleError, match=r"big\.rules is larger"):
        parse_rules('include "big.rules"')


@pytest.mark.parametrize("path", ["missing.rules", ".", "a\0b", 3, ["a.rules"]])
def test_a_file_that_cannot_be_read(path):
    with pytest.raises(UsageError, match=r"cannot read|expected the path"):
        load_rules(path)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace("    ", "\t").replace(" => ", "\t=>\t"),
        CLEAN.rstrip(),
        "\n\n" + CLEAN.replace("\n", "  \n") + "\n \n",
    ],
)
def test_files_as_people_save_them(text):
    def meaning(loaded):
        (rule,), (test,) = loaded.rules, loaded.tests
        return rule.name, rule.lhs, rule.rhs, rule.comment, test.expr, test.expected, test.by

    assert meaning(load_rules(write("a.rules", text))) == meaning(parse_rules(text)) == meaning(parse_rules(CLEAN))


@pytest.mark.parametrize(("encoding", "place"), [("latin-1", "2:5"), ("utf-16", "1:1"), ("utf-16-le", "1:2")])
def test_another_encoding(encoding, place):
    text = "# A\n# Größe\n" if encoding != "utf-16-le" else "# A\n"
    with pytest.raises(RuleError, match=rf"(?s)a\.rules:{place}: the file is not UTF-8.*save it as UTF-8"):
        load_rules(write("a.rules", text.encode(encoding)))


def test_merge_counts_a_shared_file_once():
    write("base.rules", "sort T\nop f(T) -> T\nrule base: f(f(x)) => x\ntest f(f(a)) => a")
    user = load_rules(write("user.rules", 'include "base.rules"\nrule user: x + 0 => x'))
    merged = merge(load_rules(Path("base.rules").resolve()), user, user)
    assert names(merged) == ["base", "user"]
    assert (len(merged.tests), merged.sorts, merged.operators) == (1, ("T",), user.operators)


def test_merge_names_both_places_of_a_clash():
    first = load_rules(write("a.rules", "rule r: x + 0 => x\nop f(int) -> int\nop g() -> int"))
    second = load_rules(write("b.rules", "rule r: x + 0 => x\nop g() -> int\nop f(int) -> int cost 2"))
    with pytest.raises(RuleError) as caught:
        merge(first, second)
    assert [(str(problem.span), problem.message.split()[-1]) for problem in caught.value.diagnostics] == [
        ("b.rules:3:1", "a.rules:2:1"),
        ("b.rules:1:1", "a.rules:1:1"),
    ]


def test_a_test_may_cite_a_shipped_rule():
    name = shipped_rules().rules[0].name
    assert shipped_rules() is shipped_rules()
    assert parse_rules(f"test x => x by {name}").tests[0].by == name
    with pytest.raises(RuleError, match=f"did you mean `{name}`"):
        parse_rules(f"test x => x by {name}{name[-1]}")
