"""The routes that report on a space as a whole, and the route that lists spaces."""

import asyncio

from treemem_core.store import trees, upkeep
from treemem_core.store.database import Connection
from treemem_core.store.flags import raised
from treemem_core.store.reads import SpaceReader, space_names
from treemem_core.tree.digest import digest as tree_digest
from treemem_core.tree.views import TreeView
from treemem_schemas.api import Digest, Digested, Erasure, Flag, Page, Read, Settled, Spaces
from treemem_services import settling
from treemem_services.api.context import Ctx, v1_router
from treemem_services.freshness import read_tenant

router = v1_router()


@router.post("/spaces")
async def spaces(request: Spaces, ctx: Ctx) -> Page[str]:
    """Returns the names of the tenant's spaces that this token may read."""

    def answer(connection: Connection) -> Page[str]:
        cursor = request.cursor
        while True:
            names, cursor = space_names(connection, ctx.tenant, cursor)
            readable = [name for name in names if ctx.access.allows(name, "read")]
            if readable or not cursor:
                # A cursor is a space's name, so it must be one that the token may see.
                return Page(items=readable, cursor=readable[-1] if cursor else None)

    pages = await read_tenant(ctx.runtime, ctx.tenant, request, answer)
    # Each database gives a page, and together they are complete only as far as the one that ends first.
    cursor = min((page.cursor for page in pages if page.cursor), default=None)
    names = sorted({name for page in pages for name in page.items if not cursor or name <= cursor})
    return Page(items=names, cursor=cursor)


@router.post("/digest")
async def digest(request: Digest, ctx: Ctx) -> Digested:
    """Returns a hash of the whole tree, which is the same for the live tree and for a replay of its log."""

    def answer(space: SpaceReader, view: TreeView) -> str:
        return tree_digest(trees.load_whole(space.connection, (ctx.tenant, request.space), journal=False))

    if request.as_of is None:
        return Digested(digest=await ctx.read(request, answer, to_the_end=True))
    return Digested(digest=await ctx.read_as_of(request, request.as_of, lambda view: tree_digest(view.tree)))


@router.post("/erasures")
async def erasures(request: Read, ctx: Ctx) -> Page[Erasure]:
    """Returns the space's erasures, and says of each whether the log's copies are gone too."""

    def answer(space: SpaceReader, view: TreeView) -> Page[Erasure]:
        return Page(items=upkeep.erasures(space.connection, space.id))

    return await ctx.read(request, answer, "erase")


@router.post("/flags")
async def flags(request: Read, ctx: Ctx) -> Page[Flag]:
    """Returns the last hour's signs that someone is poisoning the space."""

    def answer(space: SpaceReader, view: TreeView) -> Page[Flag]:
        rows = raised(space.connection, ctx.runtime.settings.burst_writes, space.id)
        return Page(items=[flag for _, flag in rows])

    return await ctx.read(request, answer)


@router.post("/settle")
async def settle(request: Read, ctx: Ctx) -> Settled:
    """Waits until all that the log holds of this space is folded, extracted from and embedded."""
    request = ctx.authorize(request, "append")
    await asyncio.to_thread(ctx.services.accesses.flush)
    return Settled(position=await settling.settle(ctx.runtime, ctx.tenant, request))
