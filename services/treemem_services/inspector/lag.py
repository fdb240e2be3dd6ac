"""How far the fold is behind on one space's partition."""

import asyncio

from fastapi import APIRouter

from treemem_core.runtime import Runtime
from treemem_core.status import lag_seconds
from treemem_core.store import checkpoints
from treemem_core.store.reads import SpaceReader
from treemem_schemas.api.common import Read, Result
from treemem_schemas.ids import stream_key
from treemem_schemas.position import Position
from treemem_services.api.auth import Caller
from treemem_services.api.routes.reads import allowed


class Lag(Result):
    """The partition has `events` to fold, of any space, and the oldest has waited `seconds`.

    `position` is that of this space's last folded event. `halted` says why waiting will not help.
    """

    partition: int
    events: int
    seconds: float
    position: Position | None
    halted: str | None


def add_lag(router: APIRouter, runtime: Runtime) -> None:
    @router.post("/lag")
    async def lag(request: Read, access: Caller) -> Lag:
        """How far the fold is behind on the space's partition. The inspector's own: it may change."""
        return await asyncio.to_thread(_measure, runtime, access.tenant, allowed(access, request).space)


def _measure(runtime: Runtime, tenant: str, name: str) -> Lag:
    with runtime.database.of(tenant).read() as connection:
        space = SpaceReader(connection, tenant, name).tree.space
        checkpoint = checkpoints.of_key(connection, stream_key(tenant, name))
    partition, offset = checkpoint.partition, checkpoint.next_offset
    end, halted = runtime.reader.end_offset(partition), None
    if checkpoint.stopped:
        halted = f"the fold has stopped: {checkpoint.stopped}"
    elif space.parked_at:
        halted = f"the space is parked at {space.parked_at}: {space.parked_reason}"
    # What has stopped a fold may be that its next record is gone.
    seconds = 0.0 if checkpoint.stopped else max(0.0, lag_seconds(runtime, checkpoint, end))
    return Lag(
        partition=partition,
        events=max(0, end - offset),
        seconds=round(seconds, 3),
        position=space.position,
        halted=halted,
    )
