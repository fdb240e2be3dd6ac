"""Handles the events that forget a node, and those that bring one back."""

from dataclasses import replace

from treemem_core.tree import change_links, forgetting, links
from treemem_core.tree.draft import Draft, stored_content
from treemem_core.tree.handlers.edits import AWAITING_APPROVAL, editable_node
from treemem_core.tree.handlers.registry import handles
from treemem_core.tree.state import Change, NodeState, Tree
from treemem_schemas import events
from treemem_schemas.errors import Conflict
from treemem_schemas.events import Entry


@handles(events.Forgotten)
def forget_v1(tree: Tree, entry: Entry, data: events.Forgotten) -> list[Change]:
    """Discards a node and the facts that rest on it. For a duplicate, also the memory it was merged into."""
    old, draft = editable_node(tree, data), Draft(tree, entry)
    if old.is_hidden:
        forgetting.forget(draft, old)  # so that it stays hidden when the node that hides it is restored
    elif old.status != "discarded":
        draft.revise(old, status="discarded")
        links.discard_facts(draft, old)
        merged_into = draft.node(old.superseded_by) if old.merged and old.superseded_by else None
        if merged_into and merged_into.status == "active" and not merged_into.pinned:
            draft.revise(merged_into, status="discarded")
    return draft.changes()


@handles(events.ForgottenV2)
def forget(tree: Tree, entry: Entry, data: events.ForgottenV2) -> list[Change]:
    """Hides a node with all that would give it away, and makes what it superseded current again."""
    draft = Draft(tree, entry)
    forgetting.forget(draft, editable_node(tree, data))
    return draft.changes()


@handles(events.Restored)
def restore_v1(tree: Tree, entry: Entry, data: events.Edit) -> list[Change]:
    """Makes a node active again, or quarantined if it was never approved. A turn brings its facts back.

    A node that the second version of `forget` hid comes back as it was, with all that it hid.
    """
    old, draft = editable_node(tree, data), Draft(tree, entry)
    if old.status in AWAITING_APPROVAL:
        raise Conflict(f"the node is {old.status}; approve it instead")
    expired = old.expires_at is not None and old.expires_at <= entry.time
    if old.status == "active" and not expired:
        return []
    if old.is_hidden:
        forgetting.restore(draft, old)
    else:
        _reactivate(draft, old)
    if expired:
        draft.mark(draft.node(old.id), expires_at=None)
    if old.layer == "observation" and draft.derived(old):
        links.restore_facts(draft, old)
    elif old.layer == "observation" and old.stated and old.status == "discarded":
        # Extraction may have passed over the turn while it was forgotten, so it is offered again.
        draft.mark(draft.node(old.id), stated=entry.position)
    return draft.changes()


@handles(events.RestoredV2)
def restore(tree: Tree, entry: Entry, data: events.RestoredV2) -> list[Change]:
    """Restores a node. For one that is active already, it takes back the guess that another changes it."""
    if changes := restore_v1(tree, entry, data):
        return changes
    node, draft = tree.nodes[data.id], Draft(tree, entry)
    if node.changed_by:
        change_links.unlink(draft, draft.revise(node), node.changers)
    return draft.changes()


def _reactivate(draft: Draft, old: NodeState) -> None:
    status = "quarantined" if old.screening == "held" else "active"
    node = draft.revise(old, status=status, archived_at=None, absorbed_by=None)
    if old.layer == "observation":
        forgetting.reveal_derived(draft, old)
        return
    draft.mark(node, valid_until=None, superseded_by=None, merged=False)
    links.reinstate_turns(draft, old)
    if old.superseded_by:
        change_links.unlink(draft, old, old.changers)


@handles(events.Refilled, events.RefilledV2)
def refill(tree: Tree, entry: Entry, data: events.Refilled) -> list[Change]:
    """Gives a purged node its content back, and restores it too if the event says so."""
    node = editable_node(tree, data)
    if not node.purged:
        raise Conflict("the node is not purged")
    changes = restore_v1(tree, entry, data) if data.restores else []
    for change in changes:
        if isinstance(change, NodeState) and change.id == node.id:
            node = change
    return [
        *changes,
        replace(node, content=stored_content(data.content), purged=None, position=entry.position),
    ]
