"""Gets an agent back to where it was: from the live tree, or from the log as it stood at a moment."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime
from operator import attrgetter

from treemem_core import metrics
from treemem_core.projections.replay import Moment, SpaceLog, require_unparked
from treemem_core.prompts.resume import recover
from treemem_core.runtime import Runtime
from treemem_core.store.reads import SpaceReader
from treemem_core.tree.branches import task_id
from treemem_core.tree.digest import digest
from treemem_core.tree.state import NodeState, Tree
from treemem_core.tree.views import TreeView
from treemem_schemas.api.nodes import Node, Nodes
from treemem_schemas.api.tasks import Recovery, Resume, Task
from treemem_schemas.errors import InvalidInput, NotFound
from treemem_schemas.position import Position
from treemem_services.freshness import read_space

log = logging.getLogger(__name__)


async def resume(runtime: Runtime, tenant: str, request: Resume) -> Recovery:
    """Waits for the partition's end, since the process that wrote, and knew its position, is gone."""
    try:
        with metrics.RECOVERY_SECONDS.time():
            recovery = await read_space(
                runtime, tenant, request, lambda s: _walk(s, request), to_the_end=True
            )
    except NotFound:
        raise  # an agent that starts a new task asks too, and that is no failure
    except Exception:
        metrics.RECOVERIES.labels("error").inc()
        raise
    failed = [check for check, passed in recovery.checks.items() if not passed]
    metrics.RECOVERIES.labels("failed_check" if failed else "ok").inc()
    if failed:
        log.warning(
            "a resume failed a check", extra={"tenant": tenant, "space": request.space, "checks": failed}
        )
    return recovery


def _walk(space: SpaceReader, request: Resume) -> Recovery:
    tree = space.task_tree(request.task)
    if not (task := tree.tasks.get(task_id(request.task))) or not tree.space.position:
        raise NotFound(f"there is no task {request.task!r} in the space {request.space!r}")
    view = TreeView(tree, request.agent)
    return recover(view, task, request.budget, datetime.now(UTC), tree.space.position, space.contents)


def tree_as_of(runtime: Runtime, tenant: str, space: str, moment: Moment, stale_ok: bool) -> Tree:
    tree = read_log(runtime, tenant, space).tree(moment)
    tree.policy = runtime.policies.lately(tenant, space)
    if not stale_ok:
        require_unparked(tree.space)
    return tree


def matching(tree: Tree, request: Nodes) -> list[Node]:
    """What `nodes` would have returned from this tree."""
    view = TreeView(tree, request.agent)
    return [
        view.node(node)
        for node in sorted(tree.nodes.values(), key=attrgetter("created_position", "id"))
        if request.status in (None, node.status)
        and (node.layer == request.layer if request.layer else node.layer != "branch")
        and (request.type is None or node.type in request.type)
        and request.task in (None, node.task)
        and (request.path is None or f"{node.path}/".startswith(f"{request.path}/"))
    ]


@dataclass(frozen=True)
class Difference:
    """`change` is `added`, `changed`, `approved`, `forgotten`, `restored`, or else the new status."""

    change: str
    before: Node | None
    after: Node


@dataclass(frozen=True)
class Replay:
    """A space at `position`, and what the `events` since `start` changed."""

    space: str
    start: Position | None
    position: Position | None
    events: int
    digest: str
    tasks: list[Task]
    nodes: list[Node]
    changes: list[Difference]


def replay(runtime: Runtime, tenant: str, space: str, start: str | None, end: Moment | None) -> Replay:
    """`start` is a position or a snapshot's name. Needs the log alone."""
    entries = read_log(runtime, tenant, space)
    if not entries.entries:
        raise NotFound(f"the log has no events of the space {space!r} in the tenant {tenant!r}")
    tree = entries.tree(end)
    require_unparked(tree.space)
    since = None if start is None else _position_of(start, tree)
    if since and isinstance(end, Position) and since > end:
        raise InvalidInput(f"the replay would start at {since}, after its end at {end}")
    view = TreeView(tree)
    return Replay(
        space=space,
        start=since,
        position=tree.space.position,
        events=sum(since is None or line.position > since for line in tree.journal),
        digest=digest(tree),
        tasks=[view.task(task) for task in tree.tasks.values()],
        nodes=matching(tree, Nodes(space=space)),
        changes=_differences(entries.tree(since), tree) if since else [],
    )


def read_log(runtime: Runtime, tenant: str, space: str) -> SpaceLog:
    epoch = runtime.reader.require_epoch()
    runtime.topics.check(epoch)
    return SpaceLog(runtime.reader, epoch, tenant, space).read_to()


def _position_of(start: str, tree: Tree) -> Position:
    if named := [snapshot.position for snapshot in tree.snapshots if snapshot.name == start]:
        return named[-1]
    if Position.matches(start):
        return Position.parse(start)
    raise NotFound(f"{start!r} is neither a position nor the name of a snapshot up to the replay's end")


def _differences(before: Tree, after: Tree) -> list[Difference]:
    then, now = TreeView(before), TreeView(after)
    return [
        Difference(_change(old, node), then.node(old) if old else None, now.node(node))
        for node in sorted(after.nodes.values(), key=attrgetter("position"))
        if node.layer != "branch"
        and not (
            (old := before.nodes.get(node.id)) and (old.version, old.status) == (node.version, node.status)
        )
    ]


def _change(old: NodeState | None, new: NodeState) -> str:
    if old is None:
        return "added"
    if old.status == new.status:
        return "changed"
    if new.status == "active":
        return "approved" if old.status in ("pending", "quarantined") else "restored"
    return "forgotten" if new.status == "discarded" else new.status
