"""What awaits extraction, and when that is due. The queue follows the fold, so a rebuild makes it again."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from uuid import UUID

from treemem_core.languages.rules import asks_to_remember
from treemem_core.settings import ExtractionSettings
from treemem_core.store import arrays
from treemem_core.store.database import Connection, scalar
from treemem_core.store.queries import query
from treemem_core.store.search import Columns
from treemem_core.tree.state import NodeState, Tree
from treemem_schemas.events import Finished, SessionEnded
from treemem_schemas.events.worker_events import Job
from treemem_schemas.position import Position

# What a task read reaches the log a little after the read, and reflection has to see it.
REFLECTION_DELAY_SECONDS = 3.0
_CLOSING = (SessionEnded.TYPE, Finished.TYPE)


class Due(NamedTuple):
    tenant: str
    space: str
    partition: int
    job: Job


class Queued(NamedTuple):
    """`id` is a node's, or a finished task's."""

    position: Position
    id: str


def follow(
    connection: Connection,
    trees: Mapping[UUID, Tree],
    loaded: Mapping[UUID, Tree],
    changed: list[tuple[UUID, NodeState, Columns]],
) -> None:
    """Brings the queue into line with what a fold has changed."""
    rows: list[tuple[Any, ...]] = []
    for space, node, columns in changed:
        old = loaded[space].nodes.get(node.id) if space in loaded else None
        rows += [(space, job, at, node.id, delay) for job, at, delay in _work_for(node, old, columns)]
    for space, tree in trees.items():
        before = loaded.get(space) or Tree(tree.space)
        rows += [
            (space, "progress", task.finished, task.id, REFLECTION_DELAY_SECONDS)
            for task in tree.tasks.values()
            if task.finished and task.finished != getattr(before.tasks.get(task.id), "finished", None)
        ]
        for job, position in tree.space.extracted.items() - before.space.extracted.items():
            connection.execute(
                query("dequeue_extractions"), {"space": space, "job": job, "position": position}
            )
    if rows := [row for row in rows if row[2] > trees[row[0]].space.extracted.get(row[1], "")]:
        spaces, *texts, delays = zip(*rows, strict=True)
        given = dict(zip(("jobs", "positions", "ids"), map(arrays.texts, texts), strict=True))
        connection.execute(
            query("queue_extractions"), given | {"spaces": arrays.uuids(spaces), "delays": [*delays]}
        )
    for space, tree in trees.items():
        if any(line.type in _CLOSING and line.outcome == "applied" for line in tree.journal):
            hurry(connection, space, reflections_too=False)


def _work_for(
    node: NodeState, old: NodeState | None, columns: Columns
) -> Iterator[tuple[Job, str, float | None]]:
    """Each job that has to read a changed node, from which position, and how soon if it is urgent."""
    if not node.stated:
        return
    is_turn = node.layer == "observation"
    if node.status == "active" and not (old and old.stated == node.stated):
        asked = is_turn and node.role == "user" and asks_to_remember((node.content or {}).get("text", ""))
        if is_turn or columns.topic is not None:
            yield "facts", node.stated, 0.0 if asked else None
    if is_turn and node.task and node.status != "archived" and not node.purged:
        yield "progress", node.position, 0.0 if old else None  # a summary must not keep what was forgotten


def hurry(connection: Connection, space: UUID, reflections_too: bool) -> bool:
    """Makes all of a space's work due now. False if it already was."""
    return bool(
        connection.execute(query("hurry_extractions"), {"space": space, "all": reflections_too}).rowcount
    )


def any_hurried(connection: Connection) -> bool:
    return bool(scalar(connection, "any_hurried_extraction"))


def any_due(connection: Connection, settings: ExtractionSettings) -> bool:
    """Stops at the first that it finds, however long the queue is."""
    return bool(_due(connection, settings, 1, None, "space_id, job"))


def due(
    connection: Connection, settings: ExtractionSettings, most: int, space: UUID | None = None
) -> list[Due]:
    """Progress needs no model and so comes first; then what is hurried; then what has waited longest."""
    return _due(connection, settings, most, space, "job DESC, hurried DESC, since")


def _due(
    connection: Connection, settings: ExtractionSettings, most: int, space: UUID | None, order: str
) -> list[Due]:
    sql = query("due_extractions", only="WHERE space_id = %(space)s" if space else "", order=order)
    given = {"turns": settings.turns, "idle": settings.idle_seconds, "rows": most, "space": space}
    return [Due(*row) for row in connection.execute(sql, given)]


def queued(connection: Connection, space: UUID, job: Job, most: int) -> list[Queued]:
    """The oldest rows, up to one that has asked to wait. Those of one event are never parted."""
    rows = connection.execute(query("queued_extractions"), {"space": space, "job": job, "rows": most})
    found = []
    for position, id, waits in rows:
        if waits:
            break
        found.append(Queued(Position(position), id))
    return found


def left(connection: Connection, space: UUID, position: Position) -> dict[str, int]:
    return dict(connection.execute(query("extractions_left"), {"space": space, "position": position}))
