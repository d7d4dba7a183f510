"""`quotient simplify`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from quotient.engine.entry import Answer
from quotient.ir.printer import Write
from quotient.tools.answering import Reply, add_query_arguments, answer_queries
from quotient.tools.output import Status


def configure(parser: ArgumentParser) -> None:
    add_query_arguments(parser, "EXPR", "an expression in Python's syntax, such as '(i * 4 + j) // 4'")


def run(args: Namespace) -> Status:
    return answer_queries(args, _reply, proving=False)


def _reply(answer: Answer, write: Write) -> Reply:
    text = write(answer.result)
    return Reply(text, {"result": text, "cost": answer.cost, "stop": answer.stop}, Status.DONE)
