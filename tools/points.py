"""Counterexamples as text."""

from __future__ import annotations

from collections.abc import Mapping

from quotient.ir.expr import const


def point_text(point: Mapping[str, object]) -> str:
    # The printer writes integers of any length, and `str` does not.
    return ", ".join(f"{name} = {const(value) if isinstance(value, int) else value}" for name, value in point.items())
