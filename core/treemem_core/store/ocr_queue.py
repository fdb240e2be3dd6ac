"""Stores the queue of turns whose images the `ocr` job has yet to look at."""

from collections.abc import Mapping
from typing import NamedTuple
from uuid import UUID

from treemem_core.store.database import Connection, scalar
from treemem_core.store.queries import node_keys, query
from treemem_core.store.tables import space_id
from treemem_core.tree.state import NodeState
from treemem_schemas.attachments import references_in

OCR = "ocr"
"""The name of the job, and of its queue."""


class QueuedTurn(NamedTuple):
    """An entry of the queue."""

    serial: int
    tenant: str
    space: str
    id: str


def image_hashes(node: NodeState) -> list[str]:
    """Returns the hashes of the images that a node refers to, if it is an observation."""
    references = references_in((node.content or {}).get("metadata")) if node.layer == "observation" else {}
    return [hash for hash, media_type in references.items() if media_type.startswith("image/")]


def enqueue(connection: Connection, changed: Mapping[tuple[UUID, str], NodeState]) -> None:
    """Queues those of these changed nodes that have images."""
    if keys := [key for key, node in changed.items() if image_hashes(node)]:
        hidden = [changed[key].status == "discarded" for key in keys]
        connection.execute(query("queue_for_ocr"), node_keys(keys) | {"hidden": hidden})


def any_due(connection: Connection) -> bool:
    """Returns whether a worker would find an entry to take."""
    return connection.execute(query("next_for_ocr", lock=""), prepare=False).fetchone() is not None


def take(connection: Connection, lease_seconds: float) -> QueuedTurn | None:
    """Returns the next entry, and keeps it from other workers for a while. `dequeue` removes it."""
    sql = query("next_for_ocr", lock="FOR UPDATE OF ocr_queue SKIP LOCKED")
    if not (row := connection.execute(sql, prepare=False).fetchone()):
        return None
    entry = QueuedTurn(*row)
    postpone(connection, entry, lease_seconds)
    return entry


def postpone(connection: Connection, entry: QueuedTurn, seconds: float) -> None:
    """Makes an entry due again in this many seconds."""
    connection.execute(query("postpone_ocr"), {"serial": entry.serial, "seconds": seconds})


def dequeue(connection: Connection, entry: QueuedTurn) -> None:
    """Removes an entry. Its serial alone would not do, since a rebuild may have given that to another."""
    params = {"serial": entry.serial, "space": space_id(entry.tenant, entry.space), "id": entry.id}
    connection.execute(query("dequeue_ocr"), params)


def count_left(connection: Connection, space: UUID) -> int:
    """Returns how many entries a space has, including those that a worker has taken."""
    return int(scalar(connection, "count_ocr_left", space=space))
