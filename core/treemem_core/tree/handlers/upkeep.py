"""Handles the results of upkeep. A worker chose the nodes; the fold checks that none is protected by now."""

from treemem_core.tree.branches import task_id
from treemem_core.tree.draft import Draft
from treemem_core.tree.handlers.extractions import add_nodes_and_repeats
from treemem_core.tree.handlers.registry import handles
from treemem_core.tree.protection import Protection
from treemem_core.tree.state import Change, ClearHistory, DropSnapshots, Tree
from treemem_schemas.errors import Conflict, InvalidInput
from treemem_schemas.events import Entry, Tended


@handles(Tended)
def apply_upkeep(tree: Tree, entry: Entry, data: Tended) -> list[Change]:
    """Adds summaries, merges duplicates, archives and purges nodes, and drops old versions and snapshots."""
    draft = Draft(tree, entry)
    _require_removable(tree, draft, data)
    branches_and_tasks = add_nodes_and_repeats(tree, draft, data)
    summary_of = {source: summary.id for summary in data.drawn for source in summary.sources}
    for node in map(draft.node, data.archived):
        draft.mark(node, status="archived", archived_at=entry.time, absorbed_by=summary_of.get(node.id))
    for node in map(draft.node, data.purged):
        if node.status not in ("archived", "discarded") or node.position > data.seen:
            raise Conflict(f"the node {node.id} has changed since it was chosen for purging")
        draft.mark(node, content=None, purged=node.purged or entry.position)
    for node in map(draft.node, data.old_versions):
        usage = draft.usage(node.id)
        usage.emptied_below = max(usage.emptied_below, data.old_versions[node.id])
    clear_history = ClearHistory(dict.fromkeys(data.purged) | data.old_versions)
    drop_snapshots = [DropSnapshots(task, before) for task, before in data.old_snapshots.items()]
    return [*branches_and_tasks, *draft.changes(), clear_history, *drop_snapshots]


def _require_removable(tree: Tree, draft: Draft, data: Tended) -> None:
    """Rejects the event if a node to archive or merge has changed, or been protected, since it was chosen."""
    declared_tasks, protection = set(data.tasks), Protection(tree)
    for node in map(draft.node, [*data.archived, *(repeat.by for repeat in data.repeats)]):
        if node.task and node.task not in declared_tasks:
            raise InvalidInput(f"the task of the node {node.id} is not among the event's")
        task = tree.tasks.get(task_id(node.task)) if node.task else None
        if node.layer == "branch" or node.status not in ("active", "superseded") or node.position > data.seen:
            raise Conflict(f"the node {node.id} has changed since it was chosen")
        if protection.covers(node) or (task and (task.snapshot or "") > data.seen):
            raise Conflict(f"the node {node.id} has become protected")
