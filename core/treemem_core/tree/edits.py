"""Events about a node that already exists."""

from dataclasses import replace
from typing import Any

from treemem_core.tree.state import Change, NodeState, Tree, Usage
from treemem_core.tree.statements import carried, expect_version, expiry, layer_of, retire
from treemem_schemas.errors import Conflict, InvalidInput, NotFound
from treemem_schemas.events import AboutNode, Accessed, Edit, Entry, Forgotten, Rated, Restored, Updated


def update(tree: Tree, entry: Entry, data: Updated) -> list[Change]:
    old = _editable(tree, data)
    if old.status != "active":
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
    patch = carried(data.content)
    return _revise(
        entry,
        old,
        agent=entry.event.agent,
        origins=list(dict.fromkeys([*old.origins, *(origin.id for origin in data.origins)])),
        content=None if patch is None else (old.content or {}) | patch,
        **{name: value for name, value in given.items() if value is not None},
    )


def forget(tree: Tree, entry: Entry, data: Forgotten) -> list[Change]:
    old = _editable(tree, data)
    return [] if old.status == "discarded" else _revise(entry, old, status="discarded")


def restore(tree: Tree, entry: Entry, data: Restored) -> list[Change]:
    old = _editable(tree, data)
    expired = old.expires_at is not None and old.expires_at <= entry.time
    if old.status == "active" and not expired:
        return []
    return _revise(entry, old, status="active", expires_at=None if expired else old.expires_at)


def rate(tree: Tree, entry: Entry, data: Rated) -> list[Change]:
    usage = _usage(tree, _existing(tree, data).id)
    setattr(usage, data.verdict, getattr(usage, data.verdict) + 1)
    return [usage]


def access(tree: Tree, entry: Entry, data: Accessed) -> list[Change]:
    used = [_usage(tree, node_id) for node_id in data.counts if node_id in tree.nodes]
    return [replace(u, accessed_at=entry.time, access_count=u.access_count + data.counts[u.id]) for u in used]


def _usage(tree: Tree, node_id: str) -> Usage:
    return replace(tree.usage[node_id]) if node_id in tree.usage else Usage(id=node_id)


def _existing(tree: Tree, data: AboutNode) -> NodeState:
    if not (node := tree.nodes.get(data.id)):
        raise NotFound("there is no node with that id in this space")
    if node.layer == "branch":
        raise InvalidInput("that id is a branch's; name the memories in it instead")
    return node


def _editable(tree: Tree, data: Edit) -> NodeState:
    node = _existing(tree, data)
    expect_version(node, data.version)
    return node


def _revise(entry: Entry, old: NodeState, **fields: Any) -> list[Change]:
    version = old.last_version + 1
    stamp: dict[str, Any] = {
        "version": version,
        "last_version": version,
        "updated_at": entry.time,
        "position": entry.position,
    }
    return [retire(old), replace(old, **stamp | fields)]
