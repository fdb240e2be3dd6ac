"""Works out the difference that a rewind, a fork or a revert has to append."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from treemem_core.tree.fold import fold
from treemem_core.tree.state import NodeState, Tree
from treemem_schemas import ids
from treemem_schemas.events import Entry
from treemem_schemas.events.worker_events import Put, WorkerResult
from treemem_schemas.position import Position

_SET_BY_A_PUT = [name for name in Put.model_fields if name not in ("id", "like", "carries")]
Wanted = tuple[NodeState, NodeState]
"""A node as it is now, and what it, or a copy of it, is to be."""


def differs(now: NodeState, wanted: NodeState) -> bool:
    return carries(now, wanted) or any(getattr(now, name) != getattr(wanted, name) for name in _SET_BY_A_PUT)


def carries(now: NodeState, wanted: NodeState) -> bool:
    """Whether the event has to hold the content, as against leaving the node's own."""
    return wanted.content is not None and wanted.content != now.content


def put_of(now: NodeState, wanted: NodeState) -> Put:
    fields = {name: getattr(wanted, name) for name in _SET_BY_A_PUT}
    return Put(id=wanted.id, like=now.id, carries=carries(now, wanted), **fields)


def rewound(now: Tree, then: Tree, task: str) -> Iterator[Wanted]:
    for node in _of_task(now, task):
        old = then.nodes.get(node.id)
        wanted = _still_linked(old, now) if old and old.status != "erased" else _discarded(node, now)
        if node.status != "erased" and differs(node, wanted):
            yield node, wanted


def forked(now: Tree, then: Tree, task: str, new_task: str) -> Iterator[Wanted]:
    """Copies belong to no session, or its turns would all be there twice."""
    old_root, new_root = ids.task_path(task), ids.task_path(new_task)
    nodes = [
        _still_linked(node, now)
        for node in _of_task(then, task)
        if node.status in ("active", "superseded", "pending") and now.nodes[node.id].status != "erased"
    ]
    copies = {node.id: _copy_id(node, task, new_task) for node in nodes}
    for node in nodes:
        copy = replace(
            node,
            id=copies[node.id],
            path=new_root + node.path.removeprefix(old_root),
            session=None,
            sources=[copies.get(id, id) for id in node.sources],
            supersedes=[copies[id] for id in node.supersedes if id in copies],
            superseded_by=copies.get(node.superseded_by or ""),
        )
        yield now.nodes[node.id], copy


def _copy_id(node: NodeState, task: str, new_task: str) -> str:
    """A key names the same slot in the fork: the task's own, or that of a path in it."""
    old_root, new_root = ids.task_path(task), ids.task_path(new_task)
    for scope in (old_root, node.path) if node.key else ():
        if ids.keyed_id(scope, node.key or "") == node.id:
            return ids.keyed_id(new_root + scope.removeprefix(old_root), node.key or "")
    return ids.derive("fork", new_task, node.id)


@dataclass
class Reversal:
    """`left` are the nodes that were written in the chosen events, and by someone else since."""

    wanted: list[Wanted] = field(default_factory=list)
    left: list[NodeState] = field(default_factory=list)
    events: int = 0


class _Noting(dict[str, NodeState]):
    """Notes what each node was before the fold changed it."""

    def __init__(self) -> None:
        super().__init__()
        self.before: dict[str, NodeState | None] = {}

    def __setitem__(self, id: str, node: NodeState) -> None:
        self.before.setdefault(id, self.get(id))
        super().__setitem__(id, node)


def reverted(
    tree: Tree, entries: Iterable[Entry], skipped: set[Position], chosen: Callable[[Entry], bool]
) -> Reversal:
    """Folds the entries into `tree`. A node goes back to what it was before the last run of chosen writes."""
    tree.nodes = nodes = _Noting()
    baseline: dict[str, tuple[NodeState | None, Position]] = {}
    found, edited_since = Reversal(), set[str]()
    for entry in entries:
        nodes.before = {}
        fold(tree, [entry], skipped)
        changed = {id: old for id, old in nodes.before.items() if nodes[id].layer != "branch"}
        if isinstance(entry.event.data, WorkerResult) or not changed:
            continue
        found.events += (is_chosen := chosen(entry))
        for id, old in changed.items():
            if is_chosen:
                baseline.setdefault(id, (old, entry.position))
                edited_since.discard(id)
            elif id in baseline and not (old and old.version == nodes[id].version):
                del baseline[id]
                edited_since.add(id)

    wanted: dict[str, NodeState] = {}
    for id, (old, since) in baseline.items():
        erased = (usage := tree.usage.get(id)) and usage.erased
        usable = old and old.status != "erased" and not (erased and erased > since)
        wanted[id] = _still_linked(old, tree) if old and usable else _discarded(nodes[id], tree)
    _undo_what_followed(tree, wanted, {id: since for id, (_, since) in baseline.items()})
    found.wanted = [
        (nodes[id], w) for id, w in wanted.items() if nodes[id].status != "erased" and differs(nodes[id], w)
    ]
    found.left = [nodes[id] for id in sorted(edited_since) if nodes[id].status != "erased"]
    return found


def _undo_what_followed(tree: Tree, wanted: dict[str, NodeState], since: dict[str, Position]) -> None:
    """Discards what workers drew from undone writes, and brings back what that had superseded or absorbed."""
    void = set(since)
    for node in list(tree.nodes.values()):
        made_by_a_worker = not node.stated and node.layer in ("memory", "plan")
        if not made_by_a_worker or node.id in since or node.id == ids.progress_id(node.task or ""):
            continue
        undone = [s for s in node.sources if s in since and since[s] < node.position]
        if undone and len(undone) < len(node.sources) and node.is_extracted:
            sources = [s for s in node.sources if s not in undone]
            wanted[node.id] = replace(
                node, sources=sources, confirmations=max(0, node.confirmations - len(undone))
            )
        elif undone and any(since[s] < node.created_position for s in undone):
            wanted[node.id] = _discarded(node, tree)
            void.add(node.id)
    for node in list(tree.nodes.values()):
        node = wanted.get(node.id, node)
        successor, passed = node.superseded_by, {node.id}
        while (
            successor
            and successor in void
            and successor not in passed
            and wanted[successor].status != "active"
        ):
            passed.add(successor)
            successor = tree.nodes[successor].superseded_by
        rewritten = successor in since and since[successor or ""] < node.position and node.id not in since
        if node.status != "discarded" and (successor != node.superseded_by or rewritten):
            stays = bool(successor) and not rewritten
            status = "active" if node.status == "superseded" and not stays else node.status
            until, by = (node.valid_until, successor) if stays else (None, None)
            wanted[node.id] = replace(
                _still_linked(node, tree), status=status, superseded_by=by, valid_until=until, merged=False
            )
        elif node.absorbed_by in void and node.status == "archived":
            wanted[node.id] = replace(_still_linked(node, tree), status="active")


def _of_task(tree: Tree, task: str) -> list[NodeState]:
    """Without its progress summary, which is made again from its turns."""
    nodes = [n for n in tree.nodes.values() if n.task == task and n.layer != "branch"]
    return [node for node in nodes if node.id != ids.progress_id(task)]


def _discarded(node: NodeState, now: Tree) -> NodeState:
    return replace(_still_linked(node, now), status="discarded")


def _still_linked(node: NodeState, now: Tree) -> NodeState:
    return replace(node, sources=[id for id in node.sources if now.nodes[id].status != "erased"])
