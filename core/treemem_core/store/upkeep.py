"""How far the archive and the erasures have got. If this is lost, upkeep checks it all again."""

from typing import NamedTuple
from uuid import UUID

from treemem_core.store import trees
from treemem_core.store.database import Connection
from treemem_core.store.queries import query
from treemem_core.store.tables import NODES, SNAPSHOTS, TASKS, USAGE, space_id
from treemem_core.tree.state import Tree
from treemem_schemas.api.lifecycle import Erasure
from treemem_schemas.position import Position


class ArchiveState(NamedTuple):
    partition: int
    archived_to: int
    problem: str | None
    due: bool
    unverified: bool


class Scrub(NamedTuple):
    """A space whose log holds erased text up to `position`."""

    tenant: str
    space: str
    position: Position


def archives(connection: Connection, every_seconds: int) -> list[ArchiveState]:
    return [
        ArchiveState(*row) for row in connection.execute(query("archive_states"), {"seconds": every_seconds})
    ]


def note_archive(
    connection: Connection, partition: int, end: int | None, verified: bool, problem: str | None
) -> None:
    given = {"partition": partition, "end": end, "verified": verified, "problem": problem}
    connection.execute(query("note_archive"), given)


def spaces_to_tend(connection: Connection, partition: int, unchanged_too: bool) -> list[tuple[str, str]]:
    return connection.execute(
        query("spaces_to_tend"), {"partition": partition, "all": unchanged_too}
    ).fetchall()


def outline(connection: Connection, tenant: str, name: str) -> tuple[Tree, dict[str, int]]:
    """A space without its content, its past or what is done with, and the size of each node's content."""
    ((space, tree),) = trees.load_spaces(connection, [(tenant, name)]).items()
    tree.nodes = {node.id: node for node in NODES.select(connection, "nodes_to_tend", bare=True, space=space)}
    tree.usage = {usage.id: usage for usage in USAGE.select(connection, "rows_of_space", space=space)}
    tree.tasks = {task.id: task for task in TASKS.select(connection, "rows_of_space", space=space)}
    tree.snapshots = SNAPSHOTS.select(connection, "rows_of_space", space=space)
    return tree, dict(connection.execute(query("content_sizes"), {"space": space}).fetchall())


def pending_scrubs(connection: Connection, partition: int | None = None) -> list[Scrub]:
    rows = connection.execute(query("pending_scrubs"), {"partition": partition})
    return [Scrub(tenant, name, Position(position)) for tenant, name, position in rows]


def note_scrub(connection: Connection, scrub: Scrub) -> None:
    given = {"space": space_id(scrub.tenant, scrub.space), "position": scrub.position}
    connection.execute(query("note_scrub"), given)


def erasures(connection: Connection, space: UUID) -> list[Erasure]:
    rows = connection.execute(query("erasures"), {"space": space})
    return [Erasure(id=id, position=position, time=time, done=done) for id, position, time, done in rows]


def sweep_vectors(connection: Connection, tenant: str) -> None:
    """Deletes the vectors of texts that no node of the tenant has any more."""
    connection.execute(query("sweep_vectors"), {"tenant": tenant})
