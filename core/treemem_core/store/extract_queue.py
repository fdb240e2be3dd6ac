"""Tracks which nodes await extraction, and when a space's extraction is due.

The fold fills the queue without reading any text, so a rebuild makes it again. The search projection,
which does read the text, then removes the memories that need no extraction, and hurries the turns that
ask to be remembered.

When extraction is restarted, the queue gets a single entry that stands for all of the earlier nodes, and
`queued` reads them from the tree a batch at a time. So a restart costs the fold the same in any space.

`store.projections` explains why a queue is searched with `prepare=False`.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple
from uuid import UUID

import orjson

from treemem_core.settings import ExtractionSettings
from treemem_core.store.database import Connection, scalar
from treemem_core.store.queries import node_keys, query
from treemem_core.tree.state import NodeState, SpaceState, Tree
from treemem_schemas import ids
from treemem_schemas.events import Finished, SessionEnded
from treemem_schemas.events.worker_events import Job
from treemem_schemas.position import Position

REFLECTION_DELAY_SECONDS = 3.0
"""What a task has read reaches the log a little after the read, and reflection has to see it."""

_CLOSING_TYPES = (SessionEnded.TYPE, Finished.TYPE)
_RESTART_ID = ids.derive("restart")  # no node has it


class Due(NamedTuple):
    """A space in which one of the extraction jobs is due."""

    tenant: str
    space: str
    partition: int
    job: Job


class Queued(NamedTuple):
    """An entry of the queue. `id` is a node's, a finished task's, or one that marks a restart."""

    position: Position
    id: str


class _NewEntry(NamedTuple):
    """An entry to add. It is due after `delay_seconds` or, with None, when enough turns have gathered."""

    job: Job
    position: str
    id: str
    delay_seconds: float | None


def follow_fold(
    connection: Connection,
    trees: Mapping[UUID, Tree],
    baselines: Mapping[UUID, Tree],
    changed: Mapping[UUID, list[NodeState]],
) -> None:
    """Queues what a fold has changed, and removes the entries that its extraction results cover."""
    entries: dict[str, list[_NewEntry]] = {}
    for space, tree in trees.items():
        before = baselines[space]
        new = [one for node in changed[space] for one in _entries_for(node, before.nodes.get(node.id))]
        new += [
            _NewEntry("progress", task.finished, task.id, REFLECTION_DELAY_SECONDS)
            for task in tree.tasks.values()
            if task.finished and task.finished != getattr(before.tasks.get(task.id), "finished", None)
        ]
        if tree.space.restarted and tree.space.restarted != before.space.restarted:
            new.append(_NewEntry("facts", tree.space.restarted, _RESTART_ID, 0.0))
        # The lessons of one task share an entry.
        if needed := [one for one in dict.fromkeys(new) if _needs_entry(one, tree.space)]:
            entries[space.hex] = needed
        for job, position in tree.space.extracted.items() - before.space.extracted.items():
            params = {"space": space, "job": job, "position": position}
            connection.execute(query("dequeue_extractions"), params, prepare=False)
    if entries:
        connection.execute(
            query("queue_extractions"), {"entries": orjson.dumps(entries, default=tuple).decode()}
        )
    for space, tree in trees.items():
        if any(line.type in _CLOSING_TYPES and line.outcome == "applied" for line in tree.journal):
            hurry(connection, space, reflections_too=False)


def _needs_entry(entry: _NewEntry, space: SpaceState) -> bool:
    """Returns whether a job has yet to read a position, and would not find it by itself after a restart."""
    is_covered = entry.job == "facts" and entry.position < (space.restarted or "")
    return not is_covered and entry.position > space.extracted.get(entry.job, "")


def _entries_for(node: NodeState, old: NodeState | None) -> Iterator[_NewEntry]:
    """Yields an entry for each job that has to read a changed node."""
    if not node.stated:
        # An LLM may explain new lessons. That is the facts job's work, so that no summary waits for it. A
        # lesson's last source is its latest task, and the version with the explanation keeps its `at`.
        is_lesson = node.type == "experience" and node.status == "active" and node.sources
        if is_lesson and not (old and (old.at, old.sources) == (node.at, node.sources)):
            yield _NewEntry("facts", node.position, node.sources[-1], 0.0)
        return
    if node.status == "active" and not (old and old.stated == node.stated):
        yield _NewEntry("facts", node.stated, node.id, None)
    if node.layer == "observation" and node.task and node.status != "archived" and not node.purged:
        # A turn that has changed is urgent, since a summary must not keep what was forgotten.
        yield _NewEntry("progress", node.position, node.id, 0.0 if old else None)


def hurry_facts(connection: Connection, turns: Sequence[tuple[UUID, Queued]]) -> None:
    """Makes the extraction of facts due now, up to each of these turns."""
    if turns:
        connection.execute(query("hurry_facts"), _as_params(turns), prepare=False)


def dequeue_facts(connection: Connection, memories: Sequence[tuple[UUID, Queued]]) -> None:
    """Removes memories from the queue of facts. If one was hurried, the entries left take that over."""
    if memories:
        removed = connection.execute(query("dequeue_facts"), _as_params(memories), prepare=False).fetchall()
        for space in {space for space, was_hurried in removed if was_hurried}:
            hurry(connection, space, reflections_too=False)


def _as_params(entries: Sequence[tuple[UUID, Queued]]) -> Mapping[str, object]:
    keys = node_keys([(space, entry.id) for space, entry in entries])
    return keys | {"positions": [str(entry.position) for _, entry in entries]}


def hurry(connection: Connection, space: UUID, reflections_too: bool) -> bool:
    """Makes all of a space's extraction due now. Returns False if it already was."""
    params = {"space": space, "all": reflections_too}
    return bool(connection.execute(query("hurry_extractions"), params, prepare=False).rowcount)


def any_hurried(connection: Connection) -> bool:
    """Returns whether any entry has been made due without waiting for more turns."""
    return bool(scalar(connection, "any_hurried_extraction"))


def any_due(connection: Connection, settings: ExtractionSettings) -> bool:
    """Returns whether any space is due. It stops at the first that it finds, however long the queue is."""
    return bool(_due(connection, settings, 1, None, order="space_id, job"))


def due(
    connection: Connection, settings: ExtractionSettings, limit: int, space: UUID | None = None
) -> list[Due]:
    """Returns the jobs that are due, in all spaces or in one.

    Progress needs no model, so it comes first; then come the hurried jobs, then the rest. In each group,
    every tenant's longest-waiting job comes before any tenant's second, and tenants are in random order.
    """
    place_in_tenant = "row_number() OVER (PARTITION BY tenant, job, hurried ORDER BY since)"
    return _due(connection, settings, limit, space, f"job DESC, hurried DESC, {place_in_tenant}, random()")


def _due(
    connection: Connection, settings: ExtractionSettings, limit: int, space: UUID | None, order: str
) -> list[Due]:
    sql = query("due_extractions", only="WHERE space_id = %(space)s" if space else "", order=order)
    params = {"turns": settings.turns, "idle": settings.idle_seconds, "rows": limit, "space": space}
    return [Due(*row) for row in connection.execute(sql, params, prepare=False)]


def queued(connection: Connection, space: UUID, job: Job, up_to: str, limit: int) -> list[Queued]:
    """Returns a job's oldest entries up to a position, stopping before one whose delay has not passed.

    The entries of one event stay together, even if that exceeds `limit`.
    """
    params = {"space": space, "job": job, "up_to": up_to, "rows": limit}
    if job == "facts" and (backlog := _to_read_again(connection, space, limit)):
        return [entry for entry in backlog if entry.position <= up_to]
    entries = []
    for position, entry_id, delayed in connection.execute(query("queued_extractions"), params, prepare=False):
        if delayed:
            break
        entries.append(Queued(Position(position), entry_id))
    return entries


def _to_read_again(connection: Connection, space: UUID, limit: int) -> list[Queued]:
    """Returns the next nodes from before a restart, and after the last of them the restart's own entry."""
    restart = connection.execute(query("unfinished_restart"), {"space": space}).fetchone()
    if not restart:
        return []
    params = {"space": space, "after": restart[0], "before": restart[1], "rows": limit}
    rows = connection.execute(query("stated_between"), params, prepare=False)
    entries = [Queued(Position(position), node_id) for position, node_id in rows]
    return entries if len(entries) >= limit else [*entries, Queued(Position(restart[1]), _RESTART_ID)]


def count_left(connection: Connection, space: UUID, position: Position) -> dict[str, int]:
    """Returns how many entries each job still has in a space, up to a position."""
    return dict(connection.execute(query("extractions_left"), {"space": space, "position": position}))


def note_traces(connection: Connection, traced: Sequence[tuple[UUID, str, str]]) -> None:
    """Stores the `traceparent` of some entries. Each item is a space, a position and that value."""
    columns = map(list, zip(*traced, strict=True))
    params = dict(zip(("spaces", "positions", "traceparents"), columns, strict=True))
    connection.execute(query("note_extraction_traces"), params, prepare=False)


def traces(connection: Connection, space: UUID, job: Job, up_to: str) -> list[str]:
    """Returns the `traceparent` of each traced write that a job has yet to read, up to a position."""
    rows = connection.execute(query("extraction_traces"), {"space": space, "job": job, "up_to": up_to})
    return [traceparent for (traceparent,) in rows]
