"""The digest covers the fields that rows had in 0.1.0, and no others."""

from dataclasses import make_dataclass
from types import SimpleNamespace

import pytest

from treemem_core.tree.digest import digest

NODE = """
    id parent_id path layer type key task agent session role source confidence importance pinned stated
    sources origins confirmations supersedes superseded_by merged at said_at valid_until created_at updated_at
    expires_at version last_version created_position position status screening copy_of archived_at
    absorbed_by purged content
"""
FIELDS = {
    "nodes": NODE,
    "history": NODE,
    "tasks": "id name status stage agent_stages node_count finished snapshot created_at updated_at",
    "claims": "id task key owner attempt effect_key state expires_at position content",
    "snapshots": "position task name stage node_count time",
}
# What release 0.1.0 gives for `tree_with()`.
RELEASED_DIGEST = "a77801a7a02163c298cc72d1533c1f8ec00a4712109eb4a842a960080b4dc6d3"


def tree_with(**changes):
    """Makes a tree with one row of each kind. `changes` gives a kind of row other values or more fields."""
    parts = {}
    for part, names in FIELDS.items():
        values = {name: f"{name} of {part}" for name in names.split()} | changes.get(part, {})
        row = make_dataclass("Row", values)(**values)
        parts[part] = [row] if part in ("history", "snapshots") else {row.id: row}
    return SimpleNamespace(**parts)


@pytest.mark.parametrize("part", FIELDS)
def test_a_new_field_changes_no_digest(part):
    assert digest(tree_with(**{part: {"added_later": "anything"}})) == RELEASED_DIGEST


@pytest.mark.parametrize("part", FIELDS)
def test_every_released_field_counts(part):
    digests = {name: digest(tree_with(**{part: {name: "changed"}})) for name in FIELDS[part].split()}

    assert [name for name, value in digests.items() if value == RELEASED_DIGEST] == []
