"""The generators of queries and the oracle, which the benchmarks borrow from the tests."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests" / "support"))

from oracle import faults
from random_queries import Case, Point, cases, index_case, points, random_case, value_at

__all__ = ["Case", "Point", "cases", "faults", "index_case", "points", "random_case", "value_at"]
