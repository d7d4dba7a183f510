"""The verifier's verdicts on the shipped rules, kept in `verdicts.txt` so that an explanation need not wait for Z3.

A verdict is filed under a digest of its rule's text. So a rule that has been edited has no recorded verdict, and never
a stale one. `python -m quotient.rules.recorded` writes the file anew, and a test holds it to what `check` finds.
"""

from __future__ import annotations

from functools import cache
from hashlib import sha256
from pathlib import Path

from quotient.rules.loader import is_shipped, shipped_rules
from quotient.rules.model import Rule
from quotient.rules.verdicts import Verdict

RECORD = Path(__file__).with_name("verdicts.txt")


def recorded_verdict(rule: Rule) -> Verdict | None:
    """Return the verdict on a shipped rule, or None for one that is not in the record as it now stands."""
    return _read().get(_digest(rule)) if is_shipped(rule) else None


def heading() -> str:
    """Return the record's first line. It names the version of Z3, since another may give up on other rules."""
    from importlib.metadata import version  # slow to import

    return f"# Written by `python -m quotient.rules.recorded`, with z3-solver {version('z3-solver')}."


def _digest(rule: Rule) -> str:
    return sha256(" ".join(rule.text.split()).encode()).hexdigest()[:16]


@cache
def _read() -> dict[str, Verdict]:
    rows = map(str.split, RECORD.read_text(encoding="utf-8").splitlines()[1:])
    return {digest: Verdict(verdict) for digest, verdict, _ in rows}


def _write() -> None:
    from quotient.rules.verifier import verify  # loads z3

    rows = [f"{_digest(rule)} {verify(rule).verdict} {rule.name}" for rule in shipped_rules()]
    RECORD.write_text("\n".join([heading(), *rows, ""]), encoding="utf-8")


if __name__ == "__main__":
    _write()
