"""Runs the calls of treemem on threads, so that a chat call can stop waiting for them at any moment."""

import asyncio
import logging
import os
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent import futures
from concurrent.futures import Future
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
Wait = Callable[[Sequence[Future[Any]], float], Awaitable[None]]
"""Waits for futures, for at most some seconds. It neither cancels them nor raises their errors."""

_WRITERS = 16
_MAX_QUEUED_WRITES = 100
_EXIT_WAIT_SECONDS = 5.0


async def wait_blocking(pending: Sequence[Future[Any]], seconds: float) -> None:
    """Waits by blocking the thread. It never suspends, so `run_blocking` can run it."""
    futures.wait(pending, max(seconds, 0))


async def wait_on_loop(pending: Sequence[Future[Any]], seconds: float) -> None:
    """Waits on the running event loop."""
    wrapped = [asyncio.wrap_future(future) for future in pending]
    try:
        await asyncio.wait(wrapped, timeout=max(seconds, 0))
    finally:
        for future in wrapped:
            future.cancel()  # A late result must not be handed to a loop that has closed.


def _running_future() -> Future[Any]:
    """Returns a future that cannot be cancelled."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future


def start_read(read: Callable[[], T]) -> Future[T | Exception]:
    """Starts a read on a thread of its own. The future's result is what it returned or raised."""
    future = _running_future()

    def run() -> None:
        try:
            future.set_result(read())
        except Exception as error:
            future.set_result(error)

    threading.Thread(target=run, name="treemem-read", daemon=True).start()
    return future


@dataclass(eq=False)
class Write:
    """The turns of one call, on their way to treemem.

    Attributes:
        description: Says which turns they are, for the log. It quotes none of them.
        start_by: The monotonic time after which the write is no longer tried.
        done: Ends once the turns are stored, or their loss has been logged.
    """

    store: Callable[[], None]
    description: str
    start_by: float
    done: Future[None] = field(default_factory=_running_future)

    def report_loss(self, cause: object) -> None:
        """Logs that the turns were not stored."""
        logging.getLogger("treemem").error("%s may not have been stored: %s", self.description, cause)


class Writer:
    """Runs writes in order on one thread. `put` takes no lock, so a finalizer may call it."""

    def __init__(self) -> None:
        self._queue: SimpleQueue[Write] = SimpleQueue()
        threading.Thread(target=self._run, name="treemem-write", daemon=True).start()

    def put(self, write: Write) -> None:
        """Queues a write, or logs its loss if too many are waiting."""
        if self._queue.qsize() >= _MAX_QUEUED_WRITES:
            write.report_loss("too many writes are waiting for treemem")
            write.done.set_result(None)
            return
        _unfinished.add(write)
        self._queue.put(write)

    def _run(self) -> None:
        while True:
            self._store(self._queue.get())

    @staticmethod
    def _store(write: Write) -> None:
        try:
            if time.monotonic() > write.start_by:
                write.report_loss("earlier writes waited for treemem until the time for this one was up")
            else:
                write.store()
        except Exception as error:
            write.report_loss(error)
        _unfinished.discard(write)
        write.done.set_result(None)


class Server:
    """What all conversations of this process share about one API. An app may make a client per request.

    Attributes:
        is_down: Whether the latest read of a profile got no answer in time.
        are_writes_late: Whether a call has given up waiting for its write, and none has succeeded since.
    """

    def __init__(self) -> None:
        self.is_down = False
        self.are_writes_late = False
        self._writers: dict[int, Writer] = {}
        self._lock = threading.Lock()

    def writer_for(self, space: str, session: str) -> Writer:
        """Returns a session's writer. It is always the same one, which keeps the session's turns in order."""
        number = hash((space, session)) % _WRITERS
        with self._lock:
            if number not in self._writers:
                self._writers[number] = Writer()
            return self._writers[number]


_servers: dict[str, Server] = {}
_unfinished: set[Write] = set()
if sys.platform != "win32":  # A forked child has none of its parent's threads.
    os.register_at_fork(after_in_child=_servers.clear)
    os.register_at_fork(after_in_child=_unfinished.clear)


def server_at(url: str) -> Server:
    """Returns this process's state for the API at a URL."""
    return _servers.setdefault(url, Server())


def finish_writes() -> None:
    """Waits a moment for the writes that are under way, and logs those that are left."""
    futures.wait([write.done for write in list(_unfinished)], _EXIT_WAIT_SECONDS)
    for write in list(_unfinished):
        write.report_loss("the process ended before treemem answered")
