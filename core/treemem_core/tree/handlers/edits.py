"""Events about a node that already exists."""

from dataclasses import replace
from typing import Any

from treemem_core.tree import links
from treemem_core.tree.draft import Draft
from treemem_core.tree.handlers.statements import (
    carried,
    expect_version,
    expiry,
    layer_of,
    standing,
    unbinding,
)
from treemem_core.tree.state import Change, NodeState, Tree
from treemem_schemas.errors import Conflict, InvalidInput, NotFound
from treemem_schemas.events import (
    AboutNode,
    Accessed,
    Approved,
    Edit,
    Entry,
    Forgotten,
    Rated,
    Refilled,
    Restored,
    Updated,
)

_TASKS_NOTED = 8
_HELD = ("pending", "quarantined")


def update(tree: Tree, entry: Entry, data: Updated) -> list[Change]:
    """A pending or quarantined node can be put right before it is approved."""
    old, draft = _editable(tree, data), Draft(tree, entry)
    if old.purged and old.status == "active":
        raise Conflict("the node was purged, and is yet to get its content back; restore it again first")
    if old.merged:
        raise Conflict(f"the node was merged into {old.superseded_by}, which says the same; update that")
    if old.status not in ("active", *_HELD):
        raise Conflict(f"the node is {old.status}; restore it before updating it")
    given = {
        "type": data.type,
        "layer": data.type and layer_of(data.type),
        "source": data.source,
        "importance": data.importance,
        "confidence": data.confidence,
        "pinned": data.pinned,
        "expires_at": expiry(entry, data.ttl),
        "at": data.at or (entry.time if data.restates else None),
    }
    fields: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if old.screening == "approved" and data.restates:
        fields["screening"] = None
    elif old.screening:
        fields |= unbinding(data.type or old.type)
    fields |= standing(old, data.source or old.source, fields.get("type", old.type), data.instructs)
    if data.restates:
        unread = old.layer == "observation" and not old.stated
        fields |= {"stated": None if unread else entry.position, "said_at": None}
        fields |= {"valid_until": None, "superseded_by": None}
        if old.layer == "observation":
            links.withdraw(draft, old, data.at or entry.time)
    draft.link(old.id, [origin.id for origin in data.origins])
    patch = carried(data.content)
    draft.revise(
        old,
        agent=entry.event.agent,
        origins=list(dict.fromkeys([*old.origins, *(origin.id for origin in data.origins)])),
        content=None if patch is None else (old.content or {}) | patch,
        **fields,
    )
    return draft.changes()


def forget(tree: Tree, entry: Entry, data: Forgotten) -> list[Change]:
    """To forget a duplicate is to forget the memory that it was merged into."""
    old, draft = _editable(tree, data), Draft(tree, entry)
    if old.status != "discarded":
        draft.revise(old, status="discarded")
        links.discard_facts(draft, old)
        kept = draft.node(old.superseded_by) if old.merged and old.superseded_by else None
        if kept and kept.status == "active" and not kept.pinned:
            draft.revise(kept, status="discarded")
    return draft.changes()


def restore(tree: Tree, entry: Entry, data: Restored | Refilled) -> list[Change]:
    old, draft = _editable(tree, data), Draft(tree, entry)
    if old.status in _HELD:
        raise Conflict(f"the node is {old.status}; approve it instead")
    expired = old.expires_at is not None and old.expires_at <= entry.time
    if old.status == "active" and not expired:
        return []
    node = draft.revise(
        old,
        status="quarantined" if old.screening == "held" else "active",
        expires_at=None if expired else old.expires_at,
        archived_at=None,
        absorbed_by=None,
    )
    if old.layer != "observation":
        draft.mark(node, valid_until=None, superseded_by=None, merged=False)
        links.reinstate(draft, old)
    elif draft.derived(old):
        links.restore_facts(draft, old)
    elif old.stated and old.status == "discarded":  # extraction may have passed over it in the meantime
        draft.mark(node, stated=entry.position)
    return draft.changes()


def refill(tree: Tree, entry: Entry, data: Refilled) -> list[Change]:
    old = _editable(tree, data)
    if not old.purged:
        raise Conflict("the node is not purged")
    changes = restore(tree, entry, data) if data.restores else []
    node = next((c for c in changes if isinstance(c, NodeState) and c.id == old.id), old)
    return [*changes, replace(node, content=carried(data.content), purged=None, position=entry.position)]


def approve(tree: Tree, entry: Entry, data: Approved) -> list[Change]:
    """What it was to supersede is superseded now, unless that has since been said again, or protected."""
    pending, draft = _editable(tree, data), Draft(tree, entry)
    if pending.status == "active":
        return []
    if pending.status not in _HELD:
        raise Conflict(f"the node is {pending.status}, and only a pending or quarantined one can be approved")
    if pending.status == "quarantined":  # extraction has passed over it
        draft.revise(pending, status="active", screening="approved", stated=pending.stated and entry.position)
        return draft.changes()
    draft.revise(pending, status="active", supersedes=[])
    for old in draft.nodes(pending.supersedes):
        stands = old.status != "active" or old.last_said > pending.last_said
        if not stands and links.may_supersede(pending.source, old):
            links.supersede(draft, old, draft.node(pending.id), max(old.at, pending.at))
    return draft.changes()


def rate(tree: Tree, entry: Entry, data: Rated) -> list[Change]:
    usage = Draft(tree, entry).usage(_existing(tree, data).id)
    setattr(usage, data.verdict, getattr(usage, data.verdict) + 1)
    return [usage]


def access(tree: Tree, entry: Entry, data: Accessed) -> list[Change]:
    draft = Draft(tree, entry)
    for node in draft.nodes(data.counts):
        usage = draft.usage(node.id)
        usage.accessed_at, usage.access_count = entry.time, usage.access_count + data.counts[node.id]
        if data.task and data.task not in usage.tasks:
            usage.tasks = [*usage.tasks, data.task][-_TASKS_NOTED:]
    return draft.changes()


def _existing(tree: Tree, data: AboutNode) -> NodeState:
    if not (node := tree.nodes.get(data.id)):
        raise NotFound("there is no node with that id in this space")
    if node.layer == "branch":
        raise InvalidInput("that id is a branch's; name the memories in it instead")
    return node


def _editable(tree: Tree, data: Edit) -> NodeState:
    node = _existing(tree, data)
    if node.status == "erased":
        raise Conflict("the node has been erased, which cannot be undone")
    expect_version(node, data.version)
    return node
