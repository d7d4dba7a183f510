"""Explanations, traces, `why_not` and batches under properties, computed costs, premises and replacing rules."""

import json

import pytest

import quotient as q
from quotient.ir.errors import RejectedError
from sample_language import BEST_CHAIN, CASES, CHAIN, FUNCTIONS, LANGUAGE, RULES, A, B, C, S


def explained(expr, **keywords):
    return json.loads(json.dumps(q.saturate(expr, **LANGUAGE, **keywords).explain().to_json()))


@pytest.mark.parametrize(("expr", "rule", "result"), CASES.values(), ids=CASES)
def test_each_feature_is_explained_traced_and_found_to_fire(expr, rule, result):
    data = explained(expr)
    assert (data["result"], data["steps"][0]["rule"]) == (result, rule)
    assert q.check_explanation(data, **LANGUAGE)
    trace = q.trace(expr, **LANGUAGE)
    assert str(trace.result) == result and trace.iterations[-1].cost == trace.cost
    assert any(event.rule == rule and event.outcome == "fired" for event in trace.events)
    assert q.why_not(rule, expr, **LANGUAGE).outcome == "fired"
    assert str(q.simplify(expr, **LANGUAGE, disable=rule)) == expr


@pytest.mark.parametrize(
    ("feature", "old", "new", "fault"),
    [
        ("relation", '"B", 5, 30', '"B", 5, 31', "fact square"),
        ("merge", "transpose(" + S, f"transpose(transpose(transpose({S}))", "fact depth"),
        ("rational", "1/6", "1/7", "is not 1/7"),
        ("rational", "3", "0", "is not"),
        ("is", r"[red]\\\"", "x", '"x" != "x" is not True'),
        ("unless", 'sym("x")', "num(0)", r"num\(0\) == num\(0\) holds"),
        ("external", "6", "3", r"gcd\(12, 18\) is not 3"),
        ("external", "12", "2", r"not prime\(2\) is not True"),
    ],
)
def test_the_checker_rejects_a_chain_whose_premise_is_false(feature, old, new, fault):
    text = json.dumps(explained(CASES[feature][0]))
    forged = json.loads(text.replace(json.dumps(old)[1:-1], json.dumps(new)[1:-1]))
    with pytest.raises(RejectedError, match=fault):
        q.check_explanation(forged, **LANGUAGE)


def test_the_checker_rejects_a_premise_without_its_lemma_or_its_assumption():
    data = explained("trim(m)", assume=["rows(m) == 3", "columns(m) == 3"])
    assert q.check_explanation(data, **LANGUAGE)
    with pytest.raises(RejectedError, match=r"do not show columns\(m\) == 3"):
        q.check_explanation(data, **LANGUAGE, assume=["rows(m) == 3", "columns(m) == 4"])
    del data["steps"][0]["lemmas"]
    with pytest.raises(RejectedError, match=r"no lemma leads from square\(m\) to True"):
        q.check_explanation(data, **LANGUAGE)


def test_the_checker_rejects_a_false_is():
    data = explained('d(sym("x"), sym("y"))')
    step = data["steps"][0]
    data["input"] = step["before"] = 'd(num(1), sym("y"))'
    step["bindings"]["x"] = "num(1)"
    with pytest.raises(RejectedError, match=r"for x is sym\(\$m\), no lemma"):
        q.check_explanation(data, **LANGUAGE)


def test_a_trace_has_facts_apart_from_steps_and_computed_costs():
    trace = q.trace(CHAIN, **LANGUAGE)
    assert (trace.input_cost, trace.lowering.cost, trace.cost) == (6300, 6300, 600)
    assert not trace.lowering.fired and len(trace.lowering.facts) == 14
    facts = trace.to_json()["iterations"][0]["facts"]
    assert [(fact["before"], fact["after"], fact["reason"]) for fact in facts] == [
        (f"rows(dot({B}, {C}))", "5", "by the fact at m.rules:15"),
        (f"columns(dot({B}, {C}))", "2", "by the fact at m.rules:16"),
    ]
    fast = q.trace(f"transpose(transpose(dot({A}, {B})))", **LANGUAGE, effort="fast")
    assert (fast.input_cost, [step.cost for step in fast.lowering.fired]) == (4502, [4500])


@pytest.mark.parametrize(
    ("rule", "expr", "outcome", "reason", "remedy"),
    [
        ("trim-square", f"trim({A})", "guard", f"but rows({A}) = 30, columns({A}) = 5", None),
        ("trim-square", "trim(transpose(m))", "guard", "rests on columns(m), but no fact", "assume"),
        ("is-shallow", 'shallow(unknown("U"))', "guard", 'needs depth(unknown("U")), but no fact gives it', None),
        ("d-other", 'd(num(1), sym("x"))', "guard", "nothing equal to num(1) matches `sym($m)`", None),
        ("cancel", "over(num(0), num(0))", "guard", "`unless a == num(0)`, and here num(0) == num(0) holds", None),
        ("shrink", "tile(7, 21)", "guard", "needs not prime($a), but $a = 7", None),
        ("wait-slow", "wait(slow(over(num(4), num(2))))", "preempted", "`lower` has replaced `slow(", "disable"),
        ("associate", BEST_CHAIN, "lost-on-cost", "at best that costs 6300, against 600", None),
    ],
)
def test_why_not_names_what_failed(rule, expr, outcome, reason, remedy):
    answer = q.why_not(rule, expr, **LANGUAGE)
    assert answer.outcome == outcome and reason in answer.reason
    assert (answer.remedy and next(iter(answer.remedy.keywords))) == remedy


def test_the_serialized_graph_has_properties_and_replaced_nodes():
    data = q.saturate(f"trim(transpose({S}))", **LANGUAGE).serialize()
    root = data["root_eclasses"][0]
    own = {entry["name"]: entry.get("value") for entry in data["properties"] if entry["args"][0] == root}
    assert own == {"rows": "3", "columns": "3", "square": None, "depth": "1", "transposed": None}
    data = q.saturate('slow(sym("x"))', **LANGUAGE).serialize()
    assert [node["op"] for node in data["nodes"].values() if node.get("subsumed")] == ["slow"]
    assert "properties" not in data


def test_workers_get_lambdas(tmp_path):
    (path := tmp_path / "m.rules").write_text(RULES)
    exprs, _, results = zip(*CASES.values(), strict=True)
    assert list(map(str, q.simplify_many(exprs, rules=path, functions=FUNCTIONS, jobs=2))) == list(results)
