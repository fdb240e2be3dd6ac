"""Replays for a slider, which asks for many moments of one space in a row."""

import asyncio
from collections.abc import Awaitable, Callable

from treemem_core.projections.replay import Moment, SpaceLog
from treemem_core.runtime import Runtime
from treemem_core.tree.state import Tree
from treemem_schemas.errors import Unavailable
from treemem_services.recovery import read_log

_AT_ONCE, _LOGS_KEPT, _KEPT_SECONDS = 2, 2, 60


class Replays:
    """Few run at once, so that agents' reads find a thread. A log that was read is kept for a minute."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._kept: dict[tuple[str, str], tuple[SpaceLog, asyncio.TimerHandle]] = {}

    async def tree(
        self, tenant: str, space: str, moment: Moment, abandoned: Callable[[], Awaitable[bool]]
    ) -> Tree:
        loop, key = asyncio.get_running_loop(), (tenant, space)
        async with self._turns:
            if await abandoned():
                raise Unavailable("the caller left before its replay began")
            # Taken out while in use: no two threads share a log, and one that failed halfway is dropped.
            if kept := self._take(key):
                # Reading on is what makes a later erasure count.
                log, expiry = await asyncio.to_thread(kept[0].read_to), kept[1].when()
            else:
                log = await asyncio.to_thread(read_log, self._runtime, tenant, space)
                expiry = loop.time() + _KEPT_SECONDS
            tree = await asyncio.to_thread(log.tree, moment)
            self._take(key)
            self._kept[key] = log, loop.call_at(expiry, self._take, key)
            if len(self._kept) > _LOGS_KEPT:
                self._take(next(iter(self._kept)))
        return tree

    def _take(self, key: tuple[str, str]) -> tuple[SpaceLog, asyncio.TimerHandle] | None:
        if kept := self._kept.pop(key, None):
            kept[1].cancel()
        return kept
