"""Withdraws an overview as soon as one of its sources stops saying what it did.

An overview is a summary that consolidation wrote of a session or a subject. It replaces nothing, so it can
be dropped at any time: upkeep writes it again from the sources that are left.
"""

from treemem_core.tree.draft import Draft
from treemem_core.tree.state import Change, ClearHistory, NodeState, Tree
from treemem_schemas.events import Entry


def may_be_quoted(node: NodeState) -> bool:
    """Returns whether a node is still meant: it is not hidden, superseded or probably changed."""
    return node.status in ("active", "archived") and not (node.valid_until or node.changed_by)


def withdraw_outdated(tree: Tree, entry: Entry, changes: list[Change]) -> list[Change]:
    """Returns an event's changes, with those that withdraw the overviews which it makes outdated."""
    nodes = {change.id: change for change in changes if isinstance(change, NodeState)}
    # `restore` cannot bring back an overview that has been withdrawn.
    outdated = {
        node.id for node in nodes.values() if node.overview == "withdrawn" and node.status != "discarded"
    }
    reworded: dict[str, set[str]] = {}
    for node in nodes.values():
        usage = tree.usage.get(node.id)
        if usage and usage.overviews and _says_something_else(tree.nodes[node.id], node):
            for overview_id in usage.overviews:
                reworded.setdefault(overview_id, set()).add(node.id)
    if not (outdated or reworded):
        return changes
    draft = Draft(tree, entry)
    for node in nodes.values():
        draft.put(node)
    for overview in draft.nodes(reworded):
        if overview.overview == "current" and not reworded[overview.id].isdisjoint(overview.sources):
            outdated.add(overview.id)
    withdrawn = [
        draft.mark(overview, status="discarded", overview="withdrawn", content=None, updated_at=entry.time)
        for overview in draft.nodes(sorted(outdated))
        if overview.status != "erased" and not overview.stated  # with `stated`, a writer has rewritten it
    ]
    if not withdrawn:
        return changes
    return [*changes, *withdrawn, ClearHistory(dict.fromkeys(overview.id for overview in withdrawn))]


def _says_something_else(before: NodeState, after: NodeState) -> bool:
    return after.version != before.version or not may_be_quoted(after)
