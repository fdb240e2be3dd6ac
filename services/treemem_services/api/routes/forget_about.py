"""The route that hides all that a space holds about a subject."""

import asyncio

from treemem_core.store import search
from treemem_schemas.api import ForgetAbout, Hidden, Recall
from treemem_schemas.events import ForgottenV2
from treemem_schemas.writes import make_event
from treemem_services.api.context import Ctx, v1_router
from treemem_services.forget_about import MAX_NODES, close_in_meaning, plan_forgetting

router = v1_router()


@router.post("/forget_about")
async def forget_about(request: ForgetAbout, ctx: Ctx) -> Hidden:
    """Hides the memories and the turns that are about a subject, and lists them. `restore` undoes it."""
    request, service = ctx.authorize(request), ctx.services.recall
    if not request.dry_run:
        ctx.access.require(request.space, "write")
    ctx.runtime.settings.limits.check_query(request.query)
    recall = Recall(space=request.space, query=request.query, limit=MAX_NODES, rerank=False, decay=0)
    state = service.begin(ctx.tenant, recall)
    version = await ctx.read(request, lambda s, _: s.search_version(), uses=[search.SEARCH])
    hits = await asyncio.to_thread(service.recall, state, {request.space: version})
    similar_ids = close_in_meaning(state.similarities)
    plan = await ctx.read(
        request, lambda space, view: plan_forgetting(space, view, request.query, similar_ids)
    )

    position = None
    if plan.chosen_ids and not request.dry_run:
        shared = {"space": request.space, "agent": request.agent, "release": request.release}
        events = [make_event(ForgottenV2, ctx.tenant, shared | {"id": id}) for id in plan.chosen_ids]
        position = (await asyncio.to_thread(ctx.append_all, events))[-1]
    return Hidden(items=plan.hidden, position=position, notices=[*hits.notices, *plan.notices])
