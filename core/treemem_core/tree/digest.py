"""Hashes a tree, and finds the parts in which two trees differ."""

from dataclasses import fields
from hashlib import sha256
from operator import attrgetter

import orjson

from treemem_core.tree.state import Tree

# The fields that the digest covers, for each kind of row. They are those of release 0.1.0, and their names
# are hashed too, so adding, dropping or renaming one here would change every digest that a user has kept.
_NODE_FIELDS = (
    "id", "parent_id", "path", "layer", "type", "key", "task", "agent", "session", "role", "source",
    "confidence", "importance", "pinned", "stated", "sources", "origins", "confirmations", "supersedes",
    "superseded_by", "merged", "at", "said_at", "valid_until", "created_at", "updated_at", "expires_at",
    "version", "last_version", "created_position", "position", "status", "screening", "copy_of",
    "archived_at", "absorbed_by", "purged", "content",
)  # fmt: skip
_TASK_FIELDS = (
    "id", "name", "status", "stage", "agent_stages", "node_count", "finished", "snapshot", "created_at",
    "updated_at",
)  # fmt: skip
_CLAIM_FIELDS = (
    "id", "task", "key", "owner", "attempt", "effect_key", "state", "expires_at", "position", "content",
)  # fmt: skip
_SNAPSHOT_FIELDS = ("position", "task", "name", "stage", "node_count", "time")


def digest(tree: Tree) -> str:
    """Returns a hash of every node, past version, task, claim and snapshot.

    Reading or rating a node does not change it, and neither does a field that a later release adds to a row.
    """
    by_id, by_position = attrgetter("id"), attrgetter("position")
    hasher = sha256()
    for kind, names, records in (
        ("node", _NODE_FIELDS, sorted(tree.nodes.values(), key=by_id)),
        ("past", _NODE_FIELDS, sorted(tree.history, key=attrgetter("id", "version"))),
        ("task", _TASK_FIELDS, sorted(tree.tasks.values(), key=by_id)),
        ("claim", _CLAIM_FIELDS, sorted(tree.claims.values(), key=by_id)),
        ("snapshot", _SNAPSHOT_FIELDS, sorted(tree.snapshots, key=by_position)),
    ):
        for record in records:
            values = {name: getattr(record, name) for name in names}
            hasher.update(orjson.dumps([kind, values], option=orjson.OPT_SORT_KEYS))
    return hasher.hexdigest()


def differences(left: Tree, right: Tree) -> list[str]:
    """Returns the parts in which two whole trees differ, including parts that the digest leaves out."""
    parts = [field.name for field in fields(Tree) if field.name != "history"]
    differing = [part for part in parts if getattr(left, part) != getattr(right, part)]
    in_order = attrgetter("id", "version")
    if sorted(left.history, key=in_order) != sorted(right.history, key=in_order):
        differing.append("history")
    # Python treats 1, 1.0 and True as equal, but the digest tells them apart.
    return differing or (["content"] if digest(left) != digest(right) else [])
