"""Time kernels as PyTorch and TVM compile them, and as they do with Quotient, in one run.

usage: python benchmarks/kernels.py [--only TEXT] [--plot FILE] [--write docs]
"""

from __future__ import annotations

import argparse
import statistics
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import kernels_torch
import kernels_tvm
from publishing import around_results, machine, publish, table

_SCRIPT, _PLOT = "kernels.py", "kernels.svg"
_HEADINGS = ("kernel", "stock", "with Quotient", "speed-up", "compile time, over stock's")


class Row(NamedTuple):
    group: str
    name: str
    stock: float
    ours: float
    compiling: float | None = None

    @property
    def speed_up(self) -> float:
        return self.stock / self.ours


def measure(only: str) -> Iterator[Row]:
    for kind, programs in (("programs", kernels_torch.PROGRAMS), ("models", kernels_torch.MODELS)):
        for shapes in ("dynamic", "static"):
            if names := [name for name in programs if only in name]:
                timings = kernels_torch.measure(names, shapes == "dynamic")
                yield from (Row(f"PyTorch {kind}, {shapes} shapes", *timing) for timing in timings)
    names = [name for name in kernels_tvm.KERNELS if only in name]
    yield from (Row("TVM", *timing) for timing in kernels_tvm.measure(names))


def cells(groups: dict[str, list[Row]]) -> Iterator[Sequence[str]]:
    mean = statistics.geometric_mean
    for group, rows in groups.items():
        compiling = [row.compiling for row in rows if row.compiling is not None]
        overall = f"{mean(row.speed_up for row in rows):.2f}", f"{mean(compiling):.2f}" if compiling else ""
        yield f"{group}: geometric mean", "", "", *overall
        for row in rows:
            times = (f"{seconds * 1e6:,.0f} µs" for seconds in (row.stock, row.ours))
            yield f"· {row.name}", *times, f"{row.speed_up:.2f}", f"{row.compiling:.2f}" if row.compiling else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", metavar="TEXT", help="run only the kernels with TEXT in their names")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the speed-ups as SVG or PNG")
    parser.add_argument("--write", type=Path, metavar="FOLDER", help="rewrite the table and the plot of the docs")
    args = parser.parse_args()
    try:
        if args.write:
            around_results(args.write, _SCRIPT)
    except (OSError, ValueError) as error:
        parser.error(f"cannot write the results in {args.write}: {error}")
    conditions = machine(("torch", "apache-tvm"))  # before the run confines itself to one core
    groups: dict[str, list[Row]] = {}
    for row in measure(args.only):
        print(f"{row.group}: {row.name}: {row.speed_up:.2f}", file=sys.stderr)
        groups.setdefault(row.group, []).append(row)
    if not groups:
        parser.error(f"no kernel has {args.only!r} in its name")
    results = table(_HEADINGS, cells(groups))
    print(results)
    for path in filter(None, (args.plot, args.write and args.write / _PLOT)):
        from plot import draw_speed_ups  # which loads matplotlib

        draw_speed_ups({group: {row.name: row.speed_up for row in rows} for group, rows in groups.items()}, path)
    if args.write:
        picture = f"![The speed-up of each kernel over its stock compiler]({_PLOT})"
        publish(args.write, [picture, results, f"{conditions}."], _SCRIPT)


if __name__ == "__main__":
    main()
