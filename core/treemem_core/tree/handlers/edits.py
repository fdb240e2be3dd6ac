"""Handles the events that change, rate or use nodes that exist already."""

from typing import Any

from treemem_core.tree import change_links, links
from treemem_core.tree.categories import without_category
from treemem_core.tree.draft import Draft, stored_content
from treemem_core.tree.handlers.registry import handles
from treemem_core.tree.handlers.statements import demoted, expect_version, expiry, screen
from treemem_core.tree.state import Change, Increment, NodeState, Tree, layer_of
from treemem_schemas import events
from treemem_schemas.data import AboutNode
from treemem_schemas.errors import Conflict, InvalidInput, NotFound
from treemem_schemas.events import Entry

_MAX_RECENT_TASKS = 8
AWAITING_APPROVAL = ("pending", "quarantined")


def existing_node(tree: Tree, data: AboutNode) -> NodeState:
    """Returns the node that an event is about. Rejects the event if there is none, or if it is a branch."""
    if not (node := tree.nodes.get(data.id)):
        raise NotFound("there is no node with that id in this space")
    if node.layer == "branch":
        raise InvalidInput("that id is a branch's; name the memories in it instead")
    return node


def editable_node(tree: Tree, data: events.Edit) -> NodeState:
    """Returns the node that an edit is about. Rejects the event if that is erased or at another version."""
    node = existing_node(tree, data)
    if node.status == "erased":
        raise Conflict("the node has been erased, which cannot be undone")
    expect_version(node, data.version)
    return node


@handles(events.Updated)
def update(tree: Tree, entry: Entry, data: events.Updated) -> list[Change]:
    """Makes a new version of a node. A pending or quarantined node can be corrected before its approval."""
    old, draft = editable_node(tree, data), Draft(tree, entry)
    if old.purged and old.status == "active":
        raise Conflict("the node was purged, and is yet to get its content back; restore it again first")
    if old.merged:
        raise Conflict(f"the node was merged into {old.superseded_by}, which says the same; update that")
    if old.status not in ("active", *AWAITING_APPROVAL):
        raise Conflict(f"the node is {old.status}; restore it before updating it")
    requested = {
        "type": data.type,
        "layer": layer_of(data.type) if data.type else None,
        "source": data.source,
        "importance": data.importance,
        "confidence": data.confidence,
        "pinned": data.pinned,
        "expires_at": expiry(entry, data.ttl),
        "at": data.at or (entry.time if data.restates else None),
    }
    fields: dict[str, Any] = {name: value for name, value in requested.items() if value is not None}
    # `restates` means that the update has new text, which an earlier approval does not cover.
    if old.screening == "approved" and data.restates:
        fields["screening"] = None
    elif old.screening:
        fields |= demoted(data.type or old.type)
    fields |= screen(old, data.source or old.source, fields.get("type", old.type), data.instructs)
    if "at" in fields:
        fields["utc_offset"] = entry.event.utc_offset if data.at else None
    content = old.content or {}
    if data.restates:
        content = without_category(content)
        # Setting `stated` offers the new text to extraction, unless it is a turn with `extract=False`.
        skips_extraction = old.layer == "observation" and not old.stated
        fields |= {"stated": None if skips_extraction else entry.position, "said_at": None}
        fields |= {"valid_until": None, "superseded_by": None, "changers": [], "obeyed": False}
        change_links.unlink(draft, old, old.changers)
        if old.layer == "observation":
            links.withdraw_facts(draft, old, data.at or entry.time)
    origin_ids = [origin.id for origin in data.origins]
    draft.link(old.id, origin_ids)
    patch = stored_content(data.content)
    draft.revise(
        old,
        agent=entry.event.agent,
        origins=list(dict.fromkeys([*old.origins, *origin_ids])),
        content=None if patch is None else content | patch,
        **fields,
    )
    return draft.changes()


@handles(events.Approved)
def approve(tree: Tree, entry: Entry, data: events.Approved) -> list[Change]:
    """Makes a pending or quarantined node active.

    A pending node now supersedes the memories in its `supersedes` list, except for any that has since been
    said again, or that `links.may_supersede` now refuses because it is pinned or more trusted.
    """
    node, draft = editable_node(tree, data), Draft(tree, entry)
    if node.status == "active":
        return []
    if node.status not in AWAITING_APPROVAL:
        raise Conflict(f"the node is {node.status}, and only a pending or quarantined one can be approved")
    if node.status == "quarantined":
        # Extraction has passed over the node, so it is offered again.
        draft.revise(
            node, status="active", screening="approved", stated=entry.position if node.stated else None
        )
        return draft.changes()
    draft.revise(node, status="active", supersedes=[])
    superseded = [
        links.supersede(draft, old, draft.node(node.id), max(old.at, node.at))
        for old in draft.nodes(node.supersedes)
        if old.status == "active"
        and old.last_said <= node.last_said
        and links.may_supersede(node.source, old)
    ]
    links.outdate_turns(draft, superseded)
    return draft.changes()


@handles(events.Rated)
def rate(tree: Tree, entry: Entry, data: events.Rated) -> list[Change]:
    """Counts a verdict, for the node and for the space. `Usage` has a field named after each verdict."""
    usage = Draft(tree, entry).usage(existing_node(tree, data).id)
    setattr(usage, data.verdict, getattr(usage, data.verdict) + 1)
    return [usage, Increment(f"verdict:{data.verdict}")]


@handles(events.Accessed)
def access(tree: Tree, entry: Entry, data: events.Accessed) -> list[Change]:
    """Counts the accesses of each node, and notes the task that it was read for."""
    draft = Draft(tree, entry)
    for node in draft.nodes(data.counts):
        usage = draft.usage(node.id)
        usage.accessed_at = entry.time
        usage.access_count += data.counts[node.id]
        if data.task and data.task not in usage.tasks:
            usage.tasks = [*usage.tasks, data.task][-_MAX_RECENT_TASKS:]
    return draft.changes()
