"""Stores how far the archive and the erasures have got. If this is lost, upkeep checks it all again."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from treemem_core.store import trees
from treemem_core.store.database import Connection, scalar
from treemem_core.store.queries import query
from treemem_core.store.tables import NODES, SNAPSHOTS, TASKS, USAGE, space_id
from treemem_core.store.trees import SpaceKey
from treemem_core.tree.state import NodeState, Usage
from treemem_core.tree.upkeep_plan import Page, Plan, plan_in_pages
from treemem_schemas.api import Erasure
from treemem_schemas.policy import Policy
from treemem_schemas.position import Position

PAGE_NODES = 5000


class ArchiveState(NamedTuple):
    """What upkeep last found on a partition.

    `due` says that it is time to run again, and `unverified` that the whole archive is due to be checked.
    """

    partition: int
    archived_to: int
    problem: str | None
    due: bool
    unverified: bool


class Scrub(NamedTuple):
    """A space whose log still holds erased text, up to `position`. Scrubbing blanks it in the archive."""

    tenant: str
    space: str
    position: Position


def archives(connection: Connection, every_seconds: int) -> list[ArchiveState]:
    """Returns the state of each partition held, given that upkeep is to run once in `every_seconds`."""
    return [
        ArchiveState(*row) for row in connection.execute(query("archive_states"), {"seconds": every_seconds})
    ]


def note_archive(
    connection: Connection, partition: int, end: int | None, verified: bool, problem: str | None
) -> None:
    """Records a run of upkeep. `end` is the offset archived to, or None if the archive was not reached."""
    params = {"partition": partition, "end": end, "verified": verified, "problem": problem}
    connection.execute(query("note_archive"), params)


def spaces_due(connection: Connection, partition: int, unchanged_too: bool) -> list[tuple[str, str]]:
    """Returns the partition's spaces that have changed or have consolidation left to do, or all."""
    return connection.execute(query("spaces_due"), {"partition": partition, "all": unchanged_too}).fetchall()


def plan(connection: Connection, key: SpaceKey, policy: Policy, now: datetime, safe_before: str) -> Plan:
    """Plans a space's upkeep, as `plan_in_pages` does. The connection must see one snapshot throughout."""
    ((space, tree),) = trees.load_spaces(connection, [key]).items()
    tree.tasks = {task.id: task for task in TASKS.select(connection, "rows_of_space", space=space)}
    tree.snapshots = SNAPSHOTS.select(connection, "rows_of_space", space=space)
    first_page = _page(connection, space, None)

    def read_pages() -> Iterator[Page]:
        yield (page := first_page)
        while len(page.nodes) == PAGE_NODES:
            yield (page := _page(connection, space, page.nodes[-1]))

    return plan_in_pages(tree, read_pages, policy, now, safe_before)


def usage_of(connection: Connection, space: UUID, node_ids: Collection[str]) -> dict[str, Usage]:
    """Returns the usage of those nodes that have any, by id."""
    return {usage.id: usage for _, usage in trees.by_id(connection, USAGE, {space: node_ids})}


def _page(connection: Connection, space: UUID, after: NodeState | None) -> Page:
    """Returns the nodes that were created next, but for those that have been erased or purged for good."""
    position, node_id = (after.created_position, after.id) if after else ("", "")
    params = {"space": space, "position": position, "id": node_id, "rows": PAGE_NODES}
    sql = query("nodes_for_upkeep", columns=NODES.columns.replace("content", "NULL"))
    nodes, sizes = [], {}
    for size, *row in connection.execute(sql, params, binary=True):
        nodes.append(NODES.record(row))
        sizes[nodes[-1].id] = size
    return Page(nodes, usage_of(connection, space, sizes.keys()), sizes)


def pending_scrubs(connection: Connection, partition: int | None = None) -> list[Scrub]:
    """Returns the spaces whose log holds erased text, on one partition or on all."""
    rows = connection.execute(query("pending_scrubs"), {"partition": partition})
    return [Scrub(tenant, name, Position(position)) for tenant, name, position in rows]


def note_scrub(connection: Connection, scrub: Scrub) -> None:
    """Records that a space's erased text is gone from the log, up to the scrub's position."""
    params = {"space": space_id(scrub.tenant, scrub.space), "position": scrub.position}
    connection.execute(query("note_scrub"), params)


def last_scrub_before(connection: Connection, partitions: list[int], moment: datetime) -> datetime | None:
    """Returns the log's time at the end of these partitions' latest finished scrub before a moment."""
    time: datetime | None = scalar(connection, "last_scrub_before", partitions=partitions, moment=moment)
    return time


def erasures(connection: Connection, space: UUID) -> list[Erasure]:
    """Returns a space's erasures, each with whether the log's copies are gone too."""
    rows = connection.execute(query("erasures"), {"space": space})
    return [Erasure(id=id, position=position, time=time, done=done) for id, position, time, done in rows]


def sweep_vectors(connection: Connection, tenant: str) -> None:
    """Deletes the vectors of texts that no node of the tenant has any more."""
    connection.execute(query("sweep_vectors"), {"tenant": tenant})
