"""Runs a call that may hang on a thread of its own, so that its callers can stop waiting for it."""

import threading
from collections.abc import Callable
from concurrent.futures import Future


class SharedCalls:
    """Runs at most one call of each name at a time. A caller who comes meanwhile shares its result."""

    def __init__(self) -> None:
        self._latest: dict[str, Future[object]] = {}
        self._lock = threading.Lock()

    def start(self, name: str, call: Callable[[], object]) -> Future[object]:
        """Starts a call, unless the last one of this name is still running, and returns its future."""
        with self._lock:
            if name not in self._latest or self._latest[name].done():
                self._latest[name] = Future()
                # An executor's thread would keep the process from exiting while the call hangs.
                threading.Thread(target=_run, args=(call, self._latest[name]), name=name, daemon=True).start()
            return self._latest[name]


def _run(call: Callable[[], object], future: Future[object]) -> None:
    try:
        future.set_result(call())
    except Exception as error:
        future.set_exception(error)
