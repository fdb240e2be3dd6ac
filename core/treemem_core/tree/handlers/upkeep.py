"""Events of upkeep. The choosing was a worker's; the fold checks that nothing chosen is protected."""

from collections.abc import Iterator

from treemem_core.tree.branches import task_id
from treemem_core.tree.draft import Draft
from treemem_core.tree.handlers import extractions
from treemem_core.tree.state import Change, ClearHistory, DropSnapshots, NodeState, Tree
from treemem_core.tree.upkeep_plan import is_protected
from treemem_schemas.errors import Conflict, InvalidInput
from treemem_schemas.events import Entry, Tended


def named(data: Tended) -> Iterator[str]:
    yield from (*extractions.named_by_judgement(data), *data.archived, *data.purged, *data.old_versions)
    yield from map(task_id, data.tasks)


def tend(tree: Tree, entry: Entry, data: Tended) -> list[Change]:
    draft = Draft(tree, entry)
    summary_of = {source: drawn.id for drawn in data.drawn for source in drawn.sources}
    for node in map(draft.node, [*data.archived, *(repeat.by for repeat in data.repeats)]):
        _require_free(tree, node, data)
    grown = extractions.draw_and_repeat(tree, draft, data)
    for node in map(draft.node, data.archived):
        draft.mark(node, status="archived", archived_at=entry.time, absorbed_by=summary_of.get(node.id))
    for node in map(draft.node, data.purged):
        if node.status not in ("archived", "discarded") or node.position > data.seen:
            raise Conflict(f"the node {node.id} has changed since it was chosen for purging")
        draft.mark(node, content=None, purged=node.purged or entry.position)
    for node in map(draft.node, data.old_versions):
        usage = draft.usage(node.id)
        usage.emptied_below = max(usage.emptied_below, data.old_versions[node.id])
    emptied = ClearHistory(dict.fromkeys(data.purged) | data.old_versions)
    unmarked = [DropSnapshots(task, before) for task, before in data.old_snapshots.items()]
    return [*grown, *draft.changes(), emptied, *unmarked]


def _require_free(tree: Tree, node: NodeState, data: Tended) -> None:
    if node.task and node.task not in data.tasks:
        raise InvalidInput(f"the task of the node {node.id} is not among the event's")
    task = tree.tasks.get(task_id(node.task)) if node.task else None
    if node.layer == "branch" or node.status not in ("active", "superseded") or node.position > data.seen:
        raise Conflict(f"the node {node.id} has changed since it was chosen")
    if is_protected(node, task) or (task and (task.snapshot or "") > data.seen):
        raise Conflict(f"the node {node.id} has become protected")
