"""Keeps the links from a node to the later nodes that probably change it.

A link is a guess, so it hides nothing and makes no new version. Handlers edit only a node's `changers`.
After every event, `settle` works out `changed_by` from them. So a link lapses while its later node is
forgotten, pending or withdrawn, and counts again once that node is back, whichever event does that.
"""

from collections.abc import Collection, Iterable

from treemem_core.tree.draft import Draft
from treemem_core.tree.state import Change, Link, NodeState, Tree
from treemem_schemas.events import Entry

_MAX_CHANGERS = 16


def link(draft: Draft, old: NodeState, new: NodeState) -> None:
    """Links a node to a later one. A memory's turns are linked too, unless they also gave the later one."""
    new_sources = draft.sources_of(new).members
    turns = [turn for turn in turns_of(draft, old) if turn.id != new.id and turn.id not in new_sources]
    for node in (draft.node(old.id), *turns):
        _add(draft, node, [new.id])


def unlink(draft: Draft, node: NodeState, changer_ids: Collection[str]) -> None:
    """Removes some of a node's links for good, from the node and from its turns."""
    if changer_ids:
        for linked in (draft.node(node.id), *turns_of(draft, node)):
            _remove(draft, linked, changer_ids)


def unlink_from(draft: Draft, changer: NodeState) -> None:
    """Removes, for good, every link that leads to a node whose text is gone."""
    for node in draft.changed_by(changer):
        _remove(draft, node, [changer.id])


def follow_confirmation(draft: Draft, memory: NodeState, repeat: NodeState) -> None:
    """Removes the links that a repeat disproves by being said later. A repeating turn gets the others."""
    if not memory.changers:
        return
    earlier = [node.id for node in draft.nodes(memory.changers) if _said(node) < _said(repeat)]
    unlink(draft, memory, [id for id in earlier if id != memory.superseded_by])
    if repeat.layer == "observation":
        later = [node for node in draft.nodes(draft.node(memory.id).changers) if node.id != repeat.id]
        _add(draft, draft.node(repeat.id), [node.id for node in later if repeat.id not in node.sources])


def settle(tree: Tree, entry: Entry, changes: list[Change]) -> list[Change]:
    """Returns an event's changes, with those that bring `changed_by` up to date wherever they affect it."""
    nodes = [change for change in changes if isinstance(change, NodeState)]
    affected = [node.id for node in nodes if node.changers or node.changed_by]
    for node in nodes:
        usage = tree.usage.get(node.id)
        if usage and usage.changes and _stands(node) != _stands(tree.nodes[node.id]):
            affected += usage.changes
    if not affected:
        return changes
    draft = Draft(tree, entry)
    for node in nodes:
        draft.put(node)
    updates: list[Change] = []
    for node in draft.nodes(affected):
        changers, before = draft.nodes(node.changers), tree.nodes.get(node.id)
        linked_before = before.changers if before else []
        updates += [Link(other.id, "changes", node.id) for other in changers if other.id not in linked_before]
        latest = next((other.id for other in reversed(changers) if _stands(other)), None)
        if latest != node.changed_by:
            updates.append(draft.annotate(node, changed_by=latest))
    return [*changes, *updates]


def turns_of(draft: Draft, memory: NodeState) -> list[NodeState]:
    """Returns the turns among a memory's sources that are not erased."""
    return [
        node
        for node in draft.nodes(memory.sources)
        if node.layer == "observation" and node.status != "erased"
    ]


def _stands(node: NodeState) -> bool:
    """Returns whether a node still counts as having been said. A withdrawn fact has no successor."""
    return node.status in ("active", "archived") or (node.status == "superseded" and bool(node.superseded_by))


def _said(node: NodeState) -> tuple[object, ...]:
    """Returns a key that sorts nodes by when they were last said, and then by the order of the log."""
    return node.last_said, node.stated or node.created_position


def _add(draft: Draft, node: NodeState, changer_ids: list[str]) -> None:
    changers = [*_without(node.changers, changer_ids), *changer_ids][-_MAX_CHANGERS:]
    if changers != node.changers:
        draft.annotate(node, changers=changers)


def _remove(draft: Draft, node: NodeState, changer_ids: Collection[str]) -> None:
    if (changers := _without(node.changers, changer_ids)) != node.changers:
        draft.annotate(node, changers=changers)


def _without(ids: Iterable[str], unwanted: Collection[str]) -> list[str]:
    return [id for id in ids if id not in unwanted]
