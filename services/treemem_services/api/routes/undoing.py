"""The routes that undo writes. Each reads the space's log to work out what has to be put back."""

import asyncio

from treemem_core.projections.replay import SpaceLog, refills
from treemem_schemas.api import Appended, Fork, History, Purged, Reversal, Revert, Rewind, Undo
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import RefilledV2
from treemem_services import undo
from treemem_services.api.context import Ctx, RequestContext, v1_router
from treemem_services.citations import full_ids
from treemem_services.recovery import read_log

router = v1_router()


@router.post("/rewind")
def rewind(request: Rewind, ctx: Ctx) -> Appended:
    """Puts a task back as it was at a position. Its claims are not undone."""
    event = undo.rewind(_log_to_undo(ctx, request), ctx.authorize(request))
    return Appended(id=event.subject, position=ctx.append(event))


@router.post("/fork")
def fork(request: Fork, ctx: Ctx) -> Appended:
    """Copies a task, as it is or as it was, to a new task, which inherits its claims."""
    event = undo.fork(_log_to_undo(ctx, request), ctx.authorize(request))
    return Appended(id=event.subject, position=ctx.append(event))


@router.post("/revert")
def revert(request: Revert, ctx: Ctx) -> Reversal:
    """Undoes the chosen writes and what was extracted from them, and keeps later edits by others."""
    space_log = _log_to_undo(ctx, request)
    if not any([request.since, request.until, request.of_agent, request.of_release]):
        raise InvalidInput("say which writes to revert: give since, until, agent or release")
    policy = ctx.runtime.policies.current(ctx.tenant, request.space)
    report, events = undo.revert(space_log, ctx.authorize(request), policy)
    positions = [] if request.dry_run else [ctx.append(event) for event in events]
    return report.model_copy(update={"position": positions[-1] if positions else None})


@router.post("/purged")
async def purged(request: History, ctx: Ctx) -> Purged:
    """Returns a purged node's content from the log, which is what `refill` needs to bring the node back."""
    nodes = await ctx.read(request, lambda space, _: space.nodes(full_ids(space, [request.id])))
    if not nodes or not nodes[0].purged:
        return Purged(refill=None)
    space_log = await asyncio.to_thread(read_log, ctx.runtime, ctx.tenant, request.space)
    event = await asyncio.to_thread(next, refills(space_log, nodes, restores=True), None)
    data = event.data if event else None
    if not isinstance(data, RefilledV2) or not data.content:
        return Purged(refill=None)
    content = data.content.model_dump(exclude_unset=True, exclude={"category"})
    return Purged(refill={"version": data.version, **content}, category=data.content.category)


def _log_to_undo(ctx: RequestContext, request: Undo) -> SpaceLog:
    """Checks that the token may both read and write the space, and returns the space's log."""
    ctx.access.require(request.space, "read")
    ctx.access.require(request.space, "write")
    return read_log(ctx.runtime, ctx.tenant, request.space)
