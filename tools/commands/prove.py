"""`quotient prove`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from quotient.chunk import Answer
from quotient.tools.answering import Reply, add_query_arguments, answer_queries
from quotient.tools.output import Status

_WORDS = {True: "true", False: "false", None: "unknown"}


def configure(parser: ArgumentParser) -> None:
    add_query_arguments(parser, "CLAIM", "a boolean expression, such as 'x %% 4 < 4'")


def run(args: Namespace) -> Status:
    return answer_queries(args, _reply, proving=True)


def _reply(answer: Answer) -> Reply:
    word = _WORDS[answer.verdict]
    return Reply(word, {"verdict": word}, Status.DONE if answer.verdict else Status.NEGATIVE)
