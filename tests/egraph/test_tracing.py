import json

import pytest

import quotient as q
from quotient.rules.loader import parse_rules
from random_queries import cases, index_case, random_case

SUMS = parse_rules("""
rule add-assoc: (a + b) + c <=> a + (b + c)
rule distribute: a * (b + c) <=> a * b + a * c
rule cancel: a + b - b => a
rule exact: x * $a // $b => x * ($a // $b) if $a % $b == 0
rule positive: max(x, 0) => x if x >= 0
""")
OWN = parse_rules("""
op rand() -> int impure
op f(int) -> int cost 9
op g(int) -> int cost 5
op h(int) -> int cost 20
rule double: x * 2 => x + x
rule plus-zero: x + 0 => x
rule spell-abs: abs(x) => max(x, -x)
rule hoist: select(c, x // y, 0) => select(c, 1, 0) * (x // y)
rule f-to-g: f(x) => g(x) if 0 <= x < 4
rule f-to-x: f(x) => x if 0 <= x < 4
rule g-known: g(x) => 0 if known(x) and x < 0
rule g-of-g: g(g(x) + $c) => g(x)
late rule h-late: h(x) => x
""")
TEXTBOOK = {"rules": SUMS, "builtin": False}


def queries(count):
    return [(case.expr, case.assumptions) for case in cases(random_case, count, seed=5) + cases(index_case, 2, seed=5)]


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"effort": "fast"},
        {"rules": OWN, "max_iterations": 2, "max_nodes": 200},
        {"cost": "dag", "max_iterations": 2, "max_nodes": 200},
        {**TEXTBOOK, "max_nodes": 150},
        {**TEXTBOOK, "effort": "fast"},
    ],
    ids=["full", "fast", "own", "dag", "textbook", "greedy"],
)
def test_a_trace_is_of_the_run_that_simplify_makes(keywords):
    names = [rule.name for rule in q.find_rules(**keywords)]
    for number, (expr, assume) in enumerate(queries(16)):
        try:
            run = q.saturate(expr, assume=assume, **keywords)
        except q.QuotientError as error:
            with pytest.raises(type(error)):
                q.trace(expr, assume=assume, **keywords)
            continue
        trace = q.trace(expr, assume=assume, **keywords)
        assert (trace.result, trace.cost, trace.stop) == (run.result, run.cost, run.stop)
        assert [(p.nodes, p.classes, p.held_back) for p in trace.iterations] == [
            (i.nodes, i.classes, i.held_back) for i in run.report.iterations
        ]
        for phase, iteration in zip(trace.iterations, run.report.iterations, strict=True):
            assert {event.rule for event in phase.fired} >= set(iteration.applied)
        json.dumps(trace.to_json(profile=True))
        fired = {event.rule for event in trace.events if event.outcome == "fired"}
        for name in [names[number * 7 % len(names)], *sorted(fired.intersection(names))[:1]]:
            answer = q.why_not(name, expr, assume=assume, **keywords)
            assert answer.result == run.result
            assert answer.outcome in ("fired", "lost-on-cost", "unsafe") if name in fired else answer.outcome != "fired"


def test_lowering_s_steps_are_told_on_the_whole_expression():
    trace = q.trace("g(f(i)) + g(f(i)) * k", rules=OWN, assume="0 <= i < 4", disable="f-to-x", effort="fast")
    step = trace.lowering.fired[0]
    assert (step.rule, str(step.before), str(step.after), str(step.bindings["x"])) == ("f-to-g", "f(i)", "g(i)", "i")
    assert (str(step.whole), sorted(step.paths)) == ("g(g(i)) + g(g(i)) * k", [(0, 0), (1, 0, 0)])
    assert trace.lowering.fired[-1].whole == trace.result


def test_steps_that_undo_each_other_are_both_told():
    rules = parse_rules("op f(int) -> int\nop g(int) -> int cost 5\neager rule up: f(x) <=> g(x)")
    steps = q.trace("f(x)", rules=rules).lowering.fired
    assert [(step.rule, step.backward, str(step.whole)) for step in steps] == [
        ("up", False, "g(x)"),
        ("up", True, "f(x)"),
    ]


def test_a_step_within_a_lost_trial_is_not_told():
    rules = parse_rules("op f(int) -> int\nop g(int) -> int\nrule grow: f(x) => g(x % 1) + x * x")
    trace = q.trace("f(x)", rules=rules, effort="fast")
    assert [(event.rule, event.outcome) for event in trace.events] == [("grow", "lost-on-cost")]


def test_a_step_in_a_branch_has_its_condition():
    (step, *_) = q.trace("select(i < 4, f(i), 7)", rules=OWN, assume="i >= 0").lowering.fired
    assert (step.rule, list(map(str, step.conditions))) == ("f-to-g", ["i < 4"])


def test_iterations_tell_what_fired_what_was_blocked_and_the_best_term():
    trace = q.trace("max(y, 0) + (a + b + c - a)", **TEXTBOOK)
    first, second = trace.iterations[:2]
    assert {event.rule for event in first.fired} == {"add-assoc"}
    assert [(e.rule, e.reason) for e in first.events if e.outcome == "guard"] == [
        ("positive", "needs y >= 0; nothing is assumed of y")
    ]
    assert "cancel" in {event.rule for event in second.fired}
    assert (trace.lowering.best.cost, first.best.cost, second.best.cost) == (11, 11, 7)


def test_the_profile_names_the_rule_behind_a_blow_up():
    trace = q.trace("a + b + c + d + e + f + g + (x + y - y)", **TEXTBOOK, max_nodes=300)
    work = {entry.rule: entry for entry in trace.profile}
    assert (trace.stop, trace.profile[0].rule) == ("node-limit", "add-assoc")
    assert work["add-assoc"].nodes > 200 and work["add-assoc"].matches >= work["add-assoc"].useful > 100
    assert (work["cancel"].useful, work["cancel"].nodes) == (1, 0)
    assert any(phase.held_back.get("add-assoc") for phase in trace.iterations)


def test_a_very_deep_input_is_traced_and_diagnosed():
    expr = x = q.parse("x")
    for depth in range(600):
        expr = q.max(expr // 1, x * depth) + x
    trace = q.trace(expr, effort="fast")
    assert trace.result == q.simplify(expr, effort="fast")
    assert "div-one" in {step.rule for step in trace.lowering.fired}
    assert q.why_not("div-one", expr, effort="fast").outcome == "fired"
    assert (
        q.why_not("align", expr, rules=parse_rules("rule align: x % 3 => x % 3"), effort="fast").outcome == "no-match"
    )


def test_bound_variables_keep_their_names():
    trace = q.trace("x + (let x = y // 1 in x * x * x)")
    assert "\\u0000" not in json.dumps(trace.to_json())


@pytest.mark.parametrize(
    ("rule", "expr", "keywords", "outcome", "reason"),
    [
        ("f-to-g", "f(j)", {"assume": "0 <= j < 4"}, "fired", ""),
        ("f-to-g", "f(j)", {"assume": "0 <= j < 8"}, "guard", "needs j < 4; known 0 <= j <= 7"),
        ("f-to-g", "f(j)", {}, "guard", "needs 0 <= j and j < 4; nothing is assumed of j"),
        ("f-to-g", "f(j)", {"assume": "0 <= j < n"}, "guard", "needs j < 4; known j >= 0, j < n"),
        ("f-to-x", "f(j)", {"assume": "0 <= j < 4", "effort": "fast"}, "preempted", "`f-to-g` got there first"),
        ("plus-zero", "y * 3 + 0", {}, "preempted", "the normal form got there first, and made it `y * 3`"),
        ("sub-self", "x - x", {}, "preempted", "the normal form got there first, and made it `0`"),
        ("sub-self", "? - ?", {}, "unsafe", "`x` needs the same term twice, but each `?` is a dimension unknown"),
        ("sub-self", "? // 2 - ? // 2", {"effort": "fast"}, "unsafe", "no two are known to be equal"),
        ("sub-self", "rand() - rand()", {}, "unsafe", "an impure term may give another value each time"),
        ("sub-self", "a - b", {}, "no-match", "`x` needs the same term twice, but here it is `a` and `b`"),
        ("double", "? * 2", {}, "unsafe", "it would duplicate a `?`"),
        ("g-known", "g(-1 - ?)", {}, "unsafe", "needs known(-1 - ?), but each `?`"),
        ("spell-abs", "abs(rand())", {}, "unsafe", "impure term"),
        ("hoist", "select(n > 0, m // n, 0)", {}, "unsafe", "might divide by zero"),
        ("spell-abs", "abs(y)", {"effort": "fast"}, "lost-on-cost", "that costs 5, against 3 before"),
        ("double", "y * 2", {}, "lost-on-cost", "no less than the equal `y * 2`"),
        ("h-late", "h(y)", {"effort": "fast"}, "limit", "fast effort runs no late rule"),
        ("min-distribute", "min(max(a, b), max(a, c))", {"effort": "fast"}, "limit", "leaves this rule out"),
        ("div-absorb-any", "x // 5 - y", {}, "limit", "only max effort runs an uphill rule"),
        ("g-of-g", "g(f(y) + 1)", {}, "no-match", "`g(x)` fails on `f(y)`, which has no `g` at its top"),
        ("g-of-g", "y + 1", {}, "no-match", "no subterm has `g` at its top"),
        ("double", "y * 2", {"disable": "double"}, "disabled", "--disable"),
        ("sub-self", "x - x", {"builtin": False}, "disabled", "--no-builtin"),
        ("exact", "x * 3 // 2", TEXTBOOK, "guard", "needs $a % $b == 0, but $a = 3, $b = 2"),
        ("exact", "x * n // 2", TEXTBOOK, "no-match", "`$a` matches only a literal, and `n` is not one"),
        ("exact", "x * 3 // 2", {**TEXTBOOK, "effort": "fast"}, "guard", "but $a = 3, $b = 2"),
        ("distribute", "a * (b + c)", TEXTBOOK, "lost-on-cost", "costs 7, against 5 for the equal `a * (b + c)`"),
        ("add-assoc", "b + a + c - b", TEXTBOOK, "fired", ""),
        ("cancel", "b + a + c - b", {**TEXTBOOK, "max_iterations": 1}, "limit", "stopped at its iteration limit"),
        ("cancel", "a + b - b", {**TEXTBOOK, "max_iterations": 0}, "limit", "stopped at its iteration limit"),
        ("distribute", "(a + b + c + d) * (x + y)", {**TEXTBOOK, "max_nodes": 11}, "limit", "at its node limit"),
    ],
)
def test_why_not(rule, expr, keywords, outcome, reason):
    answer = q.why_not(rule, expr, **{"rules": OWN, **keywords})
    assert answer.outcome == outcome
    assert reason in answer.reason
    assert json.loads(json.dumps(answer.to_json()))["findings"][0]["outcome"] == outcome


@pytest.mark.parametrize(
    ("rule", "expr", "keywords", "remedy", "result"),
    [
        ("mod-in-range", "j % 4", {"assume": "0 <= j < 8"}, {"assume": ["j < 4"]}, "j"),
        ("mod-in-range", "j % 4", {}, {"assume": ["0 <= j", "j < 4"]}, "j"),
        ("h-late", "h(y)", {"rules": OWN, "effort": "fast"}, {"effort": "full"}, "y"),
        ("f-to-x", "f(j)", {"rules": OWN, "assume": "0 <= j < 4", "effort": "fast"}, {"disable": ["f-to-g"]}, "j"),
        ("cancel", "b + a + c - b", {**TEXTBOOK, "max_iterations": 1}, {"max_iterations": 8}, "a + c"),
    ],
)
def test_a_remedy_makes_the_rule_fire(rule, expr, keywords, remedy, result):
    found = q.why_not(rule, expr, **keywords).remedy
    assert (found.keywords, found.outcome, str(found.result)) == (remedy, "fired", result)


@pytest.mark.parametrize(("expr", "assume"), [("f(j)", "j >= 4"), ("f(?)", None), ("lambda j: f(j)", None)])
def test_no_assumption_is_offered_that_cannot_be_made(expr, assume):
    answer = q.why_not("f-to-g", expr, rules=OWN, assume=assume)
    assert (answer.outcome, answer.findings[0].assume, answer.remedy) == ("guard", (), None)


def test_a_near_miss_names_the_part_of_the_pattern():
    (finding,) = q.why_not("exact", "y + x * n // 2", **TEXTBOOK).findings
    assert (str(finding.before), str(finding.pattern)) == ("x * n // 2", "$a")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: q.why_not("sub-slef", "x"), "no rule is named `sub-slef`; did you mean `sub-self`"),
        (lambda: q.why_not(3, "x"), "expected the name of a rule"),
        (lambda: q.trace("x", smt=True), "smt is an option of prove"),
        (lambda: q.find_rules(["div"]), "expected words"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(q.QuotientError, match=message):
        call()


def test_rules_are_found_by_every_word_in_any_case():
    assert [rule.name for rule in q.find_rules("A + B", "cancel", **TEXTBOOK)] == ["cancel"]
    assert len(q.find_rules(**TEXTBOOK, disable="cancel")) == 4
    assert "sub-self" in [rule.name for rule in q.find_rules("subtraction.rules")]
