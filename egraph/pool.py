"""The worker processes behind `jobs`.

`ProcessPoolExecutor` does not suit a library inside someone else's program. It either forks a process in which egglog
may have started threads, or runs the user's main script again; and one dead worker breaks it for good.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import ParamSpec, TypeVar, cast

from quotient.ir.errors import EngineError

P = ParamSpec("P")
T = TypeVar("T")

_START = "import sys; sys.path[:] = sys.argv[1:]; from quotient.pool import serve; serve()"


class _Worker:
    """A fresh interpreter that answers each message with one. Messages are bytes, so no bad one can jam the pipe."""

    def __init__(self) -> None:
        # In a session of its own it never sees the terminal's Ctrl-C: the parent does, and ends it.
        command = [sys.executable, "-c", _START, *map(str, sys.path)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)

    def ask(self, message: bytes) -> bytes:
        assert self.process.stdin and self.process.stdout
        pickle.dump(message, self.process.stdin)
        self.process.stdin.flush()
        return cast(bytes, pickle.load(self.process.stdout))

    def close(self) -> int:
        """End the process and give its exit status."""
        with suppress(OSError), self.process:
            self.process.kill()
        return self.process.wait()


class ProcessPool(Executor):
    """Up to `size` processes, started when needed. One that dies fails its own task alone, and is replaced."""

    def __init__(self, size: int) -> None:
        self._threads = ThreadPoolExecutor(size, thread_name_prefix="quotient-pool")
        self._workers: dict[int, _Worker] = {}  # by the thread that talks to each
        self._lock = threading.Lock()
        self._abandoned = False

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        return self._threads.submit(self._call, partial(fn, *args, **kwargs))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Always waits. With `cancel_futures` that is brief, since running tasks are given up too."""
        if cancel_futures:
            with self._lock:
                self._abandoned = True
                for worker in self._workers.values():
                    worker.process.kill()
        self._threads.shutdown(cancel_futures=cancel_futures)
        while self._workers:
            self._workers.popitem()[1].close()

    def _call(self, task: Callable[[], T]) -> T:
        message, thread = pickle.dumps(task), threading.get_ident()
        with self._lock:
            if self._abandoned:
                raise EngineError("the pool was shut down")
            worker = self._workers[thread] = self._workers.get(thread) or _Worker()
        try:
            reply = worker.ask(message)
        except (OSError, EOFError, pickle.UnpicklingError):
            with self._lock:
                del self._workers[thread]
            raise EngineError(f"the worker process died (exit status {worker.close()})") from None
        succeeded, value = pickle.loads(reply)
        if not succeeded:
            raise EngineError(f"the worker process failed: {value}")
        return cast(T, value)


def serve() -> None:
    """A worker's whole life: run tasks until the parent goes away."""
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # a stray print must not land among the replies
        while True:
            message = pickle.load(sys.stdin.buffer)
            try:
                reply = pickle.dumps((True, pickle.loads(message)()))
            except Exception as error:
                reply = pickle.dumps((False, repr(error)))
            pickle.dump(reply, replies)
            replies.flush()
