"""Check Quotient's answers to seeded random queries by evaluation. Exits 1 if any is wrong."""

from __future__ import annotations

import argparse
import random
import shlex
import sys
from collections.abc import Iterator, Sequence
from typing import get_args

import quotient as q
from quotient.ir.expr import const
from quotient.query.options import Effort
from random_queries import Case, cases, index_case, points, random_case, value_at

_ROUND = 2000  # queries held at once


def fault(case: Case, answer: q.Expr | q.QuotientError) -> str | None:
    """What is wrong with a simplification, if anything is."""
    if isinstance(answer, q.QuotientError):
        return f"failed, though it is defined at {case.witness}: {answer}"
    if answer.cost > case.expr.cost:
        return f"gave {answer}, which costs {answer.cost}; the input costs {case.expr.cost}"
    if q.parse(str(answer)) is not answer:
        return f"gave {answer}, which parses back as another expression"
    return _difference(case, answer)


def verdict_fault(case: Case, verdict: bool | q.QuotientError | None) -> str | None:
    if isinstance(verdict, q.QuotientError):
        return fault(case, verdict)
    return None if verdict is None else _difference(case, const(verdict))


def _difference(case: Case, answer: q.Expr) -> str | None:
    for point in points(case) if answer is not case.expr else ():
        wanted, got = value_at(case.expr, point), value_at(answer, point)
        if wanted is not None and repr(got) != repr(wanted):  # by repr, since True == 1
            return f"gave {answer}, which is {'undefined' if got is None else got} at {point}; the input is {wanted}"
    return None


def faults(batch: Sequence[Case], effort: Effort, *, proving: bool = False, jobs: int = 1) -> Iterator[str]:
    """For each wrong answer, a command that repeats it and what is wrong."""
    queries = [(case.expr, case.assumptions) for case in batch]
    if proving:
        found = map(verdict_fault, batch, q.prove_many(queries, effort=effort, jobs=jobs, return_errors=True))
    else:
        found = map(fault, batch, q.simplify_many(queries, effort=effort, jobs=jobs, return_errors=True))
    for case, problem in zip(batch, found, strict=True):
        if problem:
            facts = [word for fact in case.assumptions for word in ("-a", str(fact))]
            words = ["quotient", "prove" if proving else "simplify", str(case.expr), *facts, "--effort", effort]
            yield f"{shlex.join(words)}\n    {problem}"


def _mixed(count: int, seed: int, proving: bool) -> list[Case]:
    def make(rng: random.Random) -> Case:
        if rng.random() < 0.1:
            return index_case(rng, claim=proving)
        return random_case(rng, claim=proving, assuming=rng.random() < 0.7)

    return cases(make, count, seed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000, help="queries at each effort; a quarter are claims")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--effort", choices=get_args(Effort), help="only this one")
    args = parser.parse_args()
    seeds, wrong = random.Random(args.seed), 0
    for start in range(0, args.count, _ROUND):
        size = min(_ROUND, args.count - start)
        for proving, count in ((False, size - size // 4), (True, size // 4)):
            batch = _mixed(count, seeds.getrandbits(64), proving)
            for effort in [args.effort] if args.effort else get_args(Effort):
                for message in faults(batch, effort, proving=proving, jobs=args.jobs):
                    print(message, flush=True)
                    wrong += 1
        print(f"{start + size} queries, {wrong} wrong answers", file=sys.stderr)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
