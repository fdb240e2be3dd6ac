"""Compares trees."""

from dataclasses import fields
from hashlib import sha256
from operator import attrgetter

import orjson

from treemem_core.tree.state import Tree


def digest(tree: Tree) -> str:
    """A hash of every node, past version, task, claim and snapshot. Reading and rating leave it alone."""
    by_id, by_position = attrgetter("id"), attrgetter("position")
    hashed = sha256()
    for kind, records in (
        ("node", sorted(tree.nodes.values(), key=by_id)),
        ("past", sorted(tree.history, key=attrgetter("id", "version"))),
        ("task", sorted(tree.tasks.values(), key=by_id)),
        ("claim", sorted(tree.claims.values(), key=by_id)),
        ("snapshot", sorted(tree.snapshots, key=by_position)),
    ):
        for record in records:
            values = {field.name: getattr(record, field.name) for field in fields(record)}
            hashed.update(orjson.dumps([kind, values], option=orjson.OPT_SORT_KEYS))
    return hashed.hexdigest()


def differences(one: Tree, other: Tree) -> list[str]:
    """The parts in which two whole trees differ, those outside the digest too."""
    parts = [field.name for field in fields(Tree) if field.name != "history"]
    found = [part for part in parts if getattr(one, part) != getattr(other, part)]
    in_order = attrgetter("id", "version")
    if sorted(one.history, key=in_order) != sorted(other.history, key=in_order):
        found.append("history")
    # Python holds 1, 1.0 and True equal; the digest does not.
    return found or (["content"] if digest(one) != digest(other) else [])
