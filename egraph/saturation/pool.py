"""Engines that a thread has emptied and keeps, so that its next query need not compile the same rules again."""

from __future__ import annotations

import threading

from quotient.saturation.backend import Engine
from quotient.saturation.program import Program

_REUSED_NODES = 20_000  # an engine that held more is quicker to free than to empty
_MAX_WASTE = 8 << 20
_IDLE_ENGINES = 4


class _IdleEngines(dict[Program, Engine]):
    def __del__(self) -> None:
        """Free them as their thread ends, since no other may."""
        for engine in self.values():
            engine.close()


class _Engines(threading.local):
    """Emptied engines, which still have their rules compiled."""

    def __init__(self) -> None:
        self.idle = _IdleEngines()


_engines = _Engines()


def take(program: Program, threaded: bool) -> Engine:
    """Return an empty engine for a program. A `threaded` one is always new."""
    idle = None if threaded else _engines.idle.pop(program, None)
    return idle or Engine(program.schema.declarations, threaded)


def give_back(engine: Engine, program: Program, nodes: int) -> None:
    """Close an engine that holds so many nodes, or empty it and keep it."""
    idle, is_spent = _engines.idle, engine.waste > _MAX_WASTE or nodes > _REUSED_NODES
    if engine.threaded or not engine.is_open or is_spent or program.schema.replaces:  # no rule can wipe those
        engine.close()
        return
    engine.run_in_turn([f"wipe-{name}" for name in engine.sizes()])
    if (other := idle.pop(program, None)) is not None:
        other.close()
    idle[program] = engine
    if len(idle) > _IDLE_ENGINES:
        idle.pop(next(iter(idle))).close()
