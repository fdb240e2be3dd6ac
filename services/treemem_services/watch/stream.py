"""Writes one watcher's stream of server-sent events."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from fastapi.sse import format_sse_event

from treemem_core.runtime import Runtime
from treemem_core.store.reads import SpaceReader
from treemem_schemas.access import Access
from treemem_schemas.api import HEARTBEAT_SECONDS, Problem, Read, WatchPosition
from treemem_schemas.errors import TreememError
from treemem_services.freshness import read_space
from treemem_services.watch.hub import Watcher, WatchHub
from treemem_services.watch.pages import ChangeFilter, read_page


class _EncodedPage(NamedTuple):
    """A `ChangePage` whose changes are ready to send."""

    events: bytes
    position: str
    has_more: bool


async def stream_changes(
    runtime: Runtime, hub: WatchHub, access: Access, read: Read, since: str, wanted: ChangeFilter
) -> AsyncGenerator[bytes, None]:
    """Yields a space's changes after `since` as server-sent events, until an error ends the stream."""

    def answer(since: str, space: SpaceReader) -> _EncodedPage:
        page = read_page(space, since, wanted, access.agent)
        events = [
            format_sse_event(event="change", id=change.position, data_str=change.model_dump_json())
            for change in page.changes
        ]
        return _EncodedPage(b"".join(events), page.position, page.has_more)

    async def next_page(watcher: Watcher, since: str) -> _EncodedPage:
        # A shared read must have begun after the head that woke this watcher. Without a head, none is shared.
        key = (watcher.space, watcher.head or watcher, since, wanted, access.agent, read.stale_ok)
        read_next = partial(
            read_space, runtime, access.tenant, read, partial(answer, since), even_if_parked=True
        )
        page: _EncodedPage = await hub.read_once(watcher, key, read_next)
        hub.check_token(access)
        return page

    try:
        with hub.watching(access, read.space) as watcher:
            yield _position_event(since)
            while True:
                watcher.woken.clear()
                events, since, has_more = await next_page(watcher, since)
                if events:
                    yield events
                # A write waits until the connection has taken the one before. So this one keeps the next
                # page from being read early, and its text from being sent after an erasure.
                yield _position_event(since)
                while not has_more and not await _is_woken_in_time(watcher):
                    yield _position_event(since)
                if watcher.error:
                    raise watcher.error
    except TreememError as error:
        problem = Problem(error=error.code, message=str(error))
        yield format_sse_event(event="error", data_str=problem.model_dump_json())


async def _is_woken_in_time(watcher: Watcher) -> bool:
    """Waits until the watcher is woken, or a heartbeat is due. Returns whether it was woken."""
    with suppress(TimeoutError):
        async with asyncio.timeout(HEARTBEAT_SECONDS):
            await watcher.woken.wait()
    return watcher.woken.is_set()


def _position_event(position: str) -> bytes:
    data = WatchPosition(position=position).model_dump_json()
    return format_sse_event(event="position", id=position, data_str=data)
