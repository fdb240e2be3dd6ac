"""The routes that search one space or several."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from fastapi import APIRouter

from treemem_core.runtime import Runtime
from treemem_core.store.reads import SpaceReader
from treemem_core.store.search import Version, version
from treemem_schemas import reads, results
from treemem_services.api.gate import Caller
from treemem_services.api.reads import allowed
from treemem_services.freshness import read_space
from treemem_services.recall.context import compose, lines_in, standing
from treemem_services.recall.finder import Finder
from treemem_services.tokens import Access
from treemem_services.touches import Touches

T = TypeVar("T")


def add_searches(router: APIRouter, runtime: Runtime, finder: Finder, touches: Touches) -> None:
    async def of_each_space(
        access: Access, request: reads.Search, answer: Callable[[SpaceReader], T]
    ) -> dict[str, T]:
        runtime.settings.limits.check_query(request.query)
        names = dict.fromkeys([request.space, *(request.also or ())])
        each = [allowed(access, request.model_copy(update={"space": name})) for name in names]
        return {one.space: await read_space(runtime, access.tenant, one, answer) for one in each}

    @router.post("/recall")
    async def recall(request: reads.Recall, access: Caller) -> results.Hits:
        """The nodes that best match a query, best first."""
        request = allowed(access, request)
        versions = await of_each_space(access, request, _version)
        hits = await asyncio.to_thread(finder.recall, access.tenant, request, versions)
        for hit in hits.items if request.touch else ():
            touches.add(access.tenant, hit.space, [hit.id])
        return hits

    @router.post("/context")
    async def context(request: reads.Context, access: Caller) -> results.Context:
        """What an agent should know to answer a query, within a token budget."""
        request = allowed(access, request)
        spaces = await of_each_space(
            access, request, lambda space: (_version(space), standing(space, request))
        )
        shared = {name: getattr(request, name) for name in reads.Search.model_fields}
        search = reads.Recall(**shared, limit=lines_in(request.budget))
        hits = await asyncio.to_thread(
            finder.recall, access.tenant, search, {n: s[0] for n, s in spaces.items()}
        )
        written, used = await asyncio.to_thread(compose, request, {n: s[1] for n, s in spaces.items()}, hits)
        for name, node_ids in used.items() if request.touch else ():
            touches.add(access.tenant, name, node_ids)
        return written


def _version(space: SpaceReader) -> Version:
    return version(space.connection, space.id)
