"""The routes that read a space's journal, which records each event and its outcome."""

from treemem_core.projections.replay import event_id_at, require_unparked
from treemem_core.runtime import Runtime
from treemem_core.store import checkpoints, trees
from treemem_core.store.reads import SpaceReader
from treemem_core.store.tables import JOURNAL
from treemem_core.tree.state import JournalLine
from treemem_core.tree.views import TreeView
from treemem_schemas.api import EventRecord, Events, GetOutcome, Page
from treemem_schemas.errors import NotFound
from treemem_schemas.position import Position
from treemem_services.api.context import Ctx, v1_router
from treemem_services.fold_progress import any_stale

router = v1_router()


@router.post("/events")
async def events(request: Events, ctx: Ctx) -> Page[EventRecord]:
    """Returns the space's events and their outcomes, without their content."""

    def answer(space: SpaceReader, view: TreeView) -> Page[EventRecord]:
        lines, cursor = space.journal_page(request)
        records = [EventRecord.model_validate(line, from_attributes=True) for line in lines]
        return Page(items=records, cursor=cursor)

    # Here `agent` is a filter, not the caller's identity, so one agent's token may name another agent.
    return await ctx.read(request.model_copy(update={"agent": None}), answer)


@router.post("/outcome")
async def outcome(request: GetOutcome, ctx: Ctx) -> EventRecord:
    """Waits for the event at a position to be folded, and returns how it ended."""

    def answer(space: SpaceReader, view: TreeView) -> EventRecord:
        if line := space.journal_line(request.position) or _line_by_stale_position(
            ctx.runtime, space, request.position
        ):
            return EventRecord.model_validate(line, from_attributes=True)
        require_unparked(space.tree.space)
        raise NotFound(f"this space has no event at {request.position}")

    after_the_event = request.model_copy(update={"after": [request.position]})
    return await ctx.read(after_the_event, answer, "append", "erase", even_if_parked=True)


def _line_by_stale_position(runtime: Runtime, space: SpaceReader, position: Position) -> JournalLine | None:
    """Finds the event of a writer that missed a repartition, which was folded at another position."""
    if not any_stale(runtime, checkpoints.every(space.connection)[0].epoch, [position]):
        return None
    event_id = event_id_at(runtime.reader, position)
    lines = trees.by_id(space.connection, JOURNAL, {space.id: [event_id] if event_id else []})
    return next((line for _, line in lines), None)
