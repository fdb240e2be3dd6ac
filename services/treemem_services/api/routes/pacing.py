"""The route by which a client that writes straight to Kafka yields to its partitions' other tenants."""

import asyncio
import time

from treemem_schemas.api.pacing import MAX_PACING_SECONDS, Pace, Paced
from treemem_services.api.context import Ctx, v1_router

router = v1_router()


@router.post("/pace")
async def pace(request: Pace, ctx: Ctx) -> Paced:
    """Waits as long as the API would hold a bulk write to these spaces, for a writer that goes past it."""
    for space in request.spaces:
        ctx.access.require(space, "append")
    started = time.monotonic()
    holding = ctx.services.backpressure.start_for(ctx.tenant, request.spaces)
    await asyncio.wait([asyncio.wrap_future(holding)], timeout=MAX_PACING_SECONDS)
    return Paced(seconds=round(time.monotonic() - started, 3))
