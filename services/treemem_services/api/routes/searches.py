"""The routes that search one space or several: `recall` and `context`. Also `profile`."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar, get_args

from treemem_core import metrics
from treemem_core.extraction.lessons.situation import LATEST_TURNS, Situation, situation_of
from treemem_core.prompts.context import compose_context, max_essentials, max_lines
from treemem_core.prompts.context_lines import SpaceBackground
from treemem_core.prompts.profile import compose_profile
from treemem_core.prompts.resume import recover
from treemem_core.search.questions import asks_about_the_user
from treemem_core.search.readable import readable_contents, readable_texts
from treemem_core.store import citations, search
from treemem_core.store.reads import SpaceReader
from treemem_core.store.tables import NODES, space_id
from treemem_core.tree.branches import task_id
from treemem_core.tree.views import TreeView
from treemem_schemas.api import Context, GetContext, GetLessons, GetProfile, Hit, Hits, Recall, Search
from treemem_schemas.fields import NodeType
from treemem_services.api.context import Ctx, RequestContext, v1_router
from treemem_services.profiles import read_changers, read_user_memories
from treemem_services.recall.lessons import find_lessons

T = TypeVar("T")
_MAX_ACCESSED_FACTS_PER_TURN = 4
_MAX_LESSONS = 3
# A lesson is shown only if it fits, and not merely because it is among recall's best hits.
_ALL_BUT_LESSONS = [name for name in get_args(NodeType) if name != "experience"]
# How many of a task's first turns from the user are searched for its goal.
_OPENING_TURNS = 5
router = v1_router()


@router.post("/recall")
async def recall(request: Recall, ctx: Ctx) -> Hits:
    """Returns the nodes that best match a query, best first."""
    request, service = ctx.authorize(request), ctx.services.recall
    ctx.runtime.settings.limits.check_query(request.query)
    state = service.begin(ctx.tenant, request)
    versions = await read_each_space(ctx, request, lambda space, _: space.search_version())
    hits = await asyncio.to_thread(service.recall, state, versions)
    record_use(ctx, request, hits.items)
    return hits


@router.post("/context")
async def context(request: GetContext, ctx: Ctx) -> Context:
    """Returns what an agent should know to answer a query, within a token budget."""
    request, service = ctx.authorize(request), ctx.services.recall
    if request.query:
        ctx.runtime.settings.limits.check_query(request.query)
    search_fields = {name: getattr(request, name) for name in Search.model_fields}
    recall_request = Recall(
        **search_fields, limit=max_lines(request.budget), type=_ALL_BUT_LESSONS, include_quarantined=True
    )
    state = service.begin(ctx.tenant, recall_request, prefer_facts=True)
    state.own_task = request.task

    def read(space: SpaceReader, view: TreeView) -> tuple[search.Version, SpaceBackground, Situation | None]:
        version, situation = space.search_version(), None
        if space.tree.space.name == request.space and (request.also or space.has_experience()):
            situation = _read_situation(space, request)
        return version, _read_background(ctx, space, view, request), situation

    spaces = await read_each_space(ctx, request, read)
    versions = {name: version for name, (version, _, _) in spaces.items()}
    backgrounds = {name: background for name, (_, background, _) in spaces.items()}
    hits = await asyncio.to_thread(service.recall, state, versions)
    lessons: list[Hit] = []
    if situation := spaces[request.space][2]:
        found = await asyncio.to_thread(
            find_lessons, service, ctx.tenant, request, situation, versions, _MAX_LESSONS
        )
        lessons = found.items

    def compose() -> tuple[Context, list[Hit]]:
        for name, background in backgrounds.items():
            nodes = [*background.nodes(), *(hit for hit in [*hits.items, *lessons] if hit.space == name)]
            with ctx.database_of(name).read() as connection:
                background.citations = citations.shorten(
                    connection, space_id(ctx.tenant, name), {node.id for node in nodes}
                )
        return compose_context(request, backgrounds, hits, lessons, datetime.now(UTC))

    reply, shown_hits = await asyncio.to_thread(compose)
    record_use(ctx, request, shown_hits)
    return reply


@router.post("/profile")
async def profile(request: GetProfile, ctx: Ctx) -> Context:
    """Returns what is true of the user now, by category, within a token budget."""

    def read(space: SpaceReader, view: TreeView) -> Context:
        memories = read_user_memories(space, view, ctx.runtime.settings.embedder)
        return compose_profile(memories, read_changers(space, view, memories), request.budget)

    return await ctx.read(request, read)


async def read_each_space(
    ctx: RequestContext, request: Search | GetLessons, answer: Callable[[SpaceReader, TreeView], T]
) -> dict[str, T]:
    """Runs `answer` in the request's space and each one in `also`, once the token may read them all."""
    names = dict.fromkeys([request.space, *(request.also or ())])
    requests = [ctx.authorize(request.model_copy(update={"space": name})) for name in names]
    return {each.space: await ctx.read(each, answer, uses=[search.SEARCH]) for each in requests}


def _read_background(
    ctx: RequestContext, space: SpaceReader, view: TreeView, request: GetContext
) -> SpaceBackground:
    """Reads a space's essential nodes. In the request's own space, also reads the task and the session."""
    is_own_space, limit = space.tree.space.name == request.space, max_lines(request.budget)
    essentials = space.essentials(request.task, max_essentials(request.budget))
    turns = space.turns(request.session, limit) if is_own_space and request.session else []
    background = SpaceBackground(
        essentials=[view.node(node) for node in essentials],
        readable_texts=readable_texts(space.connection, space.id, [*essentials, *turns]),
        recent_turns=[view.node(node) for node in turns],
        extracted_ids={node.id for node in essentials if node.is_extracted},
        timezone=view.tree.policy.timezone if view.tree.policy else None,
    )
    if is_own_space and asks_about_the_user(request.query):
        background.user_memories = read_user_memories(space, view, ctx.runtime.settings.embedder)
    background.changers = read_changers(space, view, [*background.essentials, *background.user_memories])
    if is_own_space and request.task:
        task = space.task_tree(request.task, view.agent).tasks.get(task_id(request.task))
        if task and (position := space.tree.space.position):
            fetch = partial(readable_contents, space.connection, space.id)
            now = datetime.now(UTC)
            background.task = recover(view, task, request.budget, now, position, fetch, is_for_context=True)
    return background


def _read_situation(space: SpaceReader, request: GetContext) -> Situation:
    """Reads the goal and the latest error of the request's task, straight from its turns."""
    if not request.task:
        return Situation(query=request.query)
    openings = space.select(NODES, "task_openings", task=request.task, rows=_OPENING_TURNS)
    turns = space.select(NODES, "latest_task_turns", task=request.task, rows=LATEST_TURNS)[::-1]
    texts = readable_texts(space.connection, space.id, turns)
    turns = [
        replace(turn, content=turn.content and turn.content | {"text": texts[turn.id]}) for turn in turns
    ]
    return situation_of(request.query, request.task, openings, turns)


def record_use(ctx: RequestContext, request: Recall | GetContext | GetLessons, hits: list[Hit]) -> None:
    """Counts the hits in the metrics. Unless `touch` is off, also records them as accessed."""
    metrics.RECALLED_NODES.inc(len(hits))
    if not hits or not request.touch:
        return
    ctx.services.dominance.note(ctx.tenant, request.query, hits[0])
    for hit in hits:
        # A turn stands for the facts extracted from it, which would otherwise seem never to be used.
        facts = hit.derived[:_MAX_ACCESSED_FACTS_PER_TURN] if hit.layer == "observation" else []
        task = request.task if hit.space == request.space else None
        ctx.services.accesses.add(ctx.tenant, hit.space, [hit.id, *facts], task)
