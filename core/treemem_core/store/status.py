"""Reads figures about the whole database."""

from dataclasses import dataclass

from treemem_core.store import backoffs, crashes, flags, projections, upkeep, vectors
from treemem_core.store.database import Connection, scalar
from treemem_core.store.queries import query
from treemem_core.store.tables import DEAD_LETTERS, SPACES
from treemem_core.tree.state import SpaceState
from treemem_events.codec import DeadLetter
from treemem_schemas.api import Flag


@dataclass(frozen=True)
class Totals:
    """Figures across all tenants. `treemem status` prints each whole number under its name here."""

    spaces: int
    parked_spaces: int
    dead_letters: int
    embed_backlog: int
    extract_backlog: int
    database_bytes: int
    counts: dict[str, int]
    """The sums of the spaces' own counts, such as `status:active` and `outcome:applied`."""
    projections: dict[str, projections.Backlog]
    set_aside: dict[str, int]
    embedders: list[str]
    backoffs: list[backoffs.Backoff]
    archives: list[upkeep.ArchiveState]
    pending_erasures: int
    erasure_seconds: float
    flags: list[tuple[str, Flag]]


def totals(connection: Connection, schema: str, burst_writes: int) -> Totals:
    """Returns the figures of a schema. `burst_writes` is how many writes in a minute raise a flag."""
    ((spaces, parked, dead, to_embed, to_extract, size),) = connection.execute(
        query("totals"), {"schema": schema}
    )
    return Totals(
        spaces=spaces,
        parked_spaces=parked,
        dead_letters=dead,
        embed_backlog=to_embed,
        extract_backlog=to_extract,
        database_bytes=size,
        counts=dict(connection.execute(query("summed_counts")).fetchall()),
        projections=projections.backlogs(connection),
        set_aside=crashes.counts(connection),
        embedders=vectors.embedders(connection),
        backoffs=backoffs.in_force(connection),
        archives=upkeep.archives(connection, 0),
        pending_erasures=len(upkeep.pending_scrubs(connection)),
        erasure_seconds=scalar(connection, "oldest_scrub"),
        flags=flags.raised(connection, burst_writes),
    )


def parked_spaces(connection: Connection, limit: int) -> list[SpaceState]:
    """Returns the spaces that wait for an operator."""
    return SPACES.select(connection, "parked_spaces", rows=limit)


def dead_letters(connection: Connection, limit: int) -> list[DeadLetter]:
    """Returns the latest dead letters, newest first."""
    return DEAD_LETTERS.select(connection, "dead_letters", rows=limit)
