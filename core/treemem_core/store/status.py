"""Reads figures about the whole database."""

from collections import Counter
from collections.abc import Sequence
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


def combined(parts: Sequence[Totals]) -> Totals:
    """Returns the figures of several databases together."""
    backlogs = {name: [part.projections[name] for part in parts] for name in parts[0].projections}
    flagged = [flag for part in parts for flag in part.flags]
    return Totals(
        spaces=sum(part.spaces for part in parts),
        parked_spaces=sum(part.parked_spaces for part in parts),
        dead_letters=sum(part.dead_letters for part in parts),
        embed_backlog=sum(part.embed_backlog for part in parts),
        extract_backlog=sum(part.extract_backlog for part in parts),
        database_bytes=sum(part.database_bytes for part in parts),
        counts=sum((Counter(part.counts) for part in parts), Counter[str]()),
        projections={name: _combined_backlog(each) for name, each in backlogs.items()},
        set_aside=sum((Counter(part.set_aside) for part in parts), Counter[str]()),
        embedders=list(dict.fromkeys(model for part in parts for model in part.embedders)),
        backoffs=list(dict.fromkeys(backoff for part in parts for backoff in part.backoffs)),
        archives=sorted({state.partition: state for part in parts for state in part.archives}.values()),
        pending_erasures=sum(part.pending_erasures for part in parts),
        erasure_seconds=max(part.erasure_seconds for part in parts),
        flags=sorted(flagged, key=lambda tenant_and_flag: tenant_and_flag[1].time, reverse=True),
    )


def _combined_backlog(backlogs: Sequence[projections.Backlog]) -> projections.Backlog:
    nodes, background_nodes, lag_seconds = zip(*backlogs, strict=True)
    return projections.Backlog(sum(nodes), sum(background_nodes), max(lag_seconds))


def parked_spaces(connection: Connection, limit: int) -> list[SpaceState]:
    """Returns the spaces that wait for an operator."""
    return SPACES.select(connection, "parked_spaces", rows=limit)


def dead_letters(connection: Connection, limit: int) -> list[DeadLetter]:
    """Returns the latest dead letters, newest first."""
    return DEAD_LETTERS.select(connection, "dead_letters", rows=limit)
