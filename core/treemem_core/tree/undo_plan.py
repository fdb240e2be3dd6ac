"""Works out which nodes a rewind, a fork or a revert has to change, and how."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from treemem_core.tree.categories import without_category
from treemem_core.tree.episodes import is_episode_or_page
from treemem_core.tree.fold import fold
from treemem_core.tree.plans import hangs_from_a_step
from treemem_core.tree.state import NodeState, Tree
from treemem_core.tree.task_revert import TaskChange, lessons_to_undo, plan_task_changes
from treemem_schemas import ids
from treemem_schemas.events import PUT_NODE_FIELDS, Entry, ExtractedV2, Put, PutV2, WorkerResult
from treemem_schemas.position import Position


class NodeChange(NamedTuple):
    """Pairs a node as it is now with what it, or a copy of it, is to be."""

    current: NodeState
    target: NodeState

    @property
    def carries_content(self) -> bool:
        """Returns whether the event must carry the content, because it differs from the node's own."""
        target, current = without_category(self.target.content), without_category(self.current.content)
        return bool(target) and target != current

    @property
    def category(self) -> str | None:
        """Returns the category that the event must carry with the content."""
        return (self.target.content or {}).get("category") if self.carries_content else None

    @property
    def needs_v2(self) -> bool:
        """Returns whether the first version of the event cannot say all of this change."""
        added = PutV2.model_fields.keys() - Put.model_fields.keys()
        return bool(self.category) or any(getattr(self.current, n) != getattr(self.target, n) for n in added)

    @property
    def needs_v3(self) -> bool:
        """Returns whether the node is a step or hangs from one, which only the third version can say."""
        return self.current.is_step or self.target.is_step or hangs_from_a_step(self.target)

    @property
    def is_needed(self) -> bool:
        """Returns whether the node differs from its target. An erased node never changes."""
        differs = any(getattr(self.current, name) != getattr(self.target, name) for name in PUT_NODE_FIELDS)
        return self.current.status != "erased" and (differs or self.carries_content)

    def to_put(self, kind: type[Put]) -> Put:
        """Returns the change as one version of the `Undone` event lists it."""
        fields = {name: getattr(self.target, name) for name in PUT_NODE_FIELDS if name in kind.model_fields}
        return kind(id=self.target.id, like=self.current.id, carries=self.carries_content, **fields)


def plan_rewind(now: Tree, then: Tree, task: str) -> Iterator[NodeChange]:
    """Yields the changes that take a task's nodes back to an earlier tree. Newer nodes are discarded."""
    for node in _nodes_of_task(now, task):
        old = then.nodes.get(node.id)
        if old and old.status != "erased":
            target = _with_outside_hiders(_without_erased_sources(old, now), now)
        else:
            target = _discarded(node, now)
        if (change := NodeChange(node, target)).is_needed:
            yield change


def plan_fork(now: Tree, then: Tree, task: str, new_task: str) -> Iterator[NodeChange]:
    """Yields a copy, in a new task, of each node that a task had in an earlier tree.

    The copies belong to no session, or the session would show each of its turns twice.
    """
    old_root, new_root = ids.task_path(task), ids.task_path(new_task)
    nodes = [
        _with_outside_hiders(_without_erased_sources(node, now), now)
        for node in _nodes_of_task(then, task)
        if now.nodes[node.id].status != "erased"
    ]
    nodes = [node for node in nodes if _is_copied_by_a_fork(node)]
    copy_ids = {node.id: _copy_id(node, task, new_task) for node in nodes}
    for node in nodes:
        path = new_root + node.path.removeprefix(old_root)
        copy = replace(
            node,
            id=copy_ids[node.id],
            path=path,
            parent_id=copy_ids.get(node.parent_id or "") or ids.branch_id(path),
            step_result=copy_ids.get(node.step_result or ""),
            session=None,
            sources=[copy_ids.get(id, id) for id in node.sources],
            supersedes=[copy_ids[id] for id in node.supersedes if id in copy_ids],
            superseded_by=copy_ids.get(node.superseded_by or ""),
            changers=[
                copy_ids.get(id, id) for id in node.changers if id in copy_ids or now.nodes[id].task != task
            ],
        )
        yield NodeChange(now.nodes[node.id], copy)


def _is_copied_by_a_fork(node: NodeState) -> bool:
    is_archived_step = node.status == "archived" and node.step_number and not node.purged
    return node.status in ("active", "superseded", "pending") or bool(is_archived_step)


def _copy_id(node: NodeState, task: str, new_task: str) -> str:
    """Returns the id of a node's copy. A keyed node gets the id that its key has in the new task."""
    old_root, new_root = ids.task_path(task), ids.task_path(new_task)
    for branch in (old_root, node.path):  # the key was given with the task alone, or with a path in it
        if node.key and ids.keyed_id(branch, node.key) == node.id:
            return ids.keyed_id(new_root + branch.removeprefix(old_root), node.key)
    return ids.derive("fork", new_task, node.id)


@dataclass
class RevertPlan:
    """Lists a revert's changes, and counts the `events` that it undoes.

    `left` are the nodes that it leaves alone, because someone else wrote them after the chosen events did.
    """

    changes: list[NodeChange] = field(default_factory=list)
    left: list[NodeState] = field(default_factory=list)
    tasks: list[TaskChange] = field(default_factory=list)
    events: int = 0


class _WatchedNodes(dict[str, NodeState]):
    """Stands in for a tree's nodes, and records in `before` what each was before the fold replaced it."""

    def __init__(self) -> None:
        super().__init__()
        self.before: dict[str, NodeState | None] = {}

    def __setitem__(self, id: str, node: NodeState) -> None:
        self.before.setdefault(id, self.get(id))
        super().__setitem__(id, node)


def plan_revert(
    tree: Tree, entries: list[Entry], skipped: set[Position], is_chosen: Callable[[Entry], bool]
) -> RevertPlan:
    """Folds the entries into an empty `tree`, and returns the changes that undo the chosen ones.

    Each node goes back to what it was before the last unbroken run of chosen writes to it.
    """
    tree.nodes = nodes = _WatchedNodes()
    # For each node to revert: what it was before that run of writes, and the position of the first of them.
    baselines: dict[str, tuple[NodeState | None, Position]] = {}
    result, written_by_others, undone_positions = RevertPlan(), set[str](), set[Position]()

    def watched_entries() -> Iterator[Entry]:
        for entry in entries:
            nodes.before = {}
            yield entry  # the fold applies it before it asks for the next
            changed = {id: old for id, old in nodes.before.items() if nodes[id].layer != "branch"}
            if isinstance(entry.event.data, ExtractedV2):
                asked_for = {one.id for one in entry.event.data.forgotten if one.by in baselines}
                for id in _affected_by_forgetting(asked_for, changed, nodes):
                    baselines.setdefault(id, (changed[id], entry.position))
            if isinstance(entry.event.data, WorkerResult) or not changed:
                continue
            if chosen := is_chosen(entry):
                undone_positions.add(entry.position)
            for id, old in changed.items():
                if chosen:
                    baselines.setdefault(id, (old, entry.position))
                    written_by_others.discard(id)
                elif id in baselines and not (old and old.version == nodes[id].version):
                    del baselines[id]
                    written_by_others.add(id)

    fold(tree, watched_entries(), skipped)
    targets: dict[str, NodeState] = {}
    for id, (old, since) in baselines.items():
        usage = tree.usage.get(id)
        if old and old.status != "erased" and not (usage and usage.erased and usage.erased > since):
            targets[id] = _without_erased_sources(old, tree)
        else:
            targets[id] = _discarded(nodes[id], tree)
    undone_since = {id: since for id, (_, since) in baselines.items()}
    _reinstate_displaced(tree, targets, undone_since, _discard_extracted(tree, targets, undone_since))
    result.tasks = list(plan_task_changes(tree, entries, is_chosen))
    for task_change in result.tasks:
        undone_positions.update(task_change.undone)
        for lesson, earlier in lessons_to_undo(tree, task_change):
            if earlier:
                targets[lesson.id] = replace(_without_erased_sources(earlier, tree), status="active")
            else:
                targets[lesson.id] = _discarded(lesson, tree)
    result.events = len(undone_positions)
    changes = (NodeChange(nodes[id], target) for id, target in targets.items())
    result.changes = [change for change in changes if change.is_needed]
    result.left = [nodes[id] for id in sorted(written_by_others) if nodes[id].status != "erased"]
    return result


def _affected_by_forgetting(
    forgotten: set[str], before: dict[str, NodeState | None], after: dict[str, NodeState]
) -> list[str]:
    """Returns which of the nodes that an event changed it hid, or made current, by forgetting some nodes."""
    hidden = {id for id in before if not forgotten.isdisjoint(after[id].hidden_by)}
    hidden |= {id for id in before if not hidden.isdisjoint(after[id].hidden_by)}
    return [id for id, old in before.items() if old and (id in hidden or old.superseded_by in hidden)]


def _discard_extracted(
    tree: Tree, targets: dict[str, NodeState], undone_since: dict[str, Position]
) -> set[str]:
    """Adds targets that discard what workers made from undone writes. A fact with other sources keeps those.

    Returns the ids of all the undone nodes, with those that are discarded here.
    """
    undone = set(undone_since)
    for node in tree.nodes.values():
        made_by_a_worker = not (node.stated or node.is_step) and node.layer in ("memory", "plan")
        if not made_by_a_worker or node.id in undone_since or node.id == ids.progress_id(node.task or ""):
            continue
        lost = {id for id in node.sources if id in undone_since and undone_since[id] < node.position}
        kept = [id for id in node.sources if id not in lost]
        if lost and kept and node.is_extracted:
            confirmations = max(0, node.confirmations - (len(node.sources) - len(kept)))
            targets[node.id] = replace(node, sources=kept, confirmations=confirmations)
        elif any(undone_since[id] < node.created_position for id in lost):
            targets[node.id] = _discarded(node, tree)
            undone.add(node.id)
    return undone


def _reinstate_displaced(
    tree: Tree, targets: dict[str, NodeState], undone_since: dict[str, Position], undone: set[str]
) -> None:
    """Adds targets that bring back the nodes which undone nodes had superseded or absorbed."""
    for node_id, current in tree.nodes.items():
        node = targets.get(node_id, current)
        if node.status == "discarded":
            continue
        # Follow the chain of successors to the first one that will still stand.
        successor, visited = node.superseded_by, {node.id}
        while successor in undone and successor not in visited and targets[successor].status != "active":
            visited.add(successor)
            successor = tree.nodes[successor].superseded_by
        # A successor that goes back to a version from before it superseded this node no longer does so.
        successor_reverts = (
            successor in undone_since
            and undone_since[successor] < node.position
            and node.id not in undone_since
        )
        if successor != node.superseded_by or successor_reverts:
            target = replace(_without_erased_sources(node, tree), superseded_by=successor, merged=False)
            if successor_reverts or not successor:
                status = "active" if node.status == "superseded" else node.status
                target = replace(target, status=status, superseded_by=None, valid_until=None)
            targets[node.id] = target
        elif node.absorbed_by in undone and node.status == "archived":
            targets[node.id] = replace(_without_erased_sources(node, tree), status="active")


def _nodes_of_task(tree: Tree, task: str) -> list[NodeState]:
    """Returns a task's nodes, except for its progress summary and episodes, which are made from its turns."""
    summary_id = ids.progress_id(task)
    nodes = [n for n in tree.nodes.values() if n.task == task and n.layer != "branch" and n.id != summary_id]
    return [node for node in nodes if node.stated or not is_episode_or_page(node)]


def _discarded(node: NodeState, now: Tree) -> NodeState:
    """Returns a node as discarded for its own sake, so that restoring another does not bring it back."""
    hidden_by = [node.id] if node.is_hidden else []
    node = _without_erased_sources(node, now)
    return replace(node, status="discarded", hidden_by=hidden_by, step_number=None)


def _with_outside_hiders(past: NodeState, now: Tree) -> NodeState:
    """Returns a task's node as it was, except that nodes outside the task hide it as they do now."""
    current = now.nodes[past.id]
    if not (past.is_hidden or current.is_hidden) or (past.status == "discarded" and not past.is_hidden):
        return past
    hidden_by = [id for id in past.hidden_by if now.nodes[id].task == past.task]
    hidden_by += [id for id in current.hidden_by if now.nodes[id].task != past.task]
    status = past.hidden_status or past.status
    if hidden_by:
        return replace(past, status="discarded", hidden_by=hidden_by, hidden_status=status)
    return replace(past, status=status, hidden_by=[], hidden_status=None)


def _without_erased_sources(node: NodeState, now: Tree) -> NodeState:
    """Returns a node without the sources that have been erased, to which the fold would refuse to link it."""
    return replace(node, sources=[id for id in node.sources if now.nodes[id].status != "erased"])
