"""Slows a tenant's bulk writes while the fold is behind on a partition that other tenants are on too."""

import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints, tenants
from treemem_core.store.database import Database
from treemem_events.routing import partition_of
from treemem_schemas.api.pacing import BULK_EVENTS, MAX_PACING_SECONDS
from treemem_schemas.errors import TreememError
from treemem_schemas.events import Event
from treemem_schemas.ids import stream_key

MAX_LAG_EVENTS = 1000
_POLL_SECONDS = 0.1


class Backpressure:
    """Holds bulk writes back. It never refuses one, and a server that fails only ends the wait."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._threads = ThreadPoolExecutor(4, "backpressure")

    def start(self, tenant: str, events: Sequence[Event]) -> Future[None] | None:
        """Returns a future to wait for, for up to `MAX_PACING_SECONDS`, or None if this is no bulk write."""
        if len(events) < BULK_EVENTS:
            return None
        return self.start_for(tenant, {event.space for event in events})

    def start_for(self, tenant: str, spaces: Iterable[str]) -> Future[None]:
        """Returns the future that a bulk write to these spaces waits for."""
        keys = {stream_key(tenant, space).encode() for space in spaces}
        return self._threads.submit(self._wait, tenant, keys, time.monotonic() + MAX_PACING_SECONDS)

    def close(self) -> None:
        """Ends the waits that have not begun."""
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _wait(self, tenant: str, keys: set[bytes], deadline: float) -> None:
        with suppress(TreememError):
            while time.monotonic() < deadline and self._neighbours_lag(tenant, keys) > MAX_LAG_EVENTS:
                time.sleep(_POLL_SECONDS)

    def _neighbours_lag(self, tenant: str, keys: set[bytes]) -> int:
        """Returns the longest backlog among these keys' partitions that other tenants are on too."""
        placement = self._runtime.placement()
        homes = {placement.home_of_key(key.decode()) for key in keys}
        return max((self._lag_in(self._runtime.on(name).database, tenant, keys) for name in homes), default=0)

    def _lag_in(self, database: Database, tenant: str, keys: set[bytes]) -> int:
        with database.read() as connection:
            by_partition = checkpoints.every(connection)
            partitions = list({partition_of(key, len(by_partition)) for key in keys})
            shared = tenants.shared_partitions(connection, tenant, partitions)
        if not shared:
            return 0
        ends = self._runtime.reader.end_offsets(range(len(by_partition)))
        return max(ends[partition] - by_partition[partition].next_offset for partition in shared)
