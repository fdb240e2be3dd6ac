"""Events that put a memory or an observation in the tree."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from treemem_core.tree.branches import grow, touch_task
from treemem_core.tree.draft import Draft, retire
from treemem_core.tree.links import TRUST, withdraw
from treemem_core.tree.state import Change, Content, NodeState, Tree
from treemem_schemas import ids
from treemem_schemas.errors import Conflict, NotFound
from treemem_schemas.events import Entry, Observed, Remembered, Statement
from treemem_schemas.fields import UNTRUSTED_SOURCES, Model

_LAYERS = {"observation": "observation", "goal": "plan", "summary": "plan", "experience": "plan"}
_SAID_BY_USERS = {"constraint", "preference", "fact", "goal"}
_SOURCES = {"user": "user", "assistant": "agent", "system": "system", "developer": "system", "tool": "tool"}


def layer_of(node_type: str) -> str:
    return _LAYERS.get(node_type, "memory")


def carried(content: Model | None) -> Content | None:
    return None if content is None else {name: v for name, v in vars(content).items() if v is not None}


def expiry(entry: Entry, ttl: float | None) -> datetime | None:
    return None if ttl is None else entry.time + timedelta(seconds=ttl)


def expect_version(node: NodeState | None, version: int | None) -> None:
    actual = node.version if node else 0
    if version is not None and version != actual:
        now = f"is at version {actual}" if node else "does not exist yet"
        raise Conflict(f"the write expected version {version}, but the node {now}")


def standing(old: NodeState | None, source: str, node_type: str, instructs: bool) -> dict[str, Any]:
    """What becomes of a write from a tool or the web: it may be refused, or quarantined as no constraint."""
    if source not in UNTRUSTED_SOURCES:
        return {}
    outranks = (
        old
        and old.status == "active"
        and (old.source not in UNTRUSTED_SOURCES or TRUST[old.source] > TRUST[source])
    )
    if old and outranks and (instructs or old.pinned or old.type == "constraint"):
        raise Conflict(f"text from the source {source} cannot replace this {old.type} from the {old.source}")
    return {"status": "quarantined", "screening": "held", **unbinding(node_type)} if instructs else {}


def unbinding(node_type: str) -> dict[str, Any]:
    return {"pinned": False, "type": "fact" if node_type == "constraint" else node_type}


def remember(tree: Tree, entry: Entry, data: Remembered) -> list[Change]:
    if missing := [source for source in data.sources if source not in tree.nodes]:
        raise NotFound(f"the source {missing[0]} is not a node of this space")
    # A key that is written again keeps its standing, so omission neither demotes nor promotes it.
    old = tree.nodes.get(data.subject(entry.event.id))
    node_type = data.type or (old.type if old else "fact")
    usual_source = "user" if node_type in _SAID_BY_USERS else "agent"
    keeps_source = old and (old.type == node_type or (data.instructs and old.source in UNTRUSTED_SOURCES))
    return _state(
        tree,
        entry,
        data,
        staged=data.path is None,
        stated=entry.position,
        type=node_type,
        source=data.source or (old.source if old and keeps_source else usual_source),
        importance=data.importance if data.importance is not None else old.importance if old else 0.5,
        pinned=data.pinned if data.pinned is not None else bool(old and old.pinned),
        confidence=data.confidence,
        sources=list(data.sources),
        content=carried(data.content),
    )


def observe(tree: Tree, entry: Entry, data: Observed) -> list[Change]:
    return _state(
        tree,
        entry,
        data,
        staged=True,
        type="observation",
        source=data.source or _SOURCES[data.role],
        session=data.session,
        role=data.role,
        stated=entry.position if data.extract else None,
        content=carried(data.content),
    )


def _state(tree: Tree, entry: Entry, data: Statement, *, staged: bool, **fields: Any) -> list[Change]:
    node_id = data.subject(entry.event.id)
    old = tree.nodes.get(node_id)
    expect_version(old, data.version)
    fields |= standing(old, fields["source"], fields["type"], data.instructs)

    path = data.scope()
    changes: list[Change] = [*grow(tree, entry, path)]
    if name := ids.task_of(path):
        task = touch_task(tree, entry, name)
        task.node_count += old is None
        changes.append(task)
        if staged:
            path = ids.task_path(name, task.stage_of(entry.event.agent))

    version = old.last_version + 1 if old else 1
    node = NodeState(
        id=node_id,
        parent_id=ids.branch_id(path),
        path=path,
        layer=layer_of(fields["type"]),
        key=data.key,
        task=name,
        agent=entry.event.agent,
        # Those of its past versions too, so that erasing one of them finds this node.
        origins=list(dict.fromkeys([*(old.origins if old else ()), *(origin.id for origin in data.origins)])),
        at=data.at or entry.time,
        created_at=old.created_at if old else entry.time,
        updated_at=entry.time,
        expires_at=expiry(entry, data.ttl),
        version=version,
        last_version=version,
        created_position=old.created_position if old else entry.position,
        position=entry.position,
        **fields,
    )
    draft = Draft(tree, entry)
    draft.link(node_id, [*node.sources, *(origin.id for origin in data.origins)])
    if old is None:
        return [*changes, *draft.changes(), node]
    if data.at and data.at < old.at and old.status != "erased":
        stays = replace(old, last_version=version, position=entry.position, origins=node.origins)
        return [*changes, *draft.changes(), retire(node), stays]
    if old.layer == "observation":
        withdraw(draft, old, node.at)
    return [*changes, *draft.changes(), retire(old), node]
