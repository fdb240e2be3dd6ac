"""The inspector's route that says what the caller's token may do in a space."""

from treemem_schemas.api import Read, Result
from treemem_services.api.context import Ctx, v1_router

router = v1_router()


class Rights(Result):
    """Whether a token has the `write` scope in a space, and the only `agent` that it can act as, if any."""

    may_write: bool
    agent: str | None


@router.post("/rights")
async def rights(request: Read, ctx: Ctx) -> Rights:
    """Returns what the token may do in the space, besides reading. For the inspector; it may change."""
    ctx.authorize(request)
    return Rights(may_write=ctx.access.allows(request.space, "write"), agent=ctx.access.agent)
