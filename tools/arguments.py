"""Argument parsing, and the flags that commands share."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn, get_args

from quotient.ir.mistakes import did_you_mean
from quotient.ir.notations.text import to_text
from quotient.ir.printer import Write
from quotient.query.options import CostModel, Effort, Keywords, NotationName, Target
from quotient.rules.externals import read_functions
from quotient.tools.output import Status


class CommandParser(argparse.ArgumentParser):
    """Takes for an option only what is exactly one, so that `-x + 1`, `-a * b` and `--x` are expressions."""

    _words: Sequence[str] = ()

    def read(self, words: Sequence[str]) -> argparse.Namespace:
        self._words = words
        args, extra = self.parse_known_args(words)
        if extra:
            self.error(f"unexpected argument {extra[0]!r}; put an expression or a fact in quotes, as one argument")
        return args

    def error(self, message: str) -> NoReturn:
        # A misspelt option was read as an expression, and is the likely cause of whatever went wrong next.
        for name in map(_option_name, self._words):
            if re.fullmatch(r"--[a-z][\w-]+", name) and name not in self._option_string_actions:
                message = f"unknown option `{name}`; {did_you_mean(name, self._option_string_actions)}".rstrip("; ")
                break
        self.exit(Status.BAD_INPUT, f"error: {message}\nsee `{self.prog} --help`\n")

    def _parse_optional(self, arg_string: str) -> Any:
        # argparse has no public hook for this. None means "not an option".
        if _option_name(arg_string) in self._option_string_actions:
            return super()._parse_optional(arg_string)
        return None


def _option_name(word: str) -> str:
    return word.partition("=")[0] if word.startswith("--") else word


class _OperatorCost(argparse.Action):
    """Gathers each NAME=N into one mapping."""

    def __call__(self, parser: argparse.ArgumentParser, args: argparse.Namespace, value: Any, flag: Any = None) -> None:
        name, _, number = str(value).rpartition("=")  # the last one, for `<==2`
        try:
            cost = float(number) if name else None
        except ValueError:
            cost = None
        if cost is None:
            parser.error(f"{flag} takes NAME=N, such as floordiv=10, not {value!r}")
        vars(args).setdefault(self.dest, {})[name.strip()] = cost


def add_common_flags(parser: argparse.ArgumentParser) -> None:
    """`--json`, and a flag for each of the Python API's keywords."""
    parser.add_argument("--json", action="store_true", help="print each answer as one line of JSON")
    # A flag that is not given leaves no attribute, so the defaults are the API's.
    add = parser.add_argument_group("facts and rules", argument_default=argparse.SUPPRESS).add_argument
    add("-a", "--assume", action="append", metavar="FACT", help="take FACT as true, such as '0 <= i < n' (repeats)")
    add("--rules", action="append", metavar="FILE", help="add the rules of FILE to the shipped ones (repeats)")
    add("--functions", metavar="FILE.py", help="run this Python file, whose functions compute the external operators")
    add("--no-builtin", action="store_false", dest="builtin", help="use only the given rules and constant folding")
    add("--disable", action="append", metavar="RULE", help="leave out the rule of that name (repeats)")
    add("--validate", action="store_true", help="evaluate each step at sample points, and stop at the first false one")
    add = parser.add_argument_group("search", argument_default=argparse.SUPPRESS).add_argument
    add("--effort", choices=get_args(Effort), help="fast: no proofs or saturation; max: search uphill too")
    add("--cost", choices=get_args(CostModel), help="dag counts a shared subterm once (default: tree)")
    add("--exact", action="store_true", help="with --cost dag, find the least cost and not a greedy one")
    add(
        "--op-cost",
        action=_OperatorCost,
        dest="costs",
        metavar="NAME=N",
        help="set the cost of an operator, such as floordiv=10 or '*=3' (repeats)",
    )
    add("--max-iterations", type=int, metavar="N", help="stop saturation after N iterations")
    add("--max-nodes", type=int, metavar="N", help="stop saturation when a query's e-graph has N nodes")
    add("--timeout", type=float, metavar="SECONDS", help="give the best answer found after this long on a query")
    add = parser.add_argument_group("machine", argument_default=argparse.SUPPRESS).add_argument
    add("--width", type=int, metavar="N", help="give a result that overflows N-bit integers only where the input does")
    add("--target", choices=get_args(Target), help="price a term as a compiler emits it, and bring in no slow forms")
    add("--loop", action="append", dest="loops", metavar="VAR", help="a loop around it, outermost first (repeats)")
    add("--notation", choices=get_args(NotationName), help="read the input and the facts, and write the result, in it")


def result_writer(args: argparse.Namespace, text: str) -> Write:
    """Return what writes the result of a text: in the notation that was asked for, with the text's choice of words."""
    return partial(to_text, notation=getattr(args, "notation", None), like=text)


def keywords(args: argparse.Namespace) -> dict[str, Any]:
    """Return the common flags that were given, as the Python API's keywords."""
    if isinstance(path := getattr(args, "functions", None), str):  # run the file once, however many queries follow
        args.functions = read_functions(path)
    return {name: value for name, value in vars(args).items() if name in Keywords.__annotations__}
