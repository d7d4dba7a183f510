"""The worker processes behind `jobs`.

`ProcessPoolExecutor` does not suit a library inside someone else's program. It either forks a process in which egglog
may have started threads, or runs the user's main script again; and one dead worker breaks it for good.

loky 3.7 starts its workers as we need, but was measured to break three other promises. When its parent is killed, a
worker lives on, even after its task has ended. Its resource tracker then prints a warning about leaked semaphores. And
one dead worker fails the tasks that the others are running.

Here each worker is a fresh interpreter, and a thread of the parent talks to it over its standard input and output. The
end of that input is the worker's only signal, so it stops alike on Ctrl-C and on the parent's death.
"""

from __future__ import annotations

import _thread
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, ParamSpec, TypeVar, cast

from quotient.ir.errors import EngineError

P = ParamSpec("P")
T = TypeVar("T")

_START = "import sys; sys.path[:] = sys.argv[1:]; from quotient.engine.pool import serve; serve()"
_GRACE = 0.6  # seconds in which an interrupted worker may hand in what it has finished


class _Worker:
    """A fresh interpreter that answers each message with one. Messages are bytes, so no bad one can jam the pipe."""

    def __init__(self) -> None:
        # In a session of its own it never sees the terminal's Ctrl-C: the parent does, and ends it.
        command = [sys.executable, "-c", _START, *map(str, sys.path)]
        self._scratch = tempfile.TemporaryDirectory(prefix="quotient-")  # a killed process cannot tidy up
        env, pipe = os.environ | {"TMPDIR": self._scratch.name}, subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=env, start_new_session=True)
        self._sending = threading.Lock()

    def ask(self, message: bytes) -> bytes:
        assert self.process.stdin and self.process.stdout
        with self._sending:
            pickle.dump(message, self.process.stdin)
            self.process.stdin.flush()
        return cast(bytes, pickle.load(self.process.stdout))

    def hang_up(self) -> None:
        """Interrupt its task, unless that is still on its way."""
        if self.process.stdin and self._sending.acquire(blocking=False):
            with suppress(OSError):
                self.process.stdin.close()
            self._sending.release()

    def close(self) -> int:
        """End the process and give its exit status."""
        with suppress(OSError), self.process:
            self.process.kill()
        status = self.process.wait()
        self._scratch.cleanup()
        return status


class ProcessPool(Executor):
    """Up to `size` processes, started when needed. One that dies fails its own task alone, and is replaced."""

    def __init__(self, size: int) -> None:
        self._threads = ThreadPoolExecutor(size, thread_name_prefix="quotient-pool")
        self._workers: dict[int, _Worker] = {}  # by the thread that talks to each
        self._lock = threading.Lock()
        self._abandoned = False
        self._unfinished: set[Future[Any]] = set()

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future = self._threads.submit(self._call, partial(fn, *args, **kwargs))
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future

    def interrupt(self) -> None:
        """Pass Ctrl-C on to the running tasks, wait a moment for them to end, and start no more."""
        with self._lock:
            self._abandoned = True
            for worker in self._workers.values():
                worker.hang_up()
        wait(self._unfinished.copy(), _GRACE)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """End the workers, and always wait for that. With `cancel_futures`, running tasks are given up too."""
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
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):  # ValueError is for a closed pipe
            with self._lock:
                del self._workers[thread]
            raise EngineError(f"the worker process died (exit status {worker.close()})") from None
        succeeded, value = pickle.loads(reply)
        if isinstance(value, KeyboardInterrupt):
            raise value
        if not succeeded:
            raise EngineError(f"the worker process failed: {value}")
        return cast(T, value)


def serve() -> None:
    """Run tasks until the parent hangs up or dies. This is all that a worker does."""
    messages: SimpleQueue[bytes] = SimpleQueue()
    with suppress(KeyboardInterrupt, BrokenPipeError), os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # a stray print must not land among the replies
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=_listen, args=(messages,), daemon=True).start()
        while message := messages.get():
            try:
                reply = pickle.dumps((True, pickle.loads(message)()))
            except KeyboardInterrupt as interrupt:
                reply = pickle.dumps((False, interrupt))
            except Exception as error:
                reply = pickle.dumps((False, repr(error)))
            pickle.dump(reply, replies)
            replies.flush()


def _listen(messages: SimpleQueue[bytes]) -> None:
    with suppress(EOFError, pickle.UnpicklingError), open(0, "rb", closefd=False) as requests:
        while True:
            messages.put(pickle.load(requests))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # Python may grumble about where the interrupt lands
    _thread.interrupt_main()
    messages.put(b"")
    time.sleep(_GRACE)
    os._exit(1)
