"""The route that returns what earlier tasks have taught."""

import asyncio

from treemem_core.extraction.lessons.situation import Situation
from treemem_schemas.api import GetLessons, Hits
from treemem_services.api.context import Ctx, v1_router
from treemem_services.api.routes.searches import read_each_space, record_use
from treemem_services.recall.lessons import find_lessons

router = v1_router()


@router.post("/lessons")
async def lessons(request: GetLessons, ctx: Ctx) -> Hits:
    """Returns the lessons that fit a goal, an error or a tool, best first. There may be none."""
    request = ctx.authorize(request)
    if request.query.strip() or not request.tool:
        ctx.runtime.settings.limits.check_query(request.query)
    versions = await read_each_space(ctx, request, lambda space, _: space.search_version())
    situation = Situation(query=request.query, tool=request.tool)
    hits = await asyncio.to_thread(
        find_lessons, ctx.services.recall, ctx.tenant, request, situation, versions, request.limit
    )
    record_use(ctx, request, hits.items)
    return hits
