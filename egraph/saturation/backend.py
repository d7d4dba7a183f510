"""The e-graph: the only module that speaks to egglog."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Hole(NamedTuple):
    """A pattern variable. Holes are numbered from 0 within a pattern; a repeated hole matches one class."""

    number: int
    literal: bool = False  # matches only a class that holds a literal


class Shape(NamedTuple):
    """A pattern node: a head over sub-patterns, or a leaf if there are none."""

    head: int
    children: tuple[Shape | Hole, ...] = ()
    commutative: bool = False  # two children, matched in either order


class Node(NamedTuple):
    """A term to add. Terms are numbered by the caller, children before parents."""

    number: int
    head: int  # equal heads mean equal leaves; a head has one arity
    children: tuple[int, ...]
    literal: bool = False


@dataclass
class Round:
    """What one iteration found. A class is named by its lowest term number."""

    leaders: list[tuple[int, int]]  # (term, class) for each term whose class changed its name
    matches: list[tuple[int, ...]]  # (pattern, matched class, *the class of each hole); new ones only, in any order
