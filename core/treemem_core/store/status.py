"""Figures about the whole database."""

from dataclasses import dataclass

from treemem_core.store import flags, upkeep
from treemem_core.store.backoffs import Hold, in_force
from treemem_core.store.database import Connection, scalar
from treemem_core.store.queries import query
from treemem_core.store.tables import DEAD_LETTERS, SPACES
from treemem_core.store.vectors import embedders
from treemem_core.tree.state import SpaceState
from treemem_events.codec import DeadLetter
from treemem_schemas.api.spaces import Flag


@dataclass(frozen=True)
class Totals:
    spaces: int
    parked_spaces: int
    dead_letters: int
    embed_backlog: int
    extract_backlog: int
    database_bytes: int
    counts: dict[str, int]
    embedders: list[str]
    holds: list[Hold]
    archives: list[upkeep.ArchiveState]
    pending_erasures: int
    erasure_seconds: float
    flags: list[tuple[str, Flag]]


def totals(connection: Connection, schema: str, burst: int) -> Totals:
    ((spaces, parked, dead, to_embed, to_extract, size),) = connection.execute(
        query("totals"), {"schema": schema}
    )
    counts: dict[str, int] = dict(connection.execute(query("summed_counts")).fetchall())
    return Totals(
        spaces,
        parked,
        dead,
        to_embed,
        to_extract,
        size,
        counts,
        embedders(connection),
        in_force(connection),
        upkeep.archives(connection, 0),
        len(upkeep.pending_scrubs(connection)),
        scalar(connection, "oldest_scrub"),
        flags.raised(connection, burst),
    )


def parked_spaces(connection: Connection, most: int) -> list[SpaceState]:
    return SPACES.select(connection, "parked_spaces", rows=most)


def dead_letters(connection: Connection, most: int) -> list[DeadLetter]:
    """Newest first."""
    return DEAD_LETTERS.select(connection, "dead_letters", rows=most)
