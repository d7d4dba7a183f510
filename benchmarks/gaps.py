"""Find small expressions that Quotient leaves costlier than they need be. Exits 1 if a result is wrong or fails."""

from __future__ import annotations

import argparse
import random
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import quotient as q
from quotient.ir import ops
from quotient.ir.errors import UsageError
from quotient.ir.expr import Expr, const, postorder, replace, var
from quotient.suggestion.enumeration import Enumeration, counterexample, sample_points, values
from support import Point, random_case, value_at

FAMILIES = {
    "ring": (ops.ADD, ops.SUB, ops.MUL, ops.NEG),
    "floor": (ops.FLOORDIV, ops.FLOORMOD),
    "trunc": (ops.TRUNCDIV, ops.TRUNCMOD),
    "euclid": (ops.EUCDIV, ops.EUCMOD),
    "ceil": (ops.CEILDIV,),
    "minmax": (ops.MIN, ops.MAX),
    "abs": (ops.ABS,),
    "compare": (ops.LT, ops.LE, ops.EQ, ops.NE),
    "logic": (ops.AND, ops.OR, ops.NOT),
    "select": (ops.SELECT,),
}
_NAMES = ("x", "y", "z", "w")
_GROUPING_POINTS = 96
_CONFIRMING_POINTS = 3000
_SLOW_SECONDS = 1


@dataclass(frozen=True)
class Miss:
    expr: Expr
    facts: Sequence[Expr]
    ours: Expr
    cheaper: Expr

    def __str__(self) -> str:
        ours = "unchanged" if self.ours is self.expr else self.ours
        query = _query(self.expr, self.facts)
        return f"{query}  =>  {self.cheaper} [{self.cheaper.cost}]   ours: {ours} [{self.ours.cost}]"


@dataclass
class Survey:
    tried: int = 0
    misses: list[Miss] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    slow: list[str] = field(default_factory=list)

    def compare(self, expr: Expr, facts: Sequence[Expr], rival: Expr | None, points: Sequence[Point]) -> Miss | None:
        """Check Quotient's result at the points. It is a miss if the rival costs less and is right there too."""
        start = time.process_time()
        try:
            ours = q.simplify(expr, assume=facts)
        except q.QuotientError as error:
            self.faults.append(f"ERROR {_query(expr, facts)}: {error}")
            return None
        if (seconds := time.process_time() - start) > _SLOW_SECONDS:
            self.slow.append(f"SLOW {_query(expr, facts)}: {seconds:.1f} s")
        if ours is not expr and ours is not rival and (point := counterexample(expr, ours, points)):
            self.faults.append(f"WRONG {_query(expr, facts)}: gave {ours}, which differs at {point}")
        elif rival is not None and rival.cost < ours.cost and not counterexample(expr, rival, points):
            return Miss(expr, facts, ours, rival)
        return None

    def lines(self, top: int) -> Iterator[str]:
        """Faults, the share of misses, then the smallest example of each of the commonest shapes."""
        groups = defaultdict(list)
        for miss in self.misses:
            groups[shape(miss.ours)].append(miss)
        yield from self.faults + self.slow
        share = len(self.misses) / max(self.tried, 1)
        yield f"{len(self.misses)} misses in {self.tried} expressions ({share:.1%}), of {len(groups)} shapes"
        for _, group in sorted(groups.items(), key=lambda item: (-len(item[1]), item[0].cost))[:top]:
            yield f"{len(group):4}  {min(group, key=lambda miss: (len(miss.facts), miss.expr.cost))}"


def _query(expr: Expr, facts: Sequence[Expr]) -> str:
    return f"{expr} | {'; '.join(map(str, facts))}" if facts else str(expr)


def shape(expr: Expr) -> Expr:
    """The expression with one name for all literals, and its variables numbered."""
    nodes = list(postorder(expr))
    variables = [node for node in nodes if node.op is ops.VAR]
    names = {node: var(f"v{place}", node.sort) for place, node in enumerate(variables)}
    return replace(expr, names | {node: var("c", node.sort) for node in nodes if node.op is ops.CONST})


def enumerated(args: argparse.Namespace, rng: random.Random) -> Survey:
    """Operands are the cheapest of their kind, so each miss is minimal."""
    names, facts = _NAMES[: args.variables], [q.parse(text) for text in args.assume]
    for fact in facts:
        if fact.sort != ops.BOOL or any(
            not (node.op.total or node.op is ops.CONST or node in map(var, names)) for node in postorder(fact)
        ):
            raise UsageError(f"the assumption `{fact}` must be a condition on {', '.join(names)}")
    points = sample_points(names, facts, _CONFIRMING_POINTS, rng)
    operators = [op for family in args.families for op in FAMILIES[family]]
    leaves = [*map(var, names), *map(const, args.literals)]
    table = Enumeration(
        {leaf: values(leaf, points[:_GROUPING_POINTS]) for leaf in leaves}, operators, linear=args.linear
    )
    levels = sorted((table.grow(cost, args.width, rng) for cost in range(2, args.size + 1)), key=len)
    survey = Survey()
    for place, pairs in enumerate(levels):
        quota = survey.tried + (args.count - survey.tried) // (len(levels) - place)
        for expr, cheaper in rng.sample(pairs, len(pairs)):
            if survey.tried >= quota:
                break
            if not counterexample(expr, cheaper, points):
                survey.tried += 1
                if miss := survey.compare(expr, facts, cheaper, points):
                    survey.misses.append(miss)
    return survey


def against_tvm(args: argparse.Namespace, rng: random.Random) -> Survey:
    from tvm_results import tvm_result  # the other mode needs no TVM

    survey = Survey()
    while survey.tried < args.count:
        case = random_case(rng, assuming=rng.random() < 0.5)
        if not 1 < case.expr.cost <= args.size:
            continue
        survey.tried += 1
        facts = case.assumptions
        points = [case.witness, *sample_points(list(case.witness), facts, _GROUPING_POINTS * 3, rng)]
        if not survey.compare(case.expr, facts, tvm_result(case.expr, facts), points):
            continue
        points += sample_points(list(case.witness), facts, _CONFIRMING_POINTS, rng)
        # Children come first, so the first miss has none inside it.
        parts = (part for part in postorder(case.expr) if part.args and value_at(part, case.witness) is not None)
        found = (survey.compare(part, facts, tvm_result(part, facts), points) for part in parts)
        if miss := next(filter(None, found), None):
            for fact in facts:
                fewer = [other for other in miss.facts if other is not fact]
                wider = [case.witness, *sample_points(list(case.witness), fewer, _CONFIRMING_POINTS, rng)]
                miss = survey.compare(miss.expr, fewer, tvm_result(miss.expr, fewer), wider) or miss
            survey.misses.append(miss)
    return survey


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    modes = parser.add_subparsers(required=True, dest="mode")
    own = modes.add_parser("enumerate", help="compare with the cheapest equal expression enumerated")
    peer = modes.add_parser("tvm", help="compare with TVM on random expressions")
    for mode, survey, size in ((own, enumerated, 11), (peer, against_tvm, 25)):
        mode.set_defaults(survey=survey)
        mode.add_argument("--size", type=int, default=size, choices=range(3, 100), metavar="COST", help="at most")
        mode.add_argument("--count", type=int, default=3000, help="expressions to simplify")
        mode.add_argument("--seed", type=int, default=0)
        mode.add_argument("--top", type=int, default=100, help="shapes to print")
    own.add_argument("--families", nargs="+", choices=FAMILIES, default=["ring", "floor", "minmax", "compare"])
    own.add_argument("--variables", type=int, choices=range(1, len(_NAMES) + 1), default=2, help="of x, y, z, w")
    own.add_argument("--literals", nargs="+", type=int, default=[0, 1, -1, 2, 3, 4, -2])
    own.add_argument("--linear", action="store_true", help="multiply and divide by literals only")
    own.add_argument("-a", "--assume", action="append", default=[], metavar="FACT")
    own.add_argument("--width", type=int, default=40_000, help="expressions built at each cost; past it, a sample")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    args = parser.parse_args(argv)
    try:
        survey = args.survey(args, random.Random(args.seed))
    except q.QuotientError as error:
        parser.error(str(error))
    print(*survey.lines(args.top), sep="\n")
    return 1 if survey.faults else 0


if __name__ == "__main__":
    sys.exit(main())
