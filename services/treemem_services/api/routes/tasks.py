"""The routes that read tasks, with their snapshots and claims."""

import logging
from datetime import UTC, datetime
from functools import partial

from treemem_core import metrics
from treemem_core.prompts.resume import recover, trace
from treemem_core.search.readable import readable_contents
from treemem_core.store.reads import SpaceReader
from treemem_core.store.tables import SNAPSHOTS
from treemem_core.store.tasks import all_nodes
from treemem_core.tree.branches import task_id
from treemem_core.tree.views import TreeView, to_claim_status, to_snapshot
from treemem_schemas import ids
from treemem_schemas.api import ClaimStatus, GetClaim, Page, Read, Recovery, Resume, Snapshot, Snapshots, Task
from treemem_schemas.errors import NotFound
from treemem_services.api.context import Ctx, v1_router

router = v1_router()
log = logging.getLogger(__name__)


@router.post("/tasks")
async def tasks(request: Read, ctx: Ctx) -> Page[Task]:
    """Returns the space's tasks, oldest first."""
    return await ctx.read(request, lambda space, view: Page(items=[view.task(t) for t in space.tasks()]))


@router.post("/snapshots")
async def snapshots(request: Snapshots, ctx: Ctx) -> Page[Snapshot]:
    """Returns the snapshots of the space, or of one of its tasks, oldest first."""

    def answer(space: SpaceReader, view: TreeView) -> Page[Snapshot]:
        records = space.select(SNAPSHOTS, "snapshots", task=request.task)
        return Page(items=[to_snapshot(record) for record in records])

    return await ctx.read(request, answer)


@router.post("/claim_status")
async def claim_status(request: GetClaim, ctx: Ctx) -> ClaimStatus:
    """Returns who holds a claim, and what became of it."""
    return await ctx.read(request, lambda space, _: read_claim_status(space, request), "append")


def read_claim_status(space: SpaceReader, request: GetClaim) -> ClaimStatus:
    """Returns a claim's state at this moment, or raises `NotFound`."""
    if claim := space.claim(ids.claim_id(request.task, request.key)):
        return to_claim_status(claim, datetime.now(UTC), request.attempt)
    raise NotFound(f"there is no claim {request.key!r} in the task {request.task!r}")


@router.post("/resume")
async def resume(request: Resume, ctx: Ctx) -> Recovery:
    """Returns what an agent needs to go on with a task, within a token budget."""

    def answer(space: SpaceReader, view: TreeView) -> Recovery:
        task = space.task_tree(request.task, view.agent).tasks.get(task_id(request.task))
        position = space.tree.space.position
        if not task or not position:
            raise NotFound(f"there is no task {request.task!r} in the space {request.space!r}")
        fetch, now = partial(readable_contents, space.connection, space.id), datetime.now(UTC)
        recovery = recover(view, task, request.budget, now, position, fetch)
        if not request.trace:
            return recovery
        return recovery.model_copy(update={"trace": trace(view, all_nodes(space, task.name), recovery, now)})

    ctx.authorize(request)  # first, so that a refused token is not counted as a failed recovery
    try:
        with metrics.RECOVERY_SECONDS.time():
            # The process that made the last write, and knew its position, is gone. So wait for the whole log.
            recovery = await ctx.read(request, answer, to_the_end=True)
    except NotFound:
        raise  # an agent that starts a new task asks too, and that is no failure
    except Exception:
        metrics.RECOVERIES.labels("error").inc()
        raise
    failed_checks = [check for check, passed in recovery.checks.items() if not passed]
    metrics.RECOVERIES.labels("failed_check" if failed_checks else "ok").inc()
    if failed_checks:
        details = {"tenant": ctx.tenant, "space": request.space, "checks": failed_checks}
        log.warning("a resume failed a check", extra=details)
    if request.touch:
        ctx.services.accesses.add(ctx.tenant, request.space, (n.id for n in recovery.nodes), request.task)
    return recovery
