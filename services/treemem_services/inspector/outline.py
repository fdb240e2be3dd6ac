"""A whole tree in one answer, now or at an earlier event, with just what a row on a screen needs."""

import asyncio
from operator import attrgetter
from typing import Self

from fastapi import APIRouter, Request, Response
from pydantic import Field, model_validator

from treemem_core.projections.replay import require_unparked
from treemem_core.runtime import Runtime
from treemem_core.store import outline as stored
from treemem_core.store.reads import SpaceReader
from treemem_core.tree.state import JournalLine, NodeState, Tree
from treemem_core.tree.views import TreeView
from treemem_schemas import ids
from treemem_schemas.api.common import Moment, Read, Result
from treemem_schemas.api.journal import EventRecord
from treemem_schemas.api.tasks import Task
from treemem_schemas.errors import NotFound
from treemem_schemas.events import Blanked
from treemem_schemas.position import Position
from treemem_services.api.auth import Caller
from treemem_services.api.routes.reads import allowed
from treemem_services.freshness import read_space
from treemem_services.inspector.replays import Replays

MOST_NODES, MOST_SNAPSHOTS, TEXT_CHARS = 50_000, 1000, 160


class GetOutline(Read):
    as_of: Moment | None = None
    event: int | None = Field(default=None, ge=1, lt=2**53, description="As of the space's nth event.")

    @model_validator(mode="after")
    def _names_one_moment(self) -> Self:
        if self.as_of is not None and self.event is not None:
            raise ValueError("give as_of or event, not both")
        return self


class OutlineNode(Result):
    """A node with the start of its text. A branch's text is its name."""

    id: str
    parent_id: str | None
    type: str
    key: str | None
    role: str | None
    text: str
    status: str
    weight: float
    version: int
    position: Position
    pinned: bool


class OutlineSnapshot(Result):
    event: int
    position: Position
    task: str
    name: str | None
    stage: str | None


class Outline(Result):
    """The tree after the space's nth `event`, which is `last`. `events` and `snapshots` are today's.

    `counts` are by status, and take in the nodes that were left out of a very large tree.
    """

    event: int
    last: EventRecord | None
    events: int
    snapshots: list[OutlineSnapshot]
    tasks: list[Task]
    counts: dict[str, int]
    nodes: list[OutlineNode]


Timeline = tuple[int, list[OutlineSnapshot]]


def add_outline(router: APIRouter, runtime: Runtime) -> None:
    replays = Replays(runtime)

    @router.post("/outline", response_model=Outline)
    async def outline(request: GetOutline, access: Caller, http: Request) -> Response:
        """The whole tree with clipped texts, now or as it was. The inspector's own: it may change."""
        request, tenant = allowed(access, request), access.tenant
        if request.as_of is None and request.event is None:
            return await read_space(runtime, tenant, request, lambda space: _live(space, request))
        timeline, moment = await read_space(
            runtime, tenant, request, lambda s: (_timeline(s), _moment(s, request)), even_if_parked=True
        )
        tree = await replays.tree(tenant, request.space, moment, http.is_disconnected)
        return await asyncio.to_thread(_replayed, runtime, tree, timeline, request)


def _timeline(space: SpaceReader) -> Timeline:
    snapshots = stored.numbered_snapshots(space, MOST_SNAPSHOTS)
    return stored.event_count(space), [OutlineSnapshot(**snapshot) for snapshot in snapshots]


def _moment(space: SpaceReader, request: GetOutline) -> Moment:
    if request.event is None:
        return request.as_of
    if position := stored.nth_event(space, request.event):
        return position
    raise NotFound(f"there is no event {request.event}: the space has {stored.event_count(space)}")


def _live(space: SpaceReader, request: GetOutline) -> Response:
    tree, timeline = stored.clipped_tree(space, MOST_NODES, TEXT_CHARS + 1), _timeline(space)
    last = space.journal_line(tree.space.position) if tree.space.position else None
    return _answer(TreeView(tree, request.agent), timeline[0], last, timeline)


def _replayed(runtime: Runtime, tree: Tree, timeline: Timeline, request: GetOutline) -> Response:
    if not request.stale_ok:
        require_unparked(tree.space)
    tree.policy = runtime.policies.lately(tree.space.tenant, request.space)
    lines = [line for line in tree.journal if line.type != Blanked.TYPE]
    return _answer(TreeView(tree, request.agent), len(lines), lines[-1] if lines else None, timeline)


def _answer(view: TreeView, event: int, last: JournalLine | None, timeline: Timeline) -> Response:
    """Serialised here, on a thread, since FastAPI would do it on the loop that serves everyone."""
    tree, (events, snapshots) = view.tree, timeline
    kept = sorted(tree.nodes.values(), key=_claim_to_room, reverse=True)[:MOST_NODES]
    counts = {
        name.partition(":")[2]: n for name, n in tree.space.counts.items() if name.startswith("status:")
    }
    outline = Outline(
        event=event,
        last=EventRecord.model_validate(last, from_attributes=True) if last else None,
        events=events,
        snapshots=snapshots,
        tasks=[view.task(task) for task in sorted(tree.tasks.values(), key=attrgetter("created_at", "name"))],
        counts={status: count for status, count in counts.items() if count},
        nodes=[_row(view, node) for node in sorted(kept, key=attrgetter("created_position", "id"))],
    )
    return Response(outline.model_dump_json(), media_type="application/json")


def _claim_to_room(node: NodeState) -> tuple[bool, bool, str, str]:
    """The order of the query `outline_nodes`."""
    return node.layer == "branch", node.status in ("pending", "quarantined"), node.position, node.id


def _row(view: TreeView, node: NodeState) -> OutlineNode:
    if node.layer == "branch":
        text = ids.unescape_segment(node.path.rpartition("/")[2])
    elif len(text := (node.content or {}).get("text", "")) > TEXT_CHARS:
        text = f"{text[:TEXT_CHARS]}…"
    return OutlineNode(
        id=node.id,
        parent_id=node.parent_id,
        type=node.type,
        key=node.key,
        role=node.role,
        text=text,
        status=node.status,
        weight=round(view.weight(node), 6),
        version=node.version,
        position=node.position,
        pinned=node.pinned,
    )
