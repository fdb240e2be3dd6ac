"""The inspector's route that returns a whole tree, now or at an earlier event, with one short row a node."""

import asyncio
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple, Self

from fastapi import Request, Response
from pydantic import Field, model_validator

from treemem_core.projections.replay import require_unparked
from treemem_core.prompts.step_view import StepView
from treemem_core.store import outline as outline_store
from treemem_core.store.reads import SpaceReader
from treemem_core.tree.episodes import shown_type
from treemem_core.tree.state import JournalLine, NodeState, Tree
from treemem_core.tree.views import TreeView
from treemem_schemas import ids
from treemem_schemas.api import EventRecord, Moment, Read, Result, Task
from treemem_schemas.errors import NotFound
from treemem_schemas.events import Blanked
from treemem_schemas.position import Position
from treemem_services.api.context import Ctx, v1_router

MAX_NODES = 50_000
MAX_SNAPSHOTS = 1000
MAX_TEXT_CHARS = 160
router = v1_router()


class GetOutline(Read):
    """Asks for a space's tree as it is now, at the moment `as_of`, or after its nth `event`."""

    as_of: Moment | None = None
    event: int | None = Field(default=None, ge=1, lt=2**53, description="As of the space's nth event.")

    @model_validator(mode="after")
    def _names_one_moment(self) -> Self:
        if self.as_of is not None and self.event is not None:
            raise ValueError("give as_of or event, not both")
        return self


class OutlineNode(Result):
    """A node with the start of its text. A branch's text is its name.

    `step_status` is set for a step of a plan. For a parent, it follows from its children's.
    """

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
    expires_at: datetime | None
    changed_by: str | None
    step_number: str | None
    step_status: str | None


_COPIED_FIELDS = OutlineNode.model_fields.keys() - {"text", "weight", "step_status", "type"}


class OutlineSnapshot(Result):
    """A snapshot, with the number of its `event` among the space's events, counting from 1."""

    event: int
    position: Position
    task: str
    name: str | None
    stage: str | None


class Outline(Result):
    """The tree after the space's nth `event`, whose record is `last`.

    `events` and `snapshots` describe the space as it is now, whichever moment was asked for. `counts` gives
    the number of nodes in each status, including those that were left out of a very large tree. `erased_at`
    is the position at which the whole space was last erased.
    """

    event: int
    last: EventRecord | None
    events: int
    snapshots: list[OutlineSnapshot]
    erased_at: Position | None
    tasks: list[Task]
    counts: dict[str, int]
    nodes: list[OutlineNode]


class _Timeline(NamedTuple):
    """What the inspector's slider shows: how many events the space has now, and where its snapshots are."""

    event_count: int
    snapshots: list[OutlineSnapshot]


@router.post("/outline", response_model=Outline)
async def outline(request: GetOutline, ctx: Ctx, http: Request) -> Response:
    """Returns the whole tree with clipped texts, now or as it was. For the inspector; it may change."""
    request = ctx.authorize(request)
    if request.as_of is None and request.event is None:
        return await ctx.read(request, _live_outline)
    timeline, moment = await ctx.read(
        request,
        lambda space, _: (_read_timeline(space), _resolve_moment(space, request)),
        even_if_parked=True,
    )
    tree = await ctx.services.replays.tree(ctx.tenant, request.space, moment, http.is_disconnected)
    tree.policy = ctx.runtime.policies.current(ctx.tenant, request.space)  # `ctx.read` has loaded it
    return await asyncio.to_thread(_past_outline, tree, timeline, request)


def _read_timeline(space: SpaceReader) -> _Timeline:
    rows = outline_store.numbered_snapshots(space, MAX_SNAPSHOTS)
    return _Timeline(outline_store.event_count(space), [OutlineSnapshot(**row) for row in rows])


def _resolve_moment(space: SpaceReader, request: GetOutline) -> Moment:
    """Returns the time or position that a request names, looking up an event's number in the journal."""
    if request.event is None:
        return request.as_of
    if position := outline_store.nth_event(space, request.event):
        return position
    raise NotFound(f"there is no event {request.event}: the space has {outline_store.event_count(space)}")


def _live_outline(space: SpaceReader, view: TreeView) -> Response:
    """Returns the outline of the tree that Postgres holds."""
    # This fills `view.tree`. The extra character shows whether a text goes on.
    tree = outline_store.load_clipped_tree(space, MAX_NODES, MAX_TEXT_CHARS + 1)
    timeline = _read_timeline(space)
    last_event = space.journal_line(tree.space.position) if tree.space.position else None
    return _to_response(view, timeline.event_count, last_event, timeline)


def _past_outline(tree: Tree, timeline: _Timeline, request: GetOutline) -> Response:
    """Returns the outline of a tree that was folded from the log."""
    if not request.stale_ok:
        require_unparked(tree.space)
    lines = [line for line in tree.journal if line.type != Blanked.TYPE]
    return _to_response(StepView(tree, request.agent), len(lines), lines[-1] if lines else None, timeline)


def _to_response(view: TreeView, event: int, last_event: JournalLine | None, timeline: _Timeline) -> Response:
    """Builds an outline, and serialises it on this thread. FastAPI would do that on the event loop."""
    tree = view.tree
    nodes = sorted(tree.nodes.values(), key=_priority, reverse=True)[:MAX_NODES]
    statuses = {step.id: step.status for task in tree.tasks.values() for step in view.steps(task)}
    in_order = sorted(nodes, key=attrgetter("created_position", "id"))
    reply = Outline(
        event=event,
        last=EventRecord.model_validate(last_event, from_attributes=True) if last_event else None,
        events=timeline.event_count,
        snapshots=timeline.snapshots,
        erased_at=tree.space.reset,
        tasks=[view.task(task) for task in sorted(tree.tasks.values(), key=attrgetter("created_at", "name"))],
        counts={
            name.removeprefix("status:"): count
            for name, count in tree.space.counts.items()
            if name.startswith("status:") and count
        },
        nodes=[_to_row(view, node, statuses.get(node.id)) for node in in_order],
    )
    return Response(reply.model_dump_json(), media_type="application/json")


def _priority(node: NodeState) -> tuple[bool, bool, str, str]:
    """Ranks the nodes of a very large tree: branches and steps, those awaiting review, then the latest.

    It must agree with the order of the SQL query `outline_nodes`.
    """
    is_container = node.layer == "branch" or node.is_step
    return is_container, node.status in ("pending", "quarantined"), node.position, node.id


def _to_row(view: TreeView, node: NodeState, step_status: str | None) -> OutlineNode:
    text = (node.content or {}).get("text", "")
    if node.layer == "branch":
        text = ids.unescape_segment(node.path.rpartition("/")[2])
    elif len(text) > MAX_TEXT_CHARS:
        text = f"{text[:MAX_TEXT_CHARS]}…"
    copied = {name: getattr(node, name) for name in _COPIED_FIELDS}
    weight = round(view.weight(node), 6)
    return OutlineNode(**copied, text=text, weight=weight, step_status=step_status, type=shown_type(node))
