"""Check that every result of some corpora has an explanation that the checker accepts, and time the explaining."""

from __future__ import annotations

import argparse
import json
import statistics
import sys
import time
from pathlib import Path

import quotient as q

MAX_RATIO = 10


def measure(path: Path, every: int) -> bool:
    """Print one corpus's row, and each failure. The checker reads each explanation back from its JSON."""
    simplifying, explaining, lengths, failures = [], [], [], 0
    for line in path.read_text().splitlines()[::every]:
        case = json.loads(line)
        started = time.perf_counter()
        try:
            run = q.saturate(case["expr"], assume=case.get("assume"))
        except q.QuotientError:  # no result, so nothing to explain
            continue
        simplified = time.perf_counter()
        try:
            explanation = run.explain()
            explaining.append(time.perf_counter() - simplified)
            simplifying.append(simplified - started)
            lengths.append(len(explanation.steps))
            data = json.loads(json.dumps(explanation.to_json()))
            if (data["input"], data["result"]) != (str(run.input), str(run.result)):
                raise q.QuotientError("the chain does not lead from the input to the result")
            q.check_explanation(data)
        except q.QuotientError as error:
            failures += 1
            print(f"{case.get('id')}: {error}", file=sys.stderr)
    ratio = statistics.median(e / s for e, s in zip(explaining, simplifying, strict=True))
    print(
        f"{path.stem:16} {len(lengths):5} explained, {failures} not accepted;"
        f" medians: simplify {statistics.median(simplifying) * 1000:.2f} ms,"
        f" explain {statistics.median(explaining) * 1000:.2f} ms, ratio {ratio:.2f},"
        f" {statistics.median(lengths):g} steps (at most {max(lengths)})"
    )
    return not failures and ratio <= MAX_RATIO


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path, metavar="CORPUS.jsonl")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth query")
    args = parser.parse_args()
    passed = [measure(path, args.every) for path in args.corpora]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
