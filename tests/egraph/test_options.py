import pickle

import pytest

import quotient as q
from quotient.ir.errors import UsageError
from quotient.query.options import resolve
from quotient.rules.loader import parse_rules, shipped_rules

MINE = parse_rules("op twice(int) -> int\nrule mine: twice(x) => x * 2\nrule other: twice(0) => 0\n", "mine.rules")


def names(options):
    return [rule.name for rule in options.rules]


def test_defaults():
    options = resolve({})
    assert options.rules is shipped_rules()
    assert (options.user_rules, options.builtin, options.effort, options.cost) == (False, True, "full", "tree")
    assert resolve({"assume": "x > 0"}) is options


def test_users_rules_follow_the_shipped_ones():
    options = resolve({"rules": MINE})
    assert names(options) == [*names(resolve({})), "mine", "other"]
    assert options.user_rules


def test_a_users_rule_replaces_the_shipped_one_of_its_name():
    name = shipped_rules().rules[0].name
    own = parse_rules(f"rule {name}: x + 0 => x\n", "own.rules")
    options = resolve({"rules": own})
    assert [rule for rule in options.rules if rule.name == name] == list(own)
    assert options.user_rules


def test_without_builtin_only_the_given_rules_are_active():
    assert names(resolve({"builtin": False})) == []
    assert names(resolve({"builtin": False, "rules": [MINE], "disable": "mine"})) == ["other"]


def test_disabled_rules_leave_their_declarations():
    options = resolve({"rules": MINE, "disable": ["mine", "other"]})
    assert not options.user_rules
    assert [op.name for op in options.rules.operators] == ["twice"]


def test_the_same_inputs_give_the_same_rule_set():
    first = resolve({"rules": MINE, "disable": ["mine", "other"]})
    assert resolve({"rules": [MINE], "disable": ("other", "mine"), "effort": "fast"}).rules is first.rules
    assert resolve({"builtin": False}).rules is resolve({"builtin": False, "max_nodes": 9}).rules


def test_a_path_gives_the_same_rule_set_until_a_file_changes(tmp_path):
    path, included = tmp_path / "a.rules", tmp_path / "b.rules"
    path.write_text('include "b.rules"\n')
    included.write_text("rule one: x + 0 => x\n")
    first = resolve({"rules": path, "builtin": False})
    assert resolve({"rules": [str(path)], "builtin": False}).rules is first.rules
    included.write_text("rule two: x + 0 => x\n")
    assert names(resolve({"rules": path, "builtin": False})) == ["two"]


def test_options_pickle():
    options = resolve({"rules": MINE, "timeout": 2})
    copy = pickle.loads(pickle.dumps(options))
    assert (names(copy), copy.timeout) == (names(options), 2)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"efort": "fast"}, "did you mean `effort`"),
        ({"jobs": 2}, "unknown option `jobs`"),
        ({"effort": "quick"}, "effort must be 'fast', 'full' or 'max', not 'quick'"),
        ({"effort": ["fast"]}, "effort must be"),
        ({"cost": None}, "cost must be 'tree' or 'dag'"),
        ({"builtin": "no"}, "builtin must be True or False"),
        ({"exact": 1}, "exact must be True or False"),
        ({"max_nodes": 0}, "at least 1"),
        ({"max_iterations": -1}, "at least 0"),
        ({"max_iterations": 2.0}, "an integer"),
        ({"timeout": 0}, "positive"),
        ({"timeout": float("nan")}, "positive"),
        ({"timeout": "1"}, "positive"),
        ({"rules": 3}, "a rule set, a path"),
        ({"disable": [3]}, "a rule's name"),
        ({"rules": MINE, "disable": "mien"}, "did you mean `mine`"),
    ],
)
def test_bad_keywords(keywords, message):
    with pytest.raises(UsageError, match=message):
        q.simplify("x", **keywords)


def test_true_does_not_pass_for_a_cached_one():
    resolve({"max_nodes": 1})
    with pytest.raises(UsageError):
        resolve({"max_nodes": True})
