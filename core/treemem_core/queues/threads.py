"""Queues jobs between the threads of one process, so that embedded mode needs no Celery or Valkey."""

import threading
from collections import defaultdict

Arguments = tuple[int | str, ...]


class ThreadJobQueue:
    """Keeps a queue for each job, in which the same arguments wait at most once."""

    def __init__(self) -> None:
        self._waiting: dict[str, dict[Arguments, None]] = defaultdict(dict)  # used as ordered sets
        self._changed = threading.Condition()
        self._closed = False

    def enqueue(self, job: str, *arguments: int | str) -> None:
        """Asks for a job to be run. A request that is already waiting keeps its place."""
        with self._changed:
            self._waiting[job].setdefault(arguments)
            self._changed.notify_all()

    def take(self, job: str) -> Arguments | None:
        """Waits for a job's oldest request and returns its arguments, or None once the queue is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._waiting[job])
            if self._closed:
                return None
            arguments = next(iter(self._waiting[job]))
            del self._waiting[job][arguments]
            return arguments

    def length(self, job: str) -> int:
        """Returns how many requests are waiting for a job."""
        return len(self._waiting[job])

    def close(self) -> None:
        """Wakes every thread that is waiting in `take`."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
