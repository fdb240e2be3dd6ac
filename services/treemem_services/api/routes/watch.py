"""The route that streams a space's changes."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

from fastapi import Header
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from treemem_core.store import checkpoints
from treemem_core.store.reads import SpaceReader
from treemem_core.tree.views import TreeView
from treemem_schemas.api import START, Change, Problem, Read, WatchChanges, WatchPosition
from treemem_schemas.errors import InvalidInput
from treemem_schemas.fields import validated
from treemem_schemas.ids import stream_key
from treemem_schemas.position import Position
from treemem_services.api.context import Ctx, v1_router
from treemem_services.watch.pages import ChangeFilter
from treemem_services.watch.stream import stream_changes

router = v1_router()
_EVENTS = "Server-sent events named `change`, `position` and `error`. The schema describes their `data`."


class EventStream(StreamingResponse):
    """A reply of server-sent events, whose generator is closed as soon as the client has gone."""

    media_type = "text/event-stream"

    def __init__(self, events: AsyncGenerator[bytes, None], status_code: int = 200) -> None:
        # The second header keeps nginx from holding events back.
        super().__init__(events, status_code, {"Cache-Control": "no-store", "X-Accel-Buffering": "no"})
        self._events = events

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._events):
            await super().__call__(scope, receive, send)


@router.post(
    "/watch",
    response_class=EventStream,
    responses={200: {"model": Change | WatchPosition | Problem, "description": _EVENTS}},
)
async def watch(
    request: WatchChanges, ctx: Ctx, last_event_id: Annotated[str | None, Header()] = None
) -> EventStream:
    """Streams the space's changes, in order, as they happen. The header `Last-Event-ID` replaces `since`."""
    if last_event_id:
        request = validated(WatchChanges, request.model_dump() | {"since": last_event_id})
    wanted, since = ChangeFilter.of(request), request.since

    def first_position(space: SpaceReader, view: TreeView) -> str:
        return str(since or space.tree.space.position or START)

    # Here `agent` is a filter, not the caller's identity, so one agent's token may name another agent.
    opening = request.model_copy(update={"agent": None})
    if isinstance(since, Position):  # It is checked before the fold is waited for, which may never reach it.
        await ctx.read(opening, lambda space, _: _require_of_space(space, since), even_if_parked=True)
        opening = opening.model_copy(update={"after": [*request.after, since]})
    start = await ctx.read(opening, first_position, even_if_parked=True)
    ctx.services.watchers.require_room(ctx.tenant)
    read = Read(space=request.space, stale_ok=request.stale_ok)
    return EventStream(stream_changes(ctx.runtime, ctx.services.watchers, ctx.access, read, start, wanted))


def _require_of_space(space: SpaceReader, since: Position) -> None:
    """Refuses a position on another partition, which says nothing about the order of this space's events."""
    own = checkpoints.of_key(space.connection, stream_key(space.tree.space.tenant, space.tree.space.name))
    if since.epoch == own.epoch.number and since.partition_number != own.partition:
        raise InvalidInput(f"since: {since} is not a position of this space; use {START!r} for all changes")
