"""Writes the samples of the installed release into a folder that holds its `.rules` files: `python write.py FOLDER`."""

import json
import pickle
import sys
from pathlib import Path

import quotient as q
from quotient.rules.loader import shipped_rules

TEXTS = [
    "x",
    "`threadIdx.x`",
    "-3",
    "1267650600228229401496703205376",
    "True",
    "None",
    "?",
    "? - ?",
    "-x + y * 2 - x // 4 + y % 3",
    "truncdiv(x, 2) + truncmod(x, 2) + eucdiv(x, y) + eucmod(x, y) + ceildiv(x, y)",
    "select(x < y and not x <= 0 or x > 9, min(x, y), max(abs(x), y))",
    "(x >= y, x == y, x != y)",
    "f(x, y)",
    "(x, y)[1]",
    "let z = x + 1 in z * z",
    "(lambda a, b: a - b)(x, y)",
    'mark("name", x)',
]
DOCUMENTED = {
    "quotient": ["QuotientError", "__version__"],
    "quotient.adapters.sympy": ["Converter", "simplify"],
    "quotient.adapters.tvm": ["Converter", "simplify"],
    "quotient.explanation.model": ["RejectedError"],
    "quotient.ir.errors": [
        *("ContradictionError", "EngineError", "LimitError", "ParseError", "QuotientError"),
        *("RuleError", "SortError", "UndefinedError", "UsageError"),
    ],
    "quotient.ir.evaluate": ["evaluate"],
    "quotient.rules.loader": ["parse_rules"],
    "quotient.shapes": ["ShapeError", "broadcast", "compatible", "most_specific", "reshape"],
    "quotient.tools.cli": ["main"],
}


def answers(folder):
    """What `words.rules` declares, and the result for each of its tests with and without the shipped rules."""
    rules = q.load_rules(folder / "words.rules")
    return {
        "sorts": list(rules.sorts),
        "operators": [[op.name, list(op.params), op.result, op.cost] for op in rules.operators],
        "rules": [[rule.name, str(rule.lhs), str(rule.rhs), str(rule.guard)] for rule in rules.rules],
        "results": {
            test.span.text: [
                str(q.simplify(test.expr, assume=test.assumptions, rules=rules, **options))
                for options in ({}, {"builtin": False}, {"effort": "fast"})
            ]
            for test in rules.tests
        },
    }


def write(folder):
    rules = q.load_rules(folder / "every.rules")
    op = {operator.name: operator for operator in rules.operators}
    expressions = {
        "parsed": {text: q.parse(text) for text in TEXTS},
        "boolean": q.parse("p", sort="bool"),
        "box": q.box(("any", "object"), impure=True) + 1,
        "defined": q.call(op["relu"], q.call(op["relu"], "x")),
        "impure": q.call(op["rand"]) - q.call(op["rand"]),
        "sorted": q.call(op["plus"], q.call(op["zero"]), q.call(op["transpose"], q.call(op["transpose"], "t"))),
    }
    (folder / "expressions.pickle").write_bytes(pickle.dumps(expressions))
    run = q.saturate("wide(i) + relu(relu(x)) * 2", assume="0 <= i < 8", rules=rules)
    names = {
        "all": q.__all__,
        "imports": DOCUMENTED,
        "rules": sorted(rule.name for rule in shipped_rules().rules),
    }
    for name, data in (("egraph.json", run.serialize()), ("names.json", names), ("words.json", answers(folder))):
        (folder / name).write_text(json.dumps(data, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
