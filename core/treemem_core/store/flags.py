"""Signs of poisoning. They are outside the tree, and each is shown for an hour."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime
from itertools import groupby
from typing import Any
from uuid import UUID

from treemem_core.store.database import Connection
from treemem_core.store.queries import query
from treemem_core.store.tables import space_id
from treemem_core.tree.state import Tree
from treemem_schemas.api.spaces import Flag
from treemem_schemas.registry import type_names


def count_writes(connection: Connection, trees: Mapping[UUID, Tree]) -> None:
    """Counts the journal's new lines by writer, and by the minute of the log's time."""
    counted_types = set(type_names(lambda spec: spec.counts_in_bursts))
    minutes: dict[tuple[UUID, str], Counter[datetime]] = defaultdict(Counter)
    for space, tree in trees.items():
        lines = [line for line in tree.journal if line.type in counted_types and line.first]
        for (writer, time), run in groupby(
            lines, lambda line: (line.agent or line.token_id or "", line.time)
        ):
            minutes[space, writer][time.replace(second=0, microsecond=0)] += len([*run])
    if rows := [
        (
            *writer,
            min(counts),
            counts[min(counts)],
            max(counts),
            counts[max(counts)],
            *counts.most_common(1)[0],
        )
        for writer, counts in minutes.items()
    ]:
        names = ("spaces", "writers", "firsts", "in_first", "lasts", "in_last", "peaks", "in_peak")
        given = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
        connection.execute(query("count_writes"), given)


def note_dominant(
    connection: Connection, tenant: str, space: str, node_id: str, led: int, out_of: int
) -> None:
    given = {"space": space_id(tenant, space), "id": node_id, "led": led, "out_of": out_of}
    connection.execute(query("note_dominant"), given)


def raised(connection: Connection, burst: int, space: UUID | None = None) -> list[tuple[str, Flag]]:
    """Each with its tenant, newest first. `burst` is how many writes in a minute make one."""
    sql = query("flags", only="WHERE space_id = %(space)s" if space else "")
    rows: list[tuple[Any, ...]] = connection.execute(sql, {"burst": burst, "space": space}).fetchall()
    return [(tenant, Flag(**dict(zip(Flag.model_fields, row, strict=True)))) for tenant, *row in rows]
