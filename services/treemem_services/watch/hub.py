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
from treemem_core.store.tables import space_id
from treemem_events.placement import Placement
from treemem_schemas.access import Access
from treemem_schemas.errors import TreememError, Unavailable
from treemem_schemas.ids import stream_key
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
    key: str
    space: UUID
    head: Head | None = None
    error: TreememError | None = None
    woken: asyncio.Event = field(default_factory=asyncio.Event)


class _Poller:
    """Finds out which spaces have changed in one database."""

    def __init__(self, home: Runtime) -> None:
        self.name = home.database_name
        self._home = home
        self.new_spaces: set[UUID] = set()
        self.task: asyncio.Task[None] | None = None
        self.thread = ThreadPoolExecutor(1, "watch")
        self._last_seen: tuple[Placement, list[Checkpoint]] = Placement(), []

    def read_heads(
        self, spaces: Collection[UUID], new_spaces: Collection[UUID]
    ) -> tuple[dict[UUID, Head], bool]:
        """Returns the heads that may have moved, and whether a partition has just stopped or been moved.

        While no checkpoint moves, the cost does not depend on the number of watchers.
        """
        (placement_before, before), placement = self._last_seen, self._home.placement()
        with self._home.database.connection() as connection:  # a transaction would triple the cost
            now = checkpoints.every(connection)
            to_read = new_spaces if now == before else spaces
            heads = changes.heads(connection, to_read) if to_read else {}
        self._last_seen = placement, now
        stopped_before = {one.partition for one in before if one.stopped}
        has_stopped = any(one.stopped and one.partition not in stopped_before for one in now)
        return heads, has_stopped or placement != placement_before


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
        self._pollers = [_Poller(one) for one in runtime.on_each_database()]
        self._read_slots = {
            name: asyncio.Semaphore(_MAX_CONCURRENT_READS) for name in runtime.settings.database_names
        }
        self._reads: dict[Hashable, asyncio.Task[Any]] = {}

    def require_room(self, tenant: str) -> None:
        """Raises `Unavailable` if the tenant has as many watchers as it may."""
        if self._count_by_tenant[tenant] >= (limit := self._runtime.settings.limits.watchers):
            raise Unavailable(f"this tenant has {limit} watchers already ({Limits.variable('watchers')})")

    @contextmanager
    def watching(self, access: Access, space_name: str) -> Iterator[Watcher]:
        """Registers a watcher for the length of the block."""
        self.require_room(access.tenant)
        space = space_id(access.tenant, space_name)
        watcher = Watcher(access, stream_key(access.tenant, space_name), space)
        self._watchers[space].add(watcher)
        self._count_by_tenant[access.tenant] += 1
        for poller in self._pollers:
            poller.new_spaces.add(space)
            if not poller.task or poller.task.done():
                poller.task = asyncio.create_task(self._poll_while_watched(poller))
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

    async def read_once(
        self, watcher: Watcher, key: Hashable, read: Callable[[], Coroutine[Any, Any, Any]]
    ) -> Any:
        """Returns the result of `read`. Watchers that ask with the same key meanwhile share that one read."""

        slots = self._read_slots[self._home_of(watcher)]

        async def read_in_turn() -> Any:
            try:
                async with slots:
                    return await read()
            finally:
                del self._reads[key]

        if key not in self._reads:
            self._reads[key] = asyncio.create_task(read_in_turn())
        return await asyncio.shield(self._reads[key])

    def close(self) -> None:
        """Stops polling."""
        for poller in self._pollers:
            if poller.task:
                poller.task.cancel()
            poller.thread.shutdown(wait=False)

    async def _poll_while_watched(self, poller: _Poller) -> None:
        check_tokens_at = 0.0
        while self._watchers:
            try:
                await self._poll(poller)
            except TreememError as error:
                self._end_streams(poller, error)
            except Exception as error:
                log.exception("polling for watchers failed")
                self._end_streams(poller, Unavailable(f"the server failed with {type(error).__name__}"))
            if time.monotonic() >= check_tokens_at:
                check_tokens_at = time.monotonic() + REFRESH_SECONDS
                self._end_unauthorized_streams()
            await asyncio.sleep(POLL_SECONDS)

    async def _poll(self, poller: _Poller) -> None:
        new_spaces, poller.new_spaces = poller.new_spaces, set()
        heads, wakes_all = await asyncio.get_running_loop().run_in_executor(
            poller.thread, poller.read_heads, list(self._watchers), new_spaces
        )
        for space in list(self._watchers) if wakes_all else heads:
            for watcher in self._watchers.get(space, ()):
                if (wakes_all or watcher.head != heads[space]) and self._home_of(watcher) == poller.name:
                    watcher.head = heads.get(space)
                    watcher.woken.set()

    def _home_of(self, watcher: Watcher) -> str:
        return self._runtime.placement().home_of_key(watcher.key)

    def _end_streams(self, poller: _Poller, error: TreememError) -> None:
        """Ends the streams of the spaces that a failing database serves."""
        for watchers in self._watchers.values():
            for watcher in watchers:
                if self._home_of(watcher) == poller.name:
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
