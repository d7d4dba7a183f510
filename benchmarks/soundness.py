"""Check Quotient's answers to seeded random queries by evaluation. Exits 1 if any is wrong."""

from __future__ import annotations

import argparse
import random
import sys
from typing import get_args

from quotient.query.options import Effort
from support import Case, cases, faults, index_case, random_case

_ROUND = 2000  # queries held at once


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
