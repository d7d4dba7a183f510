"""Print the cost of the results and the time that each effort takes, on some corpora."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import get_args

from contestants import Quotient
from quotient.query.options import Effort
from race import Entrant, race
from workloads import read_corpus


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path, metavar="CORPUS.jsonl")
    parser.add_argument("--count", type=int, metavar="N", help="take a sample of N from each corpus")
    parser.add_argument("--warm-ups", type=int, default=100, metavar="N", help="random queries to answer first")
    args, efforts = parser.parse_args(arguments), get_args(Effort)
    print(f"| corpus | {' | '.join(f'`{effort}`' for effort in efforts)} |\n{'|---' * (1 + len(efforts))}|")
    for path in args.corpora:
        entrants = {effort: Entrant(Quotient(effort, batched=False), warm_ups=args.warm_ups) for effort in efforts}
        figures = [tally.figures() for tally in race(entrants, read_corpus(path, args.count, 0), 0).values()]
        cells = [f"{row['cost_ratio']:.3f} in {row['mean'] * 1000:.1f} ms" for row in figures]
        print(f"| `{path.stem}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
