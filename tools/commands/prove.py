"""`quotient prove`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from quotient.engine.entry import Answer
from quotient.ir.printer import Write
from quotient.proof.wording import told_point
from quotient.tools.answering import Reply, add_query_arguments, answer_queries
from quotient.tools.output import Status

_WORDS = {True: "true", False: "false", None: "unknown"}


def configure(parser: ArgumentParser) -> None:
    add_query_arguments(parser, "CLAIM", "a boolean expression, such as 'x %% 4 < 4'")
    parser.add_argument("--smt", action="store_true", help="hand what stays unknown to Z3, and show a counterexample")


def run(args: Namespace) -> Status:
    return answer_queries(args, _reply, proving=True)


def _reply(answer: Answer, write: Write) -> Reply:
    word = _WORDS[answer.verdict]
    reply = Reply(word, {"verdict": word}, Status.DONE if answer.verdict else Status.NEGATIVE)
    if (point := answer.counterexample) is None:
        return reply
    return reply._replace(fields={**reply.fields, "counterexample": point}, note=f"counterexample: {told_point(point)}")
