"""Rebuilds a space's past from the log alone, for `as_of` reads and for `treemem replay`."""

from dataclasses import dataclass
from operator import attrgetter

from treemem_core.projections.replay import Moment, SpaceLog, require_unparked
from treemem_core.prompts.step_view import StepView
from treemem_core.runtime import Runtime
from treemem_core.tree.digest import digest
from treemem_core.tree.episodes import shown_type
from treemem_core.tree.state import NodeState, Tree
from treemem_core.tree.views import TreeView
from treemem_schemas.api import Node, Nodes, Task
from treemem_schemas.errors import InvalidInput, NotFound
from treemem_schemas.position import Position


@dataclass(frozen=True)
class Difference:
    """Describes how one node differs between two moments.

    `change` is `added`, `changed`, `approved`, `forgotten`, `restored`, or else the node's new status.
    """

    change: str
    before: Node | None
    after: Node


@dataclass(frozen=True)
class Replay:
    """Describes a space at `position`. `events` counts the events since `start`, which made the `changes`."""

    space: str
    start: Position | None
    position: Position | None
    events: int
    digest: str
    tasks: list[Task]
    nodes: list[Node]
    changes: list[Difference]


def read_log(runtime: Runtime, tenant: str, space: str) -> SpaceLog:
    """Reads all of a space's events, after checking that the topic has not been replaced."""
    epoch = runtime.reader.require_epoch()
    runtime.topics.check(epoch)
    return SpaceLog(runtime.reader, epoch, tenant, space).read_to()


def matching_nodes(view: TreeView, request: Nodes) -> list[Node]:
    """Returns the nodes of a tree in memory that match a request, as the SQL query `node_page` would."""
    return [
        view.node(node)
        for node in sorted(view.tree.nodes.values(), key=attrgetter("created_position", "id"))
        if request.status in (None, node.status)
        and (node.layer == request.layer if request.layer else node.layer != "branch")
        and (request.type is None or shown_type(node) in request.type)
        and request.task in (None, node.task)
        and request.of_agent in (None, node.agent)
        and (request.path is None or f"{node.path}/".startswith(f"{request.path}/"))
    ]


def replay(runtime: Runtime, tenant: str, space: str, start: str | None, end: Moment | None) -> Replay:
    """Folds a space up to `end`, and lists what changed since `start`. It needs no database.

    Args:
        start: A position or a snapshot's name. With None, no changes are listed.
        end: A position or a time. With None, the whole log is folded.
    """
    space_log = read_log(runtime, tenant, space)
    if not space_log.entries:
        raise NotFound(f"the log has no events of the space {space!r} in the tenant {tenant!r}")
    tree = space_log.tree(end)
    tree.policy = runtime.policies.current(tenant, space)
    require_unparked(tree.space)
    since = None if start is None else _resolve_start(start, tree)
    if since and isinstance(end, Position) and since > end:
        raise InvalidInput(f"the replay would start at {since}, after its end at {end}")
    view, changes = StepView(tree), []
    if since:
        earlier_tree = space_log.tree(since)
        earlier_tree.policy = tree.policy
        changes = _differences(StepView(earlier_tree), view)
    return Replay(
        space=space,
        start=since,
        position=tree.space.position,
        events=sum(since is None or line.position > since for line in tree.journal),
        digest=digest(tree),
        tasks=[view.task(task) for task in tree.tasks.values()],
        nodes=matching_nodes(view, Nodes(space=space)),
        changes=changes,
    )


def _resolve_start(start: str, tree: Tree) -> Position:
    """Returns the position of the latest snapshot with this name, or else the position that it spells."""
    if positions := [snapshot.position for snapshot in tree.snapshots if snapshot.name == start]:
        return positions[-1]
    if Position.matches(start):
        return Position.parse(start)
    raise NotFound(f"{start!r} is neither a position nor the name of a snapshot up to the replay's end")


def _differences(before: TreeView, after: TreeView) -> list[Difference]:
    """Lists the nodes that are new, or have another version or status, in order of their last change."""
    differences = []
    for new in sorted(after.tree.nodes.values(), key=attrgetter("position")):
        old = before.tree.nodes.get(new.id)
        if new.layer == "branch" or (old and (old.version, old.status) == (new.version, new.status)):
            continue
        old_node = before.node(old) if old else None
        differences.append(Difference(_name_change(old, new), old_node, after.node(new)))
    return differences


def _name_change(old: NodeState | None, new: NodeState) -> str:
    if old is None:
        return "added"
    if old.status == new.status:
        return "changed"
    if new.status == "active":
        return "approved" if old.status in ("pending", "quarantined") else "restored"
    return "forgotten" if new.status == "discarded" else new.status
