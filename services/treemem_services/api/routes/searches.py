"""The routes that search one space or several."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from fastapi import APIRouter

from treemem_core import metrics
from treemem_core.runtime import Runtime
from treemem_core.store.reads import SpaceReader
from treemem_core.store.search import SEARCH, Version, version
from treemem_schemas.access import Access
from treemem_schemas.api.search import Context, GetContext, Hit, Hits, Recall, Search
from treemem_services.access_recorder import AccessRecorder
from treemem_services.api.auth import Caller
from treemem_services.api.context import allowed
from treemem_services.freshness import read_space
from treemem_services.recall.context import compose, lines_in, standing
from treemem_services.recall.dominance import DominanceDetector
from treemem_services.recall.service import RecallService

T = TypeVar("T")
_FACTS_OF_A_TURN, _EXPERIENCES = 4, 2


def add_searches(router: APIRouter, runtime: Runtime, finder: RecallService, touches: AccessRecorder) -> None:
    leaders = DominanceDetector(runtime.database)

    async def of_each_space(
        access: Access, request: Search, answer: Callable[[SpaceReader], T]
    ) -> dict[str, T]:
        names = dict.fromkeys([request.space, *(request.also or ())])
        each = [allowed(access, request.model_copy(update={"space": name})) for name in names]
        return {
            one.space: await read_space(runtime, access.tenant, one, answer, uses=[SEARCH]) for one in each
        }

    def note_use(access: Access, request: Recall | GetContext, hits: list[Hit]) -> None:
        metrics.RECALLED_NODES.inc(len(hits))
        if hits and request.touch:
            leaders.note(access.tenant, request.query, hits[0])
        for hit in hits if request.touch else ():
            # A turn stands for the facts drawn from it, which would otherwise seem never to be used.
            used = [hit.id, *(hit.derived[:_FACTS_OF_A_TURN] if hit.layer == "observation" else ())]
            touches.add(access.tenant, hit.space, used, request.task if hit.space == request.space else None)

    @router.post("/recall")
    async def recall(request: Recall, access: Caller) -> Hits:
        """The nodes that best match a query, best first."""
        request = allowed(access, request)
        runtime.settings.limits.check_query(request.query)
        call = finder.begin(access.tenant, request)
        versions = await of_each_space(access, request, _version)
        hits = await asyncio.to_thread(finder.recall, call, versions)
        note_use(access, request, hits.items)
        return hits

    @router.post("/context")
    async def context(request: GetContext, access: Caller) -> Context:
        """What an agent should know to answer a query, within a token budget."""
        request = allowed(access, request)
        if request.query:
            runtime.settings.limits.check_query(request.query)
        shared = {name: getattr(request, name) for name in Search.model_fields}
        search = Recall(**shared, limit=lines_in(request.budget), include_quarantined=True)
        call = finder.begin(access.tenant, search, facts_first=True)
        spaces = await of_each_space(access, request, lambda s: (_version(s), standing(s, request)))
        versions = {name: seen for name, (seen, _) in spaces.items()}
        standings = {name: offered for name, (_, offered) in spaces.items()}
        hits = await asyncio.to_thread(finder.recall, call, versions)
        lessons: list[Hit] = []
        if any(offered.has_experience for offered in standings.values()):
            asked = f"{request.query}\n{standings[request.space].goal}".strip()
            only = {"query": asked, "rewrite": False, "type": ["experience"], "limit": _EXPERIENCES}
            call = finder.begin(access.tenant, search.model_copy(update=only))
            lessons = (await asyncio.to_thread(finder.recall, call, versions)).items
        written, used = await asyncio.to_thread(compose, request, standings, hits, lessons)
        note_use(access, request, used)
        return written


def _version(space: SpaceReader) -> Version:
    return version(space.connection, space.id)
