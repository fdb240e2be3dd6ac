"""The inspector's route that says how far the fold is behind on one space's partition."""

import asyncio

from treemem_core.runtime import Runtime
from treemem_core.status import lag_seconds
from treemem_core.store import checkpoints
from treemem_core.store.reads import SpaceReader
from treemem_schemas.api import Read, Result
from treemem_schemas.ids import stream_key
from treemem_schemas.position import Position
from treemem_services.api.context import Ctx, v1_router

router = v1_router()


class Lag(Result):
    """How far the fold is behind on a partition.

    `events` counts what the partition has yet to fold, of any space, and `seconds` is how long the oldest
    of those has waited. `position` is that of this space's last folded event. If waiting will not help,
    `halted` says why.
    """

    partition: int
    events: int
    seconds: float
    position: Position | None
    halted: str | None


@router.post("/lag")
async def lag(request: Read, ctx: Ctx) -> Lag:
    """Returns how far the fold is behind on the space's partition. For the inspector; it may change."""
    ctx.authorize(request)
    return await asyncio.to_thread(_measure_lag, ctx.runtime, ctx.tenant, request.space)


def _measure_lag(runtime: Runtime, tenant: str, space_name: str) -> Lag:
    """Compares the partition's checkpoint in Postgres with its end in the log."""
    with runtime.home_of_space(tenant, space_name).database.for_tenant(tenant).read() as connection:
        space = SpaceReader(connection, tenant, space_name).tree.space
        checkpoint = checkpoints.of_key(connection, stream_key(tenant, space_name))
    end_offset = runtime.reader.uncommitted.end_offset(checkpoint.partition)
    committed_end = runtime.reader.end_offset(checkpoint.partition)
    halted = None
    if checkpoint.stopped:
        halted = f"the fold has stopped: {checkpoint.stopped}"
    elif space.parked_at:
        halted = f"the space is parked at {space.parked_at}: {space.parked_reason}"
    # The fold may have stopped because its next record is gone, and then that record's age cannot be read.
    seconds = (
        0.0 if checkpoint.stopped else max(0.0, lag_seconds(runtime, checkpoint, end_offset, committed_end))
    )
    return Lag(
        partition=checkpoint.partition,
        events=max(0, end_offset - checkpoint.next_offset),
        seconds=round(seconds, 3),
        position=space.position,
        halted=halted,
    )
