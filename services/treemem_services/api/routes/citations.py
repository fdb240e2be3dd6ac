"""The route that expands citations to ids, which a client needs before it can put one in an event."""

from treemem_schemas.api import Page, Resolve
from treemem_services.api.context import Ctx, v1_router
from treemem_services.citations import full_ids

router = v1_router()


@router.post("/resolve")
async def resolve(request: Resolve, ctx: Ctx) -> Page[str]:
    """Returns the id that each citation means. One that means no node is returned as it is."""
    return Page(
        items=await ctx.read(request, lambda space, _: full_ids(space, request.ids), "append", "erase")
    )
