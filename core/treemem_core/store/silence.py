"""Ends the wait on a connection to Postgres that has gone silent.

TCP's own time-outs miss a proxy or a frozen server that still acknowledges packets. A fixed deadline would
end a long migration too. So a connection that hears nothing for a while asks Postgres, over a new
connection, whether its statement is still running.
"""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen

T = TypeVar("T")
QUIET_SECONDS = 3.0
"""How long a connection waits without hearing anything before each check."""
# The answer may be on its way just as one check finds the session idle.
_FAILED_CHECKS = 2


class Silent(psycopg.OperationalError):
    """A connection got no answer, and Postgres did not confirm that it was working on one."""


class WatchedConnection(psycopg.Connection[tuple[Any, ...]]):
    """A connection that closes itself and raises `Silent`, instead of waiting for good."""

    is_working: Callable[[], bool] | None = None
    """Asks Postgres whether it is running this connection's statement. Without it, every check fails."""
    give_up: Callable[[], object] | None = None
    """Is called once the connection has been found silent."""

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        """Runs one exchange with the server. psycopg sends all of a connection's I/O through this method."""
        try:
            return super().wait(self._watch(gen), *args, **kwargs)
        except Silent:
            self.pgconn.finish()
            if self.give_up:
                self.give_up()
            raise

    def _watch(self, exchange: PQGen[T]) -> PQGen[T]:
        """Passes on the socket's events. When there is none, psycopg sends 0, about ten times a second."""
        quiet_since, failed_checks = time.monotonic(), 0
        try:
            wanted = next(exchange)
            while True:
                if ready := (yield wanted):
                    quiet_since, failed_checks = time.monotonic(), 0
                elif failed_checks == _FAILED_CHECKS:
                    raise Silent("a connection has gone silent")
                elif time.monotonic() - quiet_since > QUIET_SECONDS:
                    failed_checks = 0 if self.is_working and self.is_working() else failed_checks + 1
                    quiet_since = time.monotonic()
                wanted = exchange.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result
