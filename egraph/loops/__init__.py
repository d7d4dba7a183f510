"""Splitting loops so that the divisions in their indices vanish."""

from quotient.loops.model import LoopNest, LoopStep
from quotient.loops.splitting import split_loops

__all__ = ["LoopNest", "LoopStep", "split_loops"]
