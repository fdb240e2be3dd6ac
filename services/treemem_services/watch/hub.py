"""Tells the watchers of one API process when their spaces have changed, with one poll for them all."""

import asyncio
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Coroutine, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from treemem_core import metrics
from treemem_core.runtime import Runtime
from treemem_core.store import changes, checkpoints
from treemem_core.store.changes import Head
from treemem_core.store.checkpoints import Checkpoint
from treemem_schemas.access import Access
from treemem_schemas.errors import TreememError, Unavailable
from treemem_schemas.limits import Limits
from treemem_services.revocations import REFRESH_SECONDS, Revocations

POLL_SECONDS = 0.1
# Other requests keep the rest of the API's threads and connections, however many watchers are woken.
_MAX_CONCURRENT_READS = 4
log = logging.getLogger(__name__)


@dataclass(eq=False)
class Watcher:
    """One open stream. The hub sets `woken` when the space's `head` moves, or when it sets `error`."""

    access: Access
    space: UUID
    head: Head | None = None
    error: TreememError | None = None
    woken: asyncio.Event = field(default_factory=asyncio.Event)


class WatchHub:
    """Polls Postgres while anyone watches, and wakes the watchers whose space has changed.

    It holds no changes. A woken watcher reads the journal from its own position, so a slow one delays nobody,
    and no queue can overflow or keep erased text.
    """

    def __init__(self, runtime: Runtime, revocations: Revocations) -> None:
        self._runtime = runtime
        self._revocations = revocations
        self._watchers: dict[UUID, set[Watcher]] = defaultdict(set)
        self._count_by_tenant: Counter[str] = Counter()
        self._new_spaces: set[UUID] = set()
        self._checkpoints: list[Checkpoint] = []
        self._polling: asyncio.Task[None] | None = None
        self._poll_thread = ThreadPoolExecutor(1, "watch")
        self._read_slots = asyncio.Semaphore(_MAX_CONCURRENT_READS)
        self._reads: dict[Hashable, asyncio.Task[Any]] = {}

    def require_room(self, tenant: str) -> None:
        """Raises `Unavailable` if the tenant has as many watchers as it may."""
        if self._count_by_tenant[tenant] >= (limit := self._runtime.settings.limits.watchers):
            raise Unavailable(f"this tenant has {limit} watchers already ({Limits.variable('watchers')})")

    @contextmanager
    def watching(self, access: Access, space: UUID) -> Iterator[Watcher]:
        """Registers a watcher for the length of the block."""
        self.require_room(access.tenant)
        watcher = Watcher(access, space)
        self._watchers[space].add(watcher)
        self._new_spaces.add(space)
        self._count_by_tenant[access.tenant] += 1
        if not self._polling or self._polling.done():
            self._polling = asyncio.create_task(self._poll_while_watched())
        try:
            with metrics.WATCHERS.track_inprogress():
                yield watcher
        finally:
            self._count_by_tenant[access.tenant] -= 1
            self._watchers[space].remove(watcher)
            if not self._watchers[space]:
                del self._watchers[space]

    def check_token(self, access: Access) -> None:
        """Raises `Unauthorized` if a token has expired or been revoked since its stream began."""
        access.require_unexpired()
        self._revocations.check(access)

    async def read_once(self, key: Hashable, read: Callable[[], Coroutine[Any, Any, Any]]) -> Any:
        """Returns the result of `read`. Watchers that ask with the same key meanwhile share that one read."""

        async def read_in_turn() -> Any:
            try:
                async with self._read_slots:
                    return await read()
            finally:
                del self._reads[key]

        if key not in self._reads:
            self._reads[key] = asyncio.create_task(read_in_turn())
        return await asyncio.shield(self._reads[key])

    def close(self) -> None:
        """Stops polling."""
        if self._polling:
            self._polling.cancel()
        self._poll_thread.shutdown(wait=False)

    async def _poll_while_watched(self) -> None:
        check_tokens_at = 0.0
        while self._watchers:
            try:
                await self._poll()
            except TreememError as error:
                self._end_streams(error)
            except Exception as error:
                log.exception("polling for watchers failed")
                self._end_streams(Unavailable(f"the server failed with {type(error).__name__}"))
            if time.monotonic() >= check_tokens_at:
                check_tokens_at = time.monotonic() + REFRESH_SECONDS
                self._end_unauthorized_streams()
            await asyncio.sleep(POLL_SECONDS)

    async def _poll(self) -> None:
        new_spaces, self._new_spaces = self._new_spaces, set()
        heads, has_stopped = await asyncio.get_running_loop().run_in_executor(
            self._poll_thread, self._read_heads, list(self._watchers), new_spaces
        )
        for space in list(self._watchers) if has_stopped else heads:
            for watcher in self._watchers.get(space, ()):
                if has_stopped or watcher.head != heads[space]:
                    watcher.head = heads.get(space)
                    watcher.woken.set()

    def _read_heads(
        self, spaces: Collection[UUID], new_spaces: Collection[UUID]
    ) -> tuple[dict[UUID, Head], bool]:
        """Returns the heads that may have moved, and whether the fold has just stopped on some partition.

        While no checkpoint moves, the cost does not depend on the number of watchers.
        """
        with self._runtime.database.connection() as connection:  # a transaction would triple the cost
            before, now = self._checkpoints, checkpoints.every(connection)
            to_read = new_spaces if now == before else spaces
            heads = changes.heads(connection, to_read) if to_read else {}
        self._checkpoints = now
        stopped_before = {one.partition for one in before if one.stopped}
        return heads, any(one.stopped and one.partition not in stopped_before for one in now)

    def _end_streams(self, error: TreememError) -> None:
        for watchers in self._watchers.values():
            for watcher in watchers:
                watcher.error = error
                watcher.woken.set()

    def _end_unauthorized_streams(self) -> None:
        for watchers in self._watchers.values():
            for watcher in watchers:
                try:
                    self.check_token(watcher.access)
                except TreememError as error:
                    watcher.error = error
                    watcher.woken.set()
