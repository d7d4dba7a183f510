"""What the verifier says of a rule."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class Verdict(StrEnum):
    PROVED = "proved"
    BOUNDED = "bounded"
    UNCHECKED = "unchecked"
    REFUTED = "refuted"


@dataclass(frozen=True)
class Counterexample:
    """A point at which a rule is wrong, with each side's total value. If the two are equal, a side is undefined."""

    point: Mapping[str, Any]
    left: Any
    right: Any


@dataclass(frozen=True)
class Verification:
    verdict: Verdict
    reason: str = ""  # what is wrong, the range that was checked, or why nothing was
    counterexample: Counterexample | None = None
    guard: str | None = None  # a whole guard, stronger than its own, under which the rule is proved
