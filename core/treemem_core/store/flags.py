"""Stores signs of poisoning: bursts of writes, and low-trust nodes that lead many recalls.

They are outside the tree, and each is shown for an hour.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime
from uuid import UUID

from treemem_core.store.database import Connection
from treemem_core.store.queries import query
from treemem_core.store.tables import space_id
from treemem_core.tree.state import Tree
from treemem_schemas.api import Flag
from treemem_schemas.registry import type_names


def count_writes(connection: Connection, trees: Mapping[UUID, Tree]) -> None:
    """Counts the trees' new journal lines by writer, and by the minute of the log's time."""
    counted_types = set(type_names(lambda spec: spec.counts_in_bursts))
    by_writer: dict[tuple[UUID, str], Counter[datetime]] = defaultdict(Counter)
    for space, tree in trees.items():
        counted = (line for line in tree.journal if line.type in counted_types and line.first)
        # The events of one append share their time.
        appends = Counter((line.agent or line.token_id or "", line.time) for line in counted)
        for (writer, time), count in appends.items():
            by_writer[space, writer][time.replace(second=0, microsecond=0)] += count
    rows = []
    for (space, writer), counts in by_writer.items():
        first, last, (peak, in_peak) = min(counts), max(counts), counts.most_common(1)[0]
        rows.append((space, writer, first, counts[first], last, counts[last], peak, in_peak))
    if rows:
        names = ("spaces", "writers", "firsts", "in_first", "lasts", "in_last", "peaks", "in_peak")
        columns = map(list, zip(*rows, strict=True))
        connection.execute(query("count_writes"), dict(zip(names, columns, strict=True)))


def note_dominant(
    connection: Connection, tenant: str, space: str, node_id: str, led: int, out_of: int
) -> None:
    """Records that a node was the first hit of `led` of the last `out_of` queries."""
    params = {"space": space_id(tenant, space), "id": node_id, "led": led, "out_of": out_of}
    connection.execute(query("note_dominant"), params)


def raised(connection: Connection, burst_writes: int, space: UUID | None = None) -> list[tuple[str, Flag]]:
    """Returns the flags of all spaces or of one, newest first, each with its tenant.

    `burst_writes` is how many writes in a minute make a burst.
    """
    sql = query("flags", only="WHERE space_id = %(space)s" if space else "")
    rows = connection.execute(sql, {"burst": burst_writes, "space": space})
    return [(tenant, Flag(**dict(zip(Flag.model_fields, row, strict=True)))) for tenant, *row in rows]
