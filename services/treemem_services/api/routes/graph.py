"""The routes that write and read entities and their relations."""

from datetime import UTC, datetime

from treemem_core.graph import queries
from treemem_core.store.graph import GRAPH
from treemem_core.store.reads import SpaceReader
from treemem_core.tree.views import TreeView
from treemem_events.relations import Relate, relation_event
from treemem_schemas.api import Appended
from treemem_schemas.api.graph import Entities, GetEntities, GetRelated, Relations
from treemem_services.api.context import Ctx, v1_router

router = v1_router()


@router.post("/relate")
def relate(request: Relate, ctx: Ctx) -> Appended:
    """Stores a relation between two entities, as a memory."""
    ctx.access.require(request.space, "write")
    event = relation_event(ctx.tenant, dict(request), ctx.runtime.settings.limits)
    return Appended(id=event.subject, position=ctx.append(event), masked=list(event.masked))


@router.post("/entities")
async def entities(request: GetEntities, ctx: Ctx) -> Entities:
    """Returns the people, places, organisations and things that a space names, with their aliases."""
    if request.query is not None:
        ctx.runtime.settings.limits.check_query(request.query)

    def answer(space: SpaceReader, _: TreeView) -> Entities:
        return queries.entities(space.connection, space.id, request.query, _now(space))

    return await ctx.read(request, answer, uses=[GRAPH])


@router.post("/related")
async def related(request: GetRelated, ctx: Ctx) -> Relations:
    """Returns the relations within some hops of an entity, each with its period and its sources."""
    limits = ctx.runtime.settings.limits
    limits.check("hops", "the number of hops", request.hops)
    for name, text in (("entity", request.entity), ("relation", request.relation)):
        if text is not None:
            limits.check_text("query_bytes", f"the {name}", text)

    def answer(space: SpaceReader, _: TreeView) -> Relations:
        moment = request.valid_at or _now(space)
        return queries.related(
            space.connection, space.id, request.entity, request.relation, request.hops, moment
        )

    return await ctx.read(request, answer, uses=[GRAPH])


def _now(space: SpaceReader) -> datetime:
    """Returns the present, which is never before the last write, even if the log's clock is ahead."""
    now = datetime.now(UTC)
    return max(now, space.tree.space.clock or now)
