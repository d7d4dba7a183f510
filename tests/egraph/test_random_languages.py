"""On seeded random languages, saturation finds the equalities and properties that a naive e-graph does, and no more."""

import random
from itertools import combinations

import pytest

import quotient as q
from naive_egraph import HEADER, NaiveEGraph, random_statement, random_term, statement_text, text
from quotient.query.report import Stop
from quotient.rules.loader import parse_rules


def subterms(term):
    return [term, *[part for arg in term[1:] if isinstance(arg, tuple) for part in subterms(arg)]]


@pytest.mark.parametrize("seed", range(25))
def test_against_a_naive_egraph(seed):
    rng = random.Random(seed)
    statements = [random_statement(rng) for _ in range(12)]
    source = HEADER + "\n".join(statement_text(number, *statement) for number, statement in enumerate(statements))
    roots = [random_term(rng, 3, [("k", number) for number in range(4)]) for _ in range(2)]
    terms = list(dict.fromkeys(part for root in roots for part in subterms(root)))
    naive, graph = NaiveEGraph(), q.EGraph(rules=parse_rules(source, "random.rules"), builtin=bool(seed % 2))
    for root in roots:
        naive.add(root)
        graph.add(text(root))
    naive.saturate(statements)
    assert graph.run(max_iterations=40).stop in (Stop.SATURATED, Stop.SETTLED)

    for term in terms:
        owner = naive.add(term)
        known = {"p": ("p", owner) in naive.rows or None, "low": naive.low.get(owner)}
        assert graph.properties(text(term)) == {name: value for name, value in known.items() if value is not None}
    equal = [(text(a), text(b)) for a, b in combinations(terms, 2) if naive.add(a) == naive.add(b)]
    assert [pair for pair in combinations(map(text, terms), 2) if graph.equal(*pair)] == equal
    for pair in equal[-2:]:
        q.check_explanation(graph.explain(*pair))
