"""Loads trees, or the parts of them that are needed, and saves what the fold changed."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar
from uuid import UUID

from treemem_core.store import arrays, extract_queue, flags
from treemem_core.store.database import Connection
from treemem_core.store.queries import query
from treemem_core.store.search import INDEX_COLUMNS, Columns, index
from treemem_core.store.tables import (
    CLAIMS,
    HISTORY,
    JOURNAL,
    NODES,
    OF_A_SPACE,
    SNAPSHOTS,
    SPACES,
    TASKS,
    USAGE,
    Table,
    space_id,
)
from treemem_core.tree.state import DropSnapshots, NodeState, SpaceState, Tree

R = TypeVar("R")
SpaceKey = tuple[str, str]
Wanted = Mapping[UUID, Collection[str]]

_BY_ID: dict[str, Table[Any]] = {"nodes": NODES, "usage": USAGE, "tasks": TASKS, "claims": CLAIMS}
_APPENDED: dict[str, Table[Any]] = {"history": HISTORY, "snapshots": SNAPSHOTS, "journal": JOURNAL}


def by_id(connection: Connection, table: Table[R], wanted: Wanted) -> Iterator[tuple[UUID, R]]:
    if pairs := [(space, id) for space, ids in wanted.items() for id in ids]:
        sql = query(
            "rows_by_id", table=table.name, columns=table.columns, only="AND first" * (table is JOURNAL)
        )
        for row in connection.execute(sql, arrays.pairs(pairs), binary=True):
            yield row[0], table.record(row[1:])


def load_spaces(connection: Connection, keys: Iterable[SpaceKey]) -> dict[UUID, Tree]:
    """Trees that hold nothing yet but their space's own record."""
    trees = {space_id(*key): Tree(SpaceState(tenant=key[0], name=key[1])) for key in keys}
    sql = query("spaces_by_id", columns=SPACES.columns)
    for row in connection.execute(sql, {"spaces": arrays.uuids([*trees])}, binary=True):
        trees[row[0]].space = SPACES.record(row[1:])
    return trees


def load_parts(
    connection: Connection, trees: Mapping[UUID, Tree], ids: Wanted, claim_ids: Wanted, event_ids: Wanted
) -> None:
    """Adds the records that have these ids, and the journal's first line for each of these events."""
    for space, wanted_ids in ids.items():
        trees[space].looked_up = set(wanted_ids)
    for space, node in by_id(connection, NODES, ids):
        trees[space].nodes[node.id] = node
    for space, line in by_id(connection, JOURNAL, event_ids):
        trees[space].seen[line.id] = line
    # A task has its branch's id, and usage its node's; a claim's id is no node's.
    of_nodes = {space: tree.nodes.keys() for space, tree in trees.items()}
    of_tasks = {
        space: [node.id for node in tree.nodes.values() if node.task and node.layer == "branch"]
        for space, tree in trees.items()
    }
    for part, wanted in (("usage", of_nodes), ("tasks", of_tasks), ("claims", claim_ids)):
        for space, record in by_id(connection, _BY_ID[part], wanted):
            getattr(trees[space], part)[record.id] = record


def load_linked(connection: Connection, tree: Tree, loaded: Tree, ids: set[str]) -> None:
    """Adds more nodes in the midst of a fold: to the tree, and to the copy of what was loaded."""
    if tree.looked_up is not None:
        tree.looked_up |= ids
    for part in ("nodes", "usage"):
        for _, record in by_id(connection, _BY_ID[part], {space_id(tree.space.tenant, tree.space.name): ids}):
            getattr(tree, part)[record.id] = getattr(loaded, part)[record.id] = record


def load_whole(connection: Connection, key: SpaceKey, *, journal: bool = True) -> Tree:
    ((space, tree),) = load_spaces(connection, [key]).items()
    for part, table in _BY_ID.items():
        setattr(
            tree,
            part,
            {record.id: record for record in table.select(connection, "rows_of_space", space=space)},
        )
    for part, table in _APPENDED.items():
        if journal or table is not JOURNAL:
            setattr(tree, part, table.select(connection, "rows_of_space", space=space))
    tree.seen = {line.id: line for line in tree.journal if line.first}
    return tree


def remember_loaded(tree: Tree) -> Tree:
    """A copy against which `save` can tell what changed: the fold replaces records and never edits them."""
    copies: dict[str, Any] = {part: dict(getattr(tree, part)) for part in _BY_ID}
    return replace(tree, space=replace(tree.space, extracted=dict(tree.space.extracted)), **copies)


def save(
    connection: Connection,
    partitions: Mapping[UUID, int],
    trees: Mapping[UUID, Tree],
    loaded: Mapping[UUID, Tree],
) -> None:
    """Writes what is in the trees and was not in them when they were loaded."""
    connection.execute(query("delete_spaces", table="spaces"), {"spaces": arrays.uuids([*trees])})
    spaces = [(tree.space, (space, partitions[space])) for space, tree in trees.items()]
    SPACES.insert(connection, spaces, space_id="uuid", partition="int4")

    for part, table in _BY_ID.items():
        changed, stale = [], []
        for space, tree in trees.items():
            before = getattr(loaded[space], part) if space in loaded else {}
            for id, record in getattr(tree, part).items():
                if before.get(id) is not record:
                    changed.append((space, record))
                    stale += [(space, id)] * (id in before)
        if stale:
            connection.execute(query("delete_by_id", table=table.name), arrays.pairs(stale))
        if table is NODES:
            _save_nodes(connection, trees, loaded, changed)
        else:
            rows = [(record, (space, trees[space].space.position)) for space, record in changed]
            table.insert(connection, rows, space_id="uuid", saved_at="text")

    for space, tree in trees.items():
        for cut in tree.deletions:
            if isinstance(cut, DropSnapshots):
                connection.execute(
                    query("drop_snapshots"), {"space": space, "task": cut.task, "before": cut.before}
                )
            elif cut.below:
                given = {"space": space, "ids": [*cut.below], "below": [*cut.below.values()]}
                connection.execute(query("empty_history"), given)
    for part, table in _APPENDED.items():
        added = [(record, (space,)) for space, tree in trees.items() for record in getattr(tree, part)]
        table.insert(connection, added, space_id="uuid")
    flags.count_writes(connection, trees)


def overwrite(connection: Connection, partition: int, tree: Tree) -> None:
    """Puts a whole tree in the place of whatever is stored for its space."""
    space = space_id(tree.space.tenant, tree.space.name)
    for table in OF_A_SPACE:
        connection.execute(query("delete_spaces", table=table), {"spaces": arrays.uuids([space])})
    connection.execute(query("note_refold"), {"space": space})
    save(connection, {space: partition}, {space: tree}, {})


def _save_nodes(
    connection: Connection,
    trees: Mapping[UUID, Tree],
    loaded: Mapping[UUID, Tree],
    changed: list[tuple[UUID, NodeState]],
) -> None:
    derived: list[tuple[UUID, NodeState, Columns]] = []

    def rows() -> Iterator[tuple[NodeState, tuple[Any, ...]]]:
        for space, node in changed:
            derived.append((space, node, columns := index(node)))
            yield node, (space, *columns)

    NODES.insert(connection, rows(), space_id="uuid", **INDEX_COLUMNS)
    extract_queue.follow(connection, trees, loaded, derived)
    if to_embed := [(space, node.id) for space, node in changed if node.content]:
        connection.execute(query("queue_embed_jobs"), arrays.pairs(to_embed))
