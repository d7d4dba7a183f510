"""The queries that the benchmark asks: from corpus files, or made from a seed."""

from __future__ import annotations

import json
import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, cycle
from pathlib import Path

import quotient as q
from contestants import Problem
from quotient.ir import ops
from quotient.ir.expr import postorder, replace, var
from quotient.query.model import make_query
from quotient.rules.model import RuleSet
from support import cases, index_case, random_case

_PLACEHOLDER = "fresh_"
_LONG_RUN_INDICES = 0.05  # the share of a long run that is whole indices, which take ten times as long as the rest
_SMALL_QUERIES = (
    ("(x + {a}) - (y + {b}) + y", ()),
    ("(x * {c} + {a}) // {c}", ()),
    ("x * {c} + y + {a} - 1", ()),
    ("(x + y - {a}) // {c}", ()),
    ("min(x + {a}, x + {b}) - x", ()),
    ("max(min(x, {a}), {b})", ()),
    ("(x * {c} + y) % {c}", ("0 <= y < {c}",)),
    ("(x * n + y) // n + {a}", ("0 <= y < n",)),
    ("x - x // {c} * {c} + {a}", ()),
    ("x + {a} < y + {b}", ()),
    ("min(x * {c} + {a}, y) - max(x, y // {c})", ()),
    ("(x + {a}) // {c} - (x + {b}) // {c}", ()),
)


@dataclass(frozen=True)
class Workload:
    name: str
    proving: bool
    problems: list[Problem]
    reference_costs: list[int]  # of each reference or its input, whichever is cheaper
    truths: list[str]  # of claims, where known


def read_corpus(path: Path, sample: int | None, seed: int) -> Workload:
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    if not rows:
        raise ValueError("no cases")
    if sample is not None and sample < len(rows):
        rows = random.Random(seed).sample(rows, sample)
    proving = "truth" in rows[0]
    queries = [make_query(row["expr"], row.get("assume"), RuleSet(), proving=proving) for row in rows]
    problems = [(query.expr, query.assumptions) for query in queries]
    if proving:
        return Workload(path.stem, True, problems, [], [row["truth"] for row in rows])
    references = [q.parse(row.get("reference", row["expr"])) for row in rows]
    costs = [min(query.expr.cost, reference.cost) for query, reference in zip(queries, references, strict=True)]
    return Workload(path.stem, False, problems, costs, [])


def generate(size: int, seed: int, *, proving: bool) -> Workload:
    """Indices of split and fused loops, or claims about them."""
    problems = [(case.expr, case.assumptions) for case in cases(partial(index_case, claim=proving), size, seed)]
    name = "generated-prove" if proving else "generated-simplify"
    return Workload(name, proving, problems, [expr.cost for expr, _ in problems], [])


def warm_up(size: int, *, proving: bool) -> Workload:
    """Random queries over every operator, so that whatever is loaded or compiled at first use has been."""
    made = cases(partial(random_case, claim=proving, assuming=True), size, 0)
    return Workload("warm-up", proving, [(case.expr, case.assumptions) for case in made], [], [])


def renamed(problem: Problem, prefix: str) -> Problem:
    """The same problem over new variables, of which no cache can hold anything. The names keep their order."""
    expr, facts = problem
    new = {node: var(prefix + node.value, node.sort) for node in postorder(expr, *facts) if node.op is ops.VAR}
    return replace(expr, new), tuple(replace(fact, new) for fact in facts)


def endless_queries(seed: int, prefix: str = "v") -> Iterator[tuple[str, list[str]]]:
    """Texts for long runs: mostly small expressions, each query over variables of its own."""
    rng, texts = random.Random(seed), []
    for _ in range(1000):
        if rng.random() < _LONG_RUN_INDICES:
            case = index_case(rng)
            expr, facts = case.expr, case.assumptions
        else:
            text, assumed = rng.choice(_SMALL_QUERIES)
            literals = {"a": rng.randint(0, 200), "b": rng.randint(0, 200), "c": rng.randint(2, 64)}
            expr, facts = q.parse(text.format(**literals)), tuple(q.parse(fact.format(**literals)) for fact in assumed)
        expr, facts = renamed((expr, facts), _PLACEHOLDER)
        texts.append([str(expr), *map(str, facts)])
    for number, parts in zip(count(), cycle(texts)):
        first, *rest = (part.replace(_PLACEHOLDER, f"{prefix}{number}_") for part in parts)
        yield first, rest
