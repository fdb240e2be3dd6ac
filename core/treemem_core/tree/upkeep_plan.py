"""Decides what upkeep should do to a space. It reads no content, and its caller tells it the time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice
from operator import attrgetter

from treemem_core.tree.documents import is_passage
from treemem_core.tree.episodes import is_episode_or_page
from treemem_core.tree.state import NodeState, Tree
from treemem_core.tree.views import TreeView
from treemem_schemas import ids
from treemem_schemas.policy import Policy
from treemem_schemas.position import Position

_NODES_PROTECTED_PER_SNAPSHOT = 32
_MAX_SUMMARY_INPUTS = 50


@dataclass
class Plan:
    """Lists what upkeep should do to one space."""

    # What the plan was made for: the whole space, without its content.
    tree: Tree
    # The reason for archiving each node, by its id.
    archive: dict[str, str] = field(default_factory=dict)
    # The path and the input nodes of each new summary.
    summarise: list[tuple[str, list[str]]] = field(default_factory=list)
    purge: list[str] = field(default_factory=list)
    # For each node, the version below which content is dropped.
    old_versions: dict[str, int] = field(default_factory=dict)
    # For each task, the position before which snapshots are dropped.
    old_snapshots: dict[str, Position] = field(default_factory=dict)
    protected: set[str] = field(default_factory=set)


class Protection:
    """Says which nodes of a tree upkeep must never archive, whatever they weigh."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._current_stage_paths: dict[str, set[str]] = {}

    def covers(self, node: NodeState) -> bool:
        """Returns whether a node must stay.

        That is so if it is pinned, a user's constraint, a passage, or in or above an open task's stage.
        """
        if node.pinned or (node.type, node.source) == ("constraint", "user") or _is_lasting_passage(node):
            return node.status == "active"
        if not node.task:
            return False
        root = ids.task_path(node.task)
        task = self._tree.tasks.get(ids.branch_id(root))
        if not task or task.status != "open":
            return False
        if root not in self._current_stage_paths:
            stages = (task.stage, *task.agent_stages.values())
            self._current_stage_paths[root] = {ids.task_path(task.name, stage) for stage in stages}
        # A stage's path has three parts. A task with no stage has its root, of two parts, in its place.
        parts = node.path.split("/", 3)
        prefixes = ("/".join(parts[:2]), "/".join(parts[:3]))
        return node.path == root or not self._current_stage_paths[root].isdisjoint(prefixes)


def _is_lasting_passage(node: NodeState) -> bool:
    """Returns whether a node is a passage of a document, and nobody has given it a time to live."""
    return is_passage(node) and not node.expires_at


def plan_upkeep(
    tree: Tree, sizes: Mapping[str, int], policy: Policy, now: datetime, safe_before: str
) -> Plan:
    """Chooses the nodes to archive, summarise and purge, and the versions and snapshots to drop.

    `sizes` gives the size of each node's content in bytes. The log's archive has every event before the
    position `safe_before`, so only content written before it may be dropped. Nothing is written, so a
    dry run uses this too. The tree takes on `policy`, since its weights depend on it.
    """
    tree.policy = policy
    view, result = TreeView(tree), Plan(tree)
    nodes = [node for node in tree.nodes.values() if node.layer != "branch"]
    live = [node for node in nodes if node.status in ("active", "superseded", "pending")]
    # Documents stay whole, and take none of the room that the policy gives to turns and memories.
    result.protected = {node.id for node in live if _is_lasting_passage(node)}
    live = [node for node in live if node.id not in result.protected]
    weights = {node.id: view.weight(node) for node in live}
    protection, extracted_through = Protection(tree), tree.space.extracted.get("facts", "")
    for node in live:
        awaits_extraction = node.layer == "observation" and (node.stated or "") > extracted_through
        if node.purged or awaits_extraction or protection.covers(node):  # a live purged node awaits a refill
            result.protected.add(node.id)
    _plan_snapshots(tree, live, weights, policy, result)
    removable = [node for node in live if node.id not in result.protected and node.status != "pending"]
    active = [node for node in removable if node.status == "active"]

    for node in active:
        if node.expires_at and node.expires_at <= now:
            result.archive[node.id] = "expired"
        elif weights[node.id] < policy.threshold:
            result.archive[node.id] = "light"
    bulky = [n for n in live if n.layer == "observation" and sizes.get(n.id, 0) >= policy.bulky_bytes]
    for node in sorted(bulky, key=attrgetter("updated_at", "position"))[: -policy.bulky_kept]:
        if node.id not in result.protected:
            result.archive.setdefault(node.id, "bulky")

    compactable = [
        n for n in active if n.id not in result.archive and not (n.key or n.expires_at or n.overview)
    ]
    compactable = [node for node in compactable if not is_episode_or_page(node)]
    result.summarise = [*_deep_chains(compactable, policy), *_long_sessions(tree, live, compactable, policy)]
    result.archive |= {id: "compacted" for _, inputs in result.summarise for id in inputs}

    excess = max(0, len(live) - len(result.archive) + len(result.summarise) - policy.capacity)
    remaining = [node for node in removable if node.id not in result.archive]
    remaining.sort(
        key=lambda node: (not node.overview, node.status == "active", weights[node.id], node.position)
    )
    result.archive |= {node.id: "over_capacity" for node in remaining[:excess]}

    for node in (node for node in nodes if node.position < safe_before and not node.purged):
        removed_at = {"archived": node.archived_at, "discarded": node.updated_at}.get(node.status)
        usage, oldest_kept = tree.usage.get(node.id), node.last_version - policy.versions_kept + 1
        if removed_at and now - removed_at >= timedelta(days=policy.grace_days):
            result.purge.append(node.id)
        elif oldest_kept > (usage.emptied_below if usage else 1):
            result.old_versions[node.id] = oldest_kept
    return result


def _plan_snapshots(
    tree: Tree, live: list[NodeState], weights: Mapping[str, float], policy: Policy, result: Plan
) -> None:
    """Adds each task's old snapshots to the plan, and protects the heaviest memories of those that stay."""
    memories: dict[str, list[NodeState]] = defaultdict(list)
    for node in live:
        if (
            node.task
            and node.layer != "observation"
            and node.status == "active"
            and not is_episode_or_page(node)
        ):
            memories[node.task].append(node)
    snapshots: dict[str, list[Position]] = defaultdict(list)
    for snapshot in tree.snapshots:
        snapshots[snapshot.task].append(snapshot.position)
    for task, positions in snapshots.items():
        kept = sorted(positions)[-policy.snapshots_kept :]
        if len(kept) < len(positions):
            result.old_snapshots[task] = kept[0]
        heaviest = sorted(memories[task], key=lambda node: weights[node.id], reverse=True)
        for position in kept:
            existing = (node.id for node in heaviest if node.created_position < position)
            result.protected.update(islice(existing, _NODES_PROTECTED_PER_SNAPSHOT))


def _deep_chains(compactable: list[NodeState], policy: Policy) -> Iterator[tuple[str, list[str]]]:
    """Yields the summaries to make of memories that lie deeper than the policy allows."""
    by_ancestor: dict[str, list[NodeState]] = defaultdict(list)
    for node in compactable:
        depth = max(policy.depth, 2 if node.task else 1)  # a task's nodes stay in their task
        if node.path.count("/") >= depth and node.layer != "observation":
            by_ancestor["/".join(node.path.split("/")[:depth])].append(node)
    return _summaries(by_ancestor)


def _long_sessions(
    tree: Tree, live: list[NodeState], compactable: list[NodeState], policy: Policy
) -> Iterator[tuple[str, list[str]]]:
    """Yields the summaries to make of the old turns of sessions that are longer than the policy allows."""
    sessions: dict[str | None, list[NodeState]] = defaultdict(list)
    for node in live:
        if node.layer == "observation":
            sessions[node.session].append(node)
    min_age, clock = timedelta(days=policy.compact_after_days), tree.space.clock
    eligible = {node.id for node in compactable if (clock or node.updated_at) - node.updated_at >= min_age}
    for turns in sessions.values():
        by_path: dict[str, list[NodeState]] = defaultdict(list)
        for turn in sorted(turns, key=attrgetter("created_position"))[: -policy.session_turns]:
            if turn.id in eligible:
                by_path[turn.path].append(turn)
        yield from _summaries(by_path)


def _summaries(by_path: Mapping[str, list[NodeState]]) -> Iterator[tuple[str, list[str]]]:
    """Cuts each path's nodes, in order of creation, into the inputs of summaries. A lone node gets none."""
    for path, nodes in by_path.items():
        ordered = [node.id for node in sorted(nodes, key=attrgetter("created_position", "id"))]
        for start in range(0, len(ordered) - 1, _MAX_SUMMARY_INPUTS):
            yield path, ordered[start : start + _MAX_SUMMARY_INPUTS]
