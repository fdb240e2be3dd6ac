"""Nudges between the threads of one process, which need no Celery or Valkey."""

import threading

QUEUES = ("fold", "embed", "extract", "upkeep")


class ThreadJobQueue:
    def __init__(self) -> None:
        self._waiting: dict[str, dict[tuple[int, ...], None]] = {job: {} for job in QUEUES}
        self._changed = threading.Condition()
        self._closed = False

    def send(self, job: str, *arguments: int) -> None:
        """A nudge that already waits keeps its place."""
        with self._changed:
            self._waiting[job].setdefault(arguments)
            self._changed.notify_all()

    def take(self, job: str) -> tuple[int, ...] | None:
        """Waits for the oldest nudge. None once it is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._waiting[job])
            if self._closed:
                return None
            del self._waiting[job][arguments := next(iter(self._waiting[job]))]
            return arguments

    def waiting(self, job: str) -> int:
        return len(self._waiting[job])

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
