"""A released event schema or migration never changes. A change needs a new version or a new migration."""

from compat.frozen import hash_frozen_files
from support.local import ROOT


def test_released_schemas_and_migrations_are_unchanged(release):
    pinned, today = release.load("frozen"), hash_frozen_files(ROOT)

    assert {"001_tree.sql", "treemem.remembered.v1.json"} <= pinned.keys()
    assert {name: today.get(name) for name in pinned} == pinned
