"""Handles the events that put a memory or an observation in the tree."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from treemem_core.tree.branches import missing_branches, task_to_change
from treemem_core.tree.draft import Draft, past_version, stored_content
from treemem_core.tree.handlers.registry import handles
from treemem_core.tree.links import TRUST, withdraw_facts
from treemem_core.tree.state import Change, NodeState, Tree, layer_of
from treemem_schemas import ids
from treemem_schemas.errors import Conflict, NotFound
from treemem_schemas.events import Entry, Observed, Remembered, Statement
from treemem_schemas.fields import UNTRUSTED_SOURCES

_TYPES_THAT_USERS_STATE = {"constraint", "preference", "fact", "goal"}
_ROLE_SOURCES = {
    "user": "user",
    "assistant": "agent",
    "system": "system",
    "developer": "system",
    "tool": "tool",
}


def expiry(entry: Entry, ttl: float | None) -> datetime | None:
    """Returns the time at which a node written by this event expires, if it has a `ttl`."""
    return None if ttl is None else entry.time + timedelta(seconds=ttl)


def expect_version(node: NodeState | None, version: int | None) -> None:
    """Rejects a write that names a version other than the node's. A node that does not exist is at 0."""
    actual = node.version if node else 0
    if version is not None and version != actual:
        state = f"is at version {actual}" if node else "does not exist yet"
        raise Conflict(f"the write expected version {version}, but the node {state}")


def screen(old: NodeState | None, source: str, node_type: str, instructs: bool) -> dict[str, Any]:
    """Returns the fields that quarantine a write from a tool or the web, if it reads like an order.

    Raises `Conflict` if such a write would replace a more trusted node with an order, or would replace one
    that is pinned or a constraint.
    """
    if source not in UNTRUSTED_SOURCES:
        return {}
    if old and old.status == "active" and (instructs or old.pinned or old.type == "constraint"):
        outranked = old.source not in UNTRUSTED_SOURCES or TRUST[old.source] > TRUST[source]
        if outranked:
            raise Conflict(
                f"text from the source {source} cannot replace this {old.type} from the {old.source}"
            )
    return {"status": "quarantined", "screening": "held", **demoted(node_type)} if instructs else {}


def demoted(node_type: str) -> dict[str, Any]:
    """Returns the fields that stop screened text from binding an agent: it is no constraint, and unpinned."""
    return {"pinned": False, "type": "fact" if node_type == "constraint" else node_type}


@handles(Remembered)
def remember(tree: Tree, entry: Entry, data: Remembered) -> list[Change]:
    """Stores a memory. A key written again keeps its type, source, importance and pin, unless given anew."""
    if missing := [source for source in data.sources if source not in tree.nodes]:
        raise NotFound(f"the source {missing[0]} is not a node of this space")
    old = tree.nodes.get(data.subject(entry.event.id))
    node_type = data.type or (old.type if old else "fact")
    default_source = "user" if node_type in _TYPES_THAT_USERS_STATE else "agent"
    if old and (old.type == node_type or (data.instructs and old.source in UNTRUSTED_SOURCES)):
        default_source = old.source
    default_importance = old.importance if old else 0.5
    return store_statement(
        tree,
        entry,
        data,
        in_current_stage=data.path is None,
        stated=entry.position,
        type=node_type,
        source=data.source or default_source,
        importance=default_importance if data.importance is None else data.importance,
        pinned=bool(old and old.pinned) if data.pinned is None else data.pinned,
        confidence=data.confidence,
        sources=list(data.sources),
        content=stored_content(data.content),
    )


@handles(Observed)
def observe(tree: Tree, entry: Entry, data: Observed) -> list[Change]:
    """Stores an observation, in its task's current stage or else in its session."""
    return store_statement(
        tree,
        entry,
        data,
        in_current_stage=True,
        type="observation",
        source=data.source or _ROLE_SOURCES[data.role],
        session=data.session,
        role=data.role,
        stated=entry.position if data.extract else None,
        content=stored_content(data.content),
    )


def store_statement(
    tree: Tree, entry: Entry, data: Statement, *, in_current_stage: bool, **fields: Any
) -> list[Change]:
    """Makes a node with these fields, or the next version of the node that the statement's key names."""
    node_id = data.subject(entry.event.id)
    old = tree.nodes.get(node_id)
    expect_version(old, data.version)
    fields |= screen(old, fields["source"], fields["type"], data.instructs)

    path, step_id = data.branch_path(), None
    changes: list[Change] = [*missing_branches(tree, entry, [path])]
    if task_name := ids.task_of(path):
        task = task_to_change(tree, entry, task_name)
        if old is None:
            task.node_count += 1
        changes.append(task)
        if in_current_stage:
            path = ids.task_path(task_name, task.stage_of(entry.event.agent))
            step_id = None if old and old.is_step else task.step_of(entry.event.agent)

    version = old.last_version + 1 if old else 1
    origin_ids = [origin.id for origin in data.origins]
    node = NodeState(
        id=node_id,
        parent_id=step_id or ids.branch_id(path),
        path=path,
        layer=layer_of(fields["type"]),
        key=data.key,
        task=task_name,
        agent=entry.event.agent,
        # The origins of its past versions stay, so that erasing one of those origins finds this node.
        origins=list(dict.fromkeys([*(old.origins if old else ()), *origin_ids])),
        at=data.at or entry.time,
        utc_offset=entry.event.utc_offset if data.at else None,
        created_at=old.created_at if old else entry.time,
        updated_at=entry.time,
        expires_at=expiry(entry, data.ttl),
        version=version,
        last_version=version,
        created_position=old.created_position if old else entry.position,
        position=entry.position,
        **fields,
    )
    if not (old or node.sources or origin_ids):
        return [*changes, node]
    draft = Draft(tree, entry)
    draft.link(node_id, [*node.sources, *origin_ids])
    if old is None:
        return [*changes, *draft.changes(), node]
    if data.at and data.at < old.at and old.status != "erased":
        # The statement is about an earlier time than the current version, so it goes straight to the history.
        current = replace(old, last_version=version, position=entry.position, origins=node.origins)
        return [*changes, *draft.changes(), past_version(node), current]
    if old.layer == "observation":
        withdraw_facts(draft, old, node.at)
    return [*changes, *draft.changes(), past_version(old), node]
