"""The plain reads: each answers one request from one moment of a space."""

from datetime import UTC, datetime

from treemem_core.projections.replay import require_unparked
from treemem_core.store import trees, upkeep
from treemem_core.store.database import Connection
from treemem_core.store.flags import raised
from treemem_core.store.reads import PAGE_ROWS, SpaceReader, space_names
from treemem_core.tree.digest import digest as digest_of
from treemem_core.tree.state import JournalLine, NodeState
from treemem_core.tree.views import TreeView, to_claim_status, to_snapshot
from treemem_schemas import ids
from treemem_schemas.access import Access
from treemem_schemas.api.common import Page, Read
from treemem_schemas.api.journal import EventRecord, Events, GetOutcome
from treemem_schemas.api.lifecycle import Erasure
from treemem_schemas.api.nodes import Get, History, Messages, Node, Nodes
from treemem_schemas.api.spaces import Digest, Digested, Flag
from treemem_schemas.api.tasks import ClaimStatus, GetClaim, Snapshot, Snapshots, Task
from treemem_schemas.errors import NotFound


def get(space: SpaceReader, request: Get) -> Node:
    if request.key is None:
        node = _node(space, request.id or "", "there is no node with that id")
    else:
        branch = ids.branch_path(request.task, request.path)
        node = _node(space, ids.keyed_id(branch, request.key), f"there is no key {request.key!r} in {branch}")
    return TreeView(space.tree, request.agent).node(node)


def history(space: SpaceReader, request: History) -> Page[Node]:
    current = _node(space, request.id, "there is no node with that id")
    view = TreeView(space.tree, request.agent)
    superseded: dict[str, NodeState] = {}
    wanted = set(current.supersedes if current.status != "pending" else ())
    while wanted and len(superseded) < PAGE_ROWS:
        found = space.nodes(wanted)
        superseded |= {node.id: node for node in found}
        wanted = {id for node in found for id in node.supersedes} - {*superseded, current.id}
    earlier = sorted(superseded.values(), key=lambda node: (node.at, node.created_position))
    return Page(items=list(map(view.node, [*earlier, *space.history(request.id), current])))


def nodes(space: SpaceReader, request: Nodes) -> Page[Node]:
    page, cursor = space.node_page(request)
    return Page(items=list(map(TreeView(space.tree, request.agent).node, page)), cursor=cursor)


def messages(space: SpaceReader, request: Messages) -> Page[Node]:
    page = space.turns(request.session, request.last, request.cursor)[::-1]
    more = page and len(page) != request.last
    view = TreeView(space.tree, request.agent)
    return Page(items=list(map(view.node, page)), cursor=page[0].created_position if more else None)


def tasks(space: SpaceReader, request: Read) -> Page[Task]:
    return Page(items=list(map(TreeView(space.tree, request.agent).task, space.tasks())))


def snapshots(space: SpaceReader, request: Snapshots) -> Page[Snapshot]:
    return Page(items=list(map(to_snapshot, space.snapshots(request.task))))


def erasures(space: SpaceReader, request: Read) -> Page[Erasure]:
    return Page(items=upkeep.erasures(space.connection, space.id))


def flags(space: SpaceReader, burst: int) -> Page[Flag]:
    return Page(items=[flag for _, flag in raised(space.connection, burst, space.id)])


def events(space: SpaceReader, request: Events) -> Page[EventRecord]:
    page, cursor = space.journal_page(request)
    return Page(items=list(map(_record, page)), cursor=cursor)


def outcome(space: SpaceReader, request: GetOutcome) -> EventRecord:
    if line := space.journal_line(request.position):
        return _record(line)
    require_unparked(space.tree.space)
    raise NotFound(f"this space has no event at {request.position}")


def claim_status(space: SpaceReader, request: GetClaim) -> ClaimStatus:
    if claim := space.claim(ids.claim_id(request.task, request.key)):
        return to_claim_status(claim, datetime.now(UTC), request.attempt)
    raise NotFound(f"there is no claim {request.key!r} in the task {request.task!r}")


def digest(space: SpaceReader, request: Digest) -> Digested:
    key = (space.tree.space.tenant, request.space)
    return Digested(digest=digest_of(trees.load_whole(space.connection, key, journal=False)))


def spaces(connection: Connection, access: Access, cursor: str | None) -> Page[str]:
    """A page ends at a name that the token may read, since the cursor gives that name away."""
    while True:
        names, cursor = space_names(connection, access.tenant, cursor)
        readable = [name for name in names if access.allows(name, "read")]
        if readable or not cursor:
            return Page(items=readable, cursor=readable[-1] if cursor else None)


def _node(space: SpaceReader, node_id: str, missing: str) -> NodeState:
    if found := space.nodes([node_id]):
        return found[0]
    raise NotFound(f"{missing} in the space {space.tree.space.name!r}")


def _record(line: JournalLine) -> EventRecord:
    return EventRecord.model_validate(line, from_attributes=True)
