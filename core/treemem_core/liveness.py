"""Notices when one of a process's loops or jobs has stalled, so that `/healthz` can say so."""

import time


class Liveness:
    """Holds the time by which each loop or job of a process has to show progress. Threads can share it."""

    def __init__(self) -> None:
        self._deadlines: dict[str, float] = {}

    def expect(self, name: str, seconds: float) -> None:
        """Counts a loop or job as stalled unless this, or `release`, is called again within some seconds."""
        self._deadlines[name] = time.monotonic() + seconds

    def release(self, name: str) -> None:
        """Expects nothing more of a loop or job."""
        self._deadlines.pop(name, None)

    def stalled(self) -> list[str]:
        """Returns the names of those that are overdue."""
        now = time.monotonic()
        return sorted(name for name, deadline in self._deadlines.copy().items() if deadline < now)
