"""What upkeep should do to a space. It needs no content, and is told the time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from operator import attrgetter

from treemem_core.tree.branches import task_id
from treemem_core.tree.state import NodeState, TaskState, Tree
from treemem_core.tree.views import TreeView
from treemem_schemas import ids
from treemem_schemas.policy import Policy
from treemem_schemas.position import Position

NAMED_BY_A_SNAPSHOT, _SUMMARY_INPUTS = 32, 50


@dataclass
class Plan:
    """`archive` gives each node's reason, and `summarise` the path and the inputs of each summary."""

    archive: dict[str, str] = field(default_factory=dict)
    summarise: list[tuple[str, list[str]]] = field(default_factory=list)
    purge: list[str] = field(default_factory=list)
    old_versions: dict[str, int] = field(default_factory=dict)
    old_snapshots: dict[str, Position] = field(default_factory=dict)
    protected: set[str] = field(default_factory=set)


def is_protected(node: NodeState, task: TaskState | None) -> bool:
    """Pinned, a user's constraint, or in an open task's current stage or on the path to it."""
    if node.pinned or (node.type, node.source) == ("constraint", "user"):
        return node.status == "active"
    if not task or task.status != "open":
        return False
    stages = [ids.task_path(task.name, stage) for stage in (task.stage, *task.agent_stages.values())]
    return node.path == ids.task_path(task.name) or any(f"{node.path}/".startswith(f"{s}/") for s in stages)


def plan(tree: Tree, sizes: Mapping[str, int], policy: Policy, now: datetime, safe_before: str) -> Plan:
    """`sizes` are those of the nodes' contents. The log's archive holds all before `safe_before`."""
    view, found = TreeView(tree), Plan()
    nodes = [node for node in tree.nodes.values() if node.layer != "branch"]
    held = [node for node in nodes if node.status in ("active", "superseded", "pending")]
    weights = {node.id: view.weight(node) for node in held}
    found.protected = _protected(tree, held, weights, policy, found)
    free = [node for node in held if node.id not in found.protected and node.status != "pending"]
    active = [node for node in free if node.status == "active"]

    for node in active:
        if node.expires_at and node.expires_at <= now:
            found.archive[node.id] = "expired"
        elif weights[node.id] < policy.threshold:
            found.archive[node.id] = "light"
    bulky = [n for n in held if n.layer == "observation" and sizes.get(n.id, 0) >= policy.bulky_bytes]
    for node in sorted(bulky, key=attrgetter("updated_at", "position"))[: -policy.bulky_kept]:
        if node.id not in found.protected:
            found.archive.setdefault(node.id, "bulky")
    left = [node for node in active if node.id not in found.archive and not (node.key or node.expires_at)]
    found.summarise = [*_deep_chains(left, policy), *_long_sessions(tree, held, left, policy)]
    found.archive |= {id: "compacted" for _, inputs in found.summarise for id in inputs}
    excess = len(held) - len(found.archive) + len(found.summarise) - policy.capacity
    lightest = sorted(free, key=lambda node: (node.status == "active", weights[node.id], node.position))
    found.archive |= {
        n.id: "over_capacity" for n in [n for n in lightest if n.id not in found.archive][: max(excess, 0)]
    }

    for node in (node for node in nodes if node.position < safe_before and not node.purged):
        since = {"archived": node.archived_at, "discarded": node.updated_at}.get(node.status)
        usage, below = tree.usage.get(node.id), node.last_version - policy.versions_kept + 1
        if since and now - since >= timedelta(days=policy.grace_days):
            found.purge.append(node.id)
        elif below > (usage.emptied_below if usage else 1):
            found.old_versions[node.id] = below
    return found


def _protected(
    tree: Tree, held: list[NodeState], weights: Mapping[str, float], policy: Policy, found: Plan
) -> set[str]:
    """Also what is yet to be refilled or extracted from, and each kept snapshot's heaviest memories."""
    read_to = tree.space.extracted.get("facts", "")
    protected: set[str] = set()
    of_task: dict[str, list[NodeState]] = defaultdict(list)
    for node in held:
        task = tree.tasks.get(task_id(node.task)) if node.task else None
        if (
            node.purged
            or is_protected(node, task)
            or (node.layer == "observation" and (node.stated or "") > read_to)
        ):
            protected.add(node.id)
        if node.task and node.layer != "observation" and node.status == "active":
            of_task[node.task].append(node)
    marks: dict[str, list[Position]] = defaultdict(list)
    for snapshot in tree.snapshots:
        marks[snapshot.task].append(snapshot.position)
    for name, positions in marks.items():
        kept = sorted(positions)[-policy.snapshots_kept :]
        found.old_snapshots |= {name: kept[0]} if len(kept) < len(positions) else {}
        heaviest = sorted(of_task[name], key=lambda node: weights[node.id], reverse=True)
        for position in kept:
            protected.update([n.id for n in heaviest if n.created_position < position][:NAMED_BY_A_SNAPSHOT])
    return protected


def _deep_chains(nodes: list[NodeState], policy: Policy) -> Iterator[tuple[str, list[str]]]:
    groups: dict[str, list[NodeState]] = defaultdict(list)
    for node in nodes:
        depth = max(policy.depth, 2 if node.task else 1)  # a task's nodes stay in their task
        if node.path.count("/") >= depth and node.layer != "observation":
            groups[ids.lineage(node.path)[depth - 1]].append(node)
    for path, group in groups.items():
        yield from ((path, run) for run in _runs(group))


def _long_sessions(
    tree: Tree, held: list[NodeState], free: list[NodeState], policy: Policy
) -> Iterator[tuple[str, list[str]]]:
    sessions: dict[str | None, list[NodeState]] = defaultdict(list)
    for node in held:
        if node.layer == "observation":
            sessions[node.session].append(node)
    ripe = timedelta(days=policy.compact_after_days)
    eligible = {node.id for node in free if (tree.space.clock or node.updated_at) - node.updated_at >= ripe}
    for turns in sessions.values():
        by_path: dict[str, list[NodeState]] = defaultdict(list)
        for turn in sorted(turns, key=attrgetter("created_position"))[: -policy.session_turns]:
            if turn.id in eligible:
                by_path[turn.path].append(turn)
        yield from ((path, run) for path, group in by_path.items() for run in _runs(group))


def _runs(nodes: list[NodeState]) -> list[list[str]]:
    """In order, and none of a single node, which would be its own summary."""
    ordered = [node.id for node in sorted(nodes, key=attrgetter("created_position", "id"))]
    runs = [ordered[start : start + _SUMMARY_INPUTS] for start in range(0, len(ordered), _SUMMARY_INPUTS)]
    return [run for run in runs if len(run) > 1]
