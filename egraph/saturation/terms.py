"""What goes into the e-graph and what comes out: numbered terms, patterns and matches, all in integers."""

from __future__ import annotations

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
    """A term to add. Terms are numbered by the caller, from 0 up, children before parents."""

    number: int
    head: int  # leaves are never merged for their head, which only serves patterns
    children: tuple[int, ...]
    literal: bool = False


@dataclass
class Round:
    """What one iteration found. A class is named by its lowest term number."""

    leaders: list[tuple[int, int]]  # (term, class) for each term whose class changed its name
    matches: list[tuple[int, ...]]  # (pattern, matched class, *the class of each hole); each once, in any order
