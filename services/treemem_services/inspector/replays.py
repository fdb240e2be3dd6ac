"""Replays a space's log for the inspector's slider, which asks for many moments of one space in a row."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from cachetools import TLRUCache

from treemem_core.projections.replay import Moment, SpaceLog
from treemem_core.runtime import Runtime
from treemem_core.tree.state import Tree
from treemem_schemas.errors import Unavailable
from treemem_services.recovery import read_log

_MAX_CONCURRENT_REPLAYS = 2
_MAX_CACHED_LOGS = 2
CACHE_SECONDS = 60


class ReplayCache:
    """Folds a space up to a moment, and keeps its log in memory for a minute after it was first read.

    Only a few replays run at once, so that agents' reads still find a free thread. Use it only from the
    event loop's thread.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._slots = asyncio.Semaphore(_MAX_CONCURRENT_REPLAYS)
        # (tenant, space) -> (its log, when that expires). Using a log does not extend its life.
        self._logs: TLRUCache[tuple[str, str], tuple[SpaceLog, float]] = TLRUCache(
            _MAX_CACHED_LOGS, ttu=lambda key, value, now: value[1]
        )

    async def tree(
        self, tenant: str, space: str, moment: Moment, is_disconnected: Callable[[], Awaitable[bool]]
    ) -> Tree:
        """Returns the space's tree at `moment`. Raises `Unavailable` if the caller left while it queued."""
        async with self._slots:
            if await is_disconnected():
                raise Unavailable("the caller left before its replay began")
            # A log leaves the cache while in use: no two threads share it, and a failure halfway drops it.
            cached = self._logs.pop((tenant, space), None)
            if (
                cached
                and cached[0].epoch == (await asyncio.to_thread(self._runtime.reader.control.state)).epoch
            ):
                space_log, expires_at = cached
                # Reading the newer events makes an erasure count that came after the log was cached.
                await asyncio.to_thread(space_log.read_to)
            else:
                space_log = await asyncio.to_thread(read_log, self._runtime, tenant, space)
                expires_at = time.monotonic() + CACHE_SECONDS
                # The cache frees entries only when it is used, and erased text must not linger in memory.
                asyncio.get_running_loop().call_later(CACHE_SECONDS + 1, self._logs.expire)
            tree = await asyncio.to_thread(space_log.tree, moment)
            self._logs[tenant, space] = space_log, expires_at
        return tree
