"""The ocr job: reads the text in a turn's images, and appends it as an observation from a tool.

The turn is that observation's origin, so erasing the turn erases the text. The fold does not hide the text
when the turn is forgotten, so this job does that too, with or without the `ocr` extra.
"""

import logging
import time
from collections.abc import Iterator
from uuid import UUID

from treemem_core.models import ocr
from treemem_core.runtime import Runtime
from treemem_core.store import ocr_queue, trees
from treemem_core.store.database import Connection
from treemem_core.store.ocr_queue import OCR, QueuedTurn
from treemem_core.store.tables import JOURNAL, NODES, space_id
from treemem_core.tree.state import NodeState
from treemem_events.codec import encode
from treemem_schemas import ids
from treemem_schemas.attachments import IMAGE_TEXT_KEY
from treemem_schemas.errors import InvalidInput, Unavailable
from treemem_schemas.events import Data, ForgottenV2, Observed, RestoredV2
from treemem_schemas.writes import make_event

SLICE_SECONDS = 1.0
MAX_IMAGES_PER_TURN = 20
# If a worker dies, its turn is due again this long after it began its last image.
_LEASE_SECONDS = ocr.DEADLINE_SECONDS + 30
_RETRY_SECONDS = 30
_MAX_BYTES_PER_CHAR = 4

log = logging.getLogger(__name__)


def read_images(runtime: Runtime) -> None:
    """Works on queued turns for a time slice, and queues the job again if there may be more."""
    deadline = time.monotonic() + SLICE_SECONDS
    while read_next_turn(runtime):
        if time.monotonic() > deadline:
            runtime.enqueue(OCR)
            return


def read_next_turn(runtime: Runtime) -> bool:
    """Brings the texts of one queued turn's images up to date. Returns False if no turn is due."""
    with runtime.database.write() as connection:
        entry = ocr_queue.take(connection, _LEASE_SECONDS)
    if not entry:
        return False
    try:
        for kind, arguments in _writes_for(runtime, entry):
            event = make_event(kind, entry.tenant, arguments | {"space": entry.space})
            runtime.writer.append([encode(event, runtime.settings.limits)])
    except Unavailable:
        with runtime.database.write() as connection:
            ocr_queue.postpone(connection, entry, _RETRY_SECONDS)
        raise
    with runtime.database.write() as connection:
        ocr_queue.dequeue(connection, entry)
    return True


def _writes_for(runtime: Runtime, entry: QueuedTurn) -> Iterator[tuple[type[Data], dict[str, object]]]:
    """Yields the type and the arguments of each write that a turn's images call for."""
    space = space_id(entry.tenant, entry.space)
    with runtime.database.read() as connection:
        if not (turn := _load(connection, space, entry.id)):
            return
        original_id = _original_id(connection, space, turn)
    for hash in ocr_queue.image_hashes(turn)[:MAX_IMAGES_PER_TURN]:
        # A fork's copy of a turn gets the key of its original, and so finds the fork's copy of the text.
        key = IMAGE_TEXT_KEY + ids.derive(original_id, hash)
        branch = ids.task_path(turn.task) if turn.task else ids.session_path(turn.session)
        with runtime.database.read() as connection:
            text_node = _load(connection, space, ids.keyed_id(branch, key))
            was_hidden_here = text_node is not None and _was_hidden_here(connection, space, text_node)
        if text_node is None:
            if turn.status == "active" and (text := _read(runtime, entry, hash)):
                yield Observed, _text_arguments(turn, key, hash, text)
            continue
        edit = {"id": text_node.id, "version": text_node.version}
        if turn.status == "discarded" and text_node.status not in ("discarded", "erased"):
            yield ForgottenV2, edit | {"idempotency_key": _hiding_key(text_node.id, text_node.version)}
        elif turn.status == "active" and was_hidden_here:
            yield RestoredV2, edit | {"idempotency_key": f"{key}\0{turn.id}\0shown\0{text_node.version}"}


def _read(runtime: Runtime, entry: QueuedTurn, hash: str) -> str:
    """Returns the text in an image, or "" if it has none or cannot be read."""
    if not (ocr.is_installed() and runtime.settings.archive):
        return ""
    with runtime.database.write() as connection:
        ocr_queue.postpone(connection, entry, _LEASE_SECONDS)
    if not (image := runtime.archive.blobs(entry.tenant, entry.space).read(hash)):
        return ""
    try:
        text = ocr.read_text(image).strip()
    except InvalidInput as error:
        details = {"tenant": entry.tenant, "space": entry.space, "id": entry.id, "cause": str(error)}
        log.warning("an image could not be read", extra=details)
        return ""
    return text[: runtime.settings.limits.observation_bytes // _MAX_BYTES_PER_CHAR]


def _text_arguments(turn: NodeState, key: str, hash: str, text: str) -> dict[str, object]:
    """Returns the arguments of the observation that holds an image's text. Encoding masks and screens it."""
    return {
        "text": text,
        "role": "tool",
        "source": "web" if turn.source == "web" else "tool",
        "extract": False,
        "metadata": {"image": hash, "turn": turn.id},
        "key": key,
        "version": 0,
        "origins": [{"id": turn.id, "version": turn.version}],
        "task": turn.task,
        "session": turn.session,
        "agent": turn.agent,
        "at": turn.at,
        # The fold rejects the text if the turn has changed, so the next try must be another write.
        "idempotency_key": f"{key}\0{turn.id}\0{turn.version}",
    }


def _hiding_key(text_id: str, version: int) -> str:
    """Returns the idempotency key with which this job forgets one version of a text."""
    return f"image-text-hidden\0{text_id}\0{version}"


def _was_hidden_here(connection: Connection, space: UUID, text_node: NodeState) -> bool:
    """Returns whether this job was the one to forget a text. What a user has forgotten must stay so."""
    if text_node.status != "discarded":
        return False
    event_id = ids.derive("idempotent", _hiding_key(text_node.id, text_node.version - 1))
    return any(line.outcome == "applied" for _, line in trees.by_id(connection, JOURNAL, {space: [event_id]}))


def _original_id(connection: Connection, space: UUID, turn: NodeState) -> str:
    """Returns the id of the turn that forks have copied this one from, or else its own."""
    while turn.copy_of and (original := _load(connection, space, turn.copy_of)):
        turn = original
    return turn.id


def _load(connection: Connection, space: UUID, node_id: str) -> NodeState | None:
    return next((node for _, node in trees.by_id(connection, NODES, {space: [node_id]})), None)
