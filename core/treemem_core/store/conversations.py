"""Reads what a session holds, for comparing it with a conversation's whole history."""

from collections.abc import Collection
from typing import NamedTuple
from uuid import UUID

from treemem_core.store.database import Connection
from treemem_core.store.queries import query


class TurnRow(NamedTuple):
    """A turn without its content, and the id of the event that wrote it."""

    node_id: str
    role: str
    event_id: str
    has_content: bool
    is_copy: bool
    """Whether a fork has copied it. The event is then the one that wrote the original."""


def turns(connection: Connection, space: UUID, session: str | None, task: str | None) -> list[TurnRow]:
    """Returns a session's turns of every status, oldest first. With no session, they are the task's.

    If the task is a fork, its copies of turns count too, except those whose originals the session has.
    """
    if session and task:
        copies = "nodes.task = %(task)s AND nodes.copy_of IS NOT NULL"
        conversation = f"(nodes.session = %(session)s OR ({copies}))"
    elif session:
        conversation = "nodes.session = %(session)s"
    elif task:
        conversation = "nodes.session IS NULL AND nodes.task = %(task)s"
    else:
        conversation = "nodes.session IS NULL AND nodes.task IS NULL"
    sql = query("conversation_turns", conversation=conversation)
    params = {"space": space, "session": session, "task": task}
    rows = [TurnRow(*row) for row in connection.execute(sql, params)]
    originals = {row.event_id for row in rows if not row.is_copy}
    return [row for row in rows if not (row.is_copy and row.event_id in originals)]


def known_event_ids(connection: Connection, space: UUID, event_ids: Collection[str]) -> set[str]:
    """Returns those of the ids that the space's journal has."""
    rows = connection.execute(query("known_event_ids"), {"space": space, "ids": list(event_ids)})
    return {event_id for (event_id,) in rows}
