"""Loads trees, or the parts of them that a batch needs, and saves what the fold has changed."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar
from uuid import UUID

from treemem_core.store import crashes, extract_queue, flags, projections, tables
from treemem_core.store.database import Connection
from treemem_core.store.queries import node_keys, query
from treemem_core.store.tables import Table, space_id
from treemem_core.tree.copying import copy_with
from treemem_core.tree.state import DropSnapshots, SpaceState, Tree

R = TypeVar("R")
SpaceKey = tuple[str, str]
"""A tenant, and the name of one of its spaces."""
IdsBySpace = Mapping[UUID, Collection[str]]

# The attributes of a `Tree` and their tables: those whose records are replaced by id, and those that grow.
_KEYED_PARTS: dict[str, Table[Any]] = {
    "nodes": tables.NODES,
    "usage": tables.USAGE,
    "tasks": tables.TASKS,
    "claims": tables.CLAIMS,
}
_APPENDED_PARTS: dict[str, Table[Any]] = {
    "history": tables.HISTORY,
    "snapshots": tables.SNAPSHOTS,
    "journal": tables.JOURNAL,
}


def by_id(connection: Connection, table: Table[R], wanted: IdsBySpace) -> Iterator[tuple[UUID, R]]:
    """Yields the records that have these ids, each with its space. In the journal, an event's first line."""
    if keys := [(space, record_id) for space, ids in wanted.items() for record_id in ids]:
        condition = "AND first" if table is tables.JOURNAL else ""
        sql = query("rows_by_id", table=table.name, columns=table.columns, only=condition)
        for row in connection.execute(sql, node_keys(keys), binary=True):
            yield row[0], table.record(row[1:])


def delete_by_id(connection: Connection, table: Table[Any], keys: Sequence[tuple[UUID, str]]) -> None:
    """Deletes the rows that have these spaces and ids."""
    if keys:
        connection.execute(query("delete_by_id", table=table.name), node_keys(keys))


def load_spaces(connection: Connection, keys: Iterable[SpaceKey]) -> dict[UUID, Tree]:
    """Returns a tree for each space that holds only the space's own record, or a new one if it has none."""
    trees = {space_id(tenant, name): Tree(SpaceState(tenant=tenant, name=name)) for tenant, name in keys}
    sql = query("spaces_by_id", columns=tables.SPACES.columns)
    for row in connection.execute(sql, {"spaces": list(trees)}, binary=True):
        trees[row[0]].space = tables.SPACES.record(row[1:])
    return trees


def load_parts(
    connection: Connection,
    trees: Mapping[UUID, Tree],
    node_ids: IdsBySpace,
    claim_ids: IdsBySpace,
    event_ids: IdsBySpace,
) -> None:
    """Adds to the trees these nodes with their usage and tasks, these claims, and these events' outcomes."""
    for space, ids in node_ids.items():
        trees[space].looked_up = set(ids)
    for space, node in by_id(connection, tables.NODES, node_ids):
        trees[space].nodes[node.id] = node
    for space, line in by_id(connection, tables.JOURNAL, event_ids):
        trees[space].seen[line.id] = line
    # A usage record has the id of its node, and a task has the id of its branch.
    usage_ids = {space: tree.nodes.keys() for space, tree in trees.items()}
    task_ids = {
        space: [node.id for node in tree.nodes.values() if node.task and node.layer == "branch"]
        for space, tree in trees.items()
    }
    for part, wanted in (("usage", usage_ids), ("tasks", task_ids), ("claims", claim_ids)):
        for space, record in by_id(connection, _KEYED_PARTS[part], wanted):
            getattr(trees[space], part)[record.id] = record


def load_linked(connection: Connection, tree: Tree, baseline: Tree, ids: set[str]) -> None:
    """Loads more nodes in the middle of a fold, into both the tree and its baseline."""
    assert tree.looked_up is not None, "a whole tree has nothing more to load"
    tree.looked_up |= ids
    wanted = {space_id(tree.space.tenant, tree.space.name): ids}
    for part in ("nodes", "usage"):
        for _, record in by_id(connection, _KEYED_PARTS[part], wanted):
            getattr(tree, part)[record.id] = getattr(baseline, part)[record.id] = record


def load_whole(connection: Connection, key: SpaceKey, *, journal: bool = True) -> Tree:
    """Returns a space's whole tree, with or without its journal."""
    ((space, tree),) = load_spaces(connection, [key]).items()
    for part, table in _KEYED_PARTS.items():
        records = table.select(connection, "rows_of_space", space=space)
        setattr(tree, part, {record.id: record for record in records})
    for part, table in _APPENDED_PARTS.items():
        if journal or table is not tables.JOURNAL:
            setattr(tree, part, table.select(connection, "rows_of_space", space=space))
    tree.seen = {line.id: line for line in tree.journal if line.first}
    return tree


def baseline_of(tree: Tree) -> Tree:
    """Returns a shallow copy of a tree as it was loaded, against which `save` finds what has changed.

    A shallow copy is enough because the fold replaces records and never edits them.
    """
    copies = {part: dict(getattr(tree, part)) for part in _KEYED_PARTS}
    return copy_with(tree, space=copy_with(tree.space, extracted=dict(tree.space.extracted)), **copies)


def save(
    connection: Connection,
    trees: Mapping[UUID, Tree],
    baselines: Mapping[UUID, Tree],
    partitions: Mapping[UUID, int],
    first_positions: Mapping[UUID, str],
) -> None:
    """Writes what the trees hold beyond their baselines, and queues the changed nodes for other jobs.

    `first_positions` gives the first event of each space that these changes stem from.
    """
    if not trees:
        return
    connection.execute(query("delete_spaces", table="spaces"), {"spaces": list(trees)})
    spaces = {space: [tree.space] for space, tree in trees.items()}
    tables.SPACES.insert_by_space(connection, spaces, partition=("int4", partitions))
    for part, table in _KEYED_PARTS.items():
        changed: dict[UUID, list[Any]] = {}
        replaced: list[tuple[UUID, str]] = []
        for space, tree in trees.items():
            before = getattr(baselines[space], part)
            changed[space] = [new for id, new in getattr(tree, part).items() if before.get(id) is not new]
            replaced += [(space, new.id) for new in changed[space] if new.id in before]
        delete_by_id(connection, table, replaced)
        table.insert_by_space(connection, changed)
        if table is tables.NODES:
            leaves = {space: [n for n in nodes if n.layer != "branch"] for space, nodes in changed.items()}
            ids = {space: [node.id for node in nodes] for space, nodes in leaves.items()}
            projections.enqueue(connection, ids, first_positions)
            extract_queue.follow_fold(connection, trees, baselines, leaves)
    for space in sorted(trees):  # projections lock their checkpoints in this order too
        _apply_deletions(connection, space, trees[space], first_positions)
    for part, table in _APPENDED_PARTS.items():
        table.insert_by_space(connection, {space: getattr(tree, part) for space, tree in trees.items()})
    flags.count_writes(connection, trees)


def overwrite(connection: Connection, partition: int, tree: Tree) -> None:
    """Replaces whatever is stored for a space with a whole tree."""
    space = space_id(tree.space.tenant, tree.space.name)
    projections.discard(connection, space)
    for table in tables.SPACE_TABLES:
        connection.execute(query("delete_spaces", table=table), {"spaces": [space]})
    if tree.space.reset:
        crashes.drop_erased(connection, space, tree.space.reset)
    connection.execute(query("note_refold"), {"space": space})
    empty = Tree(SpaceState(tenant=tree.space.tenant, name=tree.space.name))
    save(connection, {space: tree}, {space: empty}, {space: partition}, {space: projections.BEFORE_ALL})


def _apply_deletions(connection: Connection, space: UUID, tree: Tree, positions: Mapping[UUID, str]) -> None:
    """Deletes the snapshots and the past content that the fold could not reach in a partly loaded tree."""
    for deletion in tree.deletions:
        if isinstance(deletion, DropSnapshots):
            params = {"space": space, "task": deletion.task, "before": deletion.before}
            connection.execute(query("drop_snapshots"), params)
        elif below := deletion.below:
            connection.execute(
                query("empty_history"), {"space": space, "ids": list(below), "below": list(below.values())}
            )
            # A node that loses all of its past content was erased or purged.
            if emptied := [node_id for node_id, version in below.items() if version is None]:
                projections.discard(connection, space, emptied)
                # A node that was erased before has not changed now, and so has not been queued yet.
                projections.enqueue(connection, {space: emptied}, positions)
