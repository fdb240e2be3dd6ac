"""Exports a space's history as JSON Lines."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import islice
from operator import attrgetter, itemgetter
from typing import NamedTuple

import orjson

from treemem_core.attachments import surviving_hashes
from treemem_core.projections import spilling
from treemem_core.projections.spilling import SpillingList
from treemem_core.runtime import Runtime
from treemem_core.tree.erasure import scrub, with_journal_lines
from treemem_core.tree.importing import positions_in
from treemem_core.tree.state import Tree
from treemem_events.blobs import SpaceBlobs
from treemem_events.codec.json import serialise
from treemem_schemas import ids
from treemem_schemas.api import (
    FORMAT_VERSION,
    HISTORY_FORMAT,
    VERSION_WITH_ATTACHMENTS,
    HistoryHeader,
    HistoryHeaderWithAttachments,
    is_importable,
)
from treemem_schemas.errors import Conflict
from treemem_schemas.events import Entry
from treemem_schemas.position import Position


class StoredAttachment(NamedTuple):
    """An attachment to export, and where to read it."""

    blobs: SpaceBlobs
    sha256: str

    def as_line(self) -> bytes:
        """Reads the attachment, and returns its line of the history."""
        if (base64 := self.blobs.read_base64(self.sha256)) is None:
            raise Conflict("an attachment was erased during the export")
        return orjson.dumps({"sha256": self.sha256, "base64": base64}) + b"\n"


def stored_attachments(runtime: Runtime, tree: Tree, entries: Sequence[Entry]) -> list[StoredAttachment]:
    """Lists the attachments that a space's nodes refer to, and whose bytes the store has."""
    if not (runtime.settings.archive and (hashes := surviving_hashes(tree, entries))):
        return []
    blobs = runtime.archive.blobs(tree.space.tenant, tree.space.name)
    stored = {upload.sha256 for upload in blobs.uploads() if upload.is_complete}
    return [StoredAttachment(blobs, hash) for hash in hashes if hash in stored]


def as_history(
    tree: Tree, entries: Sequence[Entry], now: datetime, attachments: Sequence[StoredAttachment] = ()
) -> Iterator[bytes]:
    """Yields a header, a line for each attachment, then a line for each event, without erased content.

    `tree` is what the entries fold to. The events from before the space was last erased whole are left out.

    Positions differ in the log that imports the file. So for each position in an event, its line's `refers`
    gives the id of an event, by which the importer finds the new position.
    """
    since_reset = entries[bisect_left(entries, tree.space.reset or "", key=attrgetter("position")) :]
    # The position and the id of each importable event.
    importable = SpillingList(
        (entry.position, entry.event.id)
        for entry, line in with_journal_lines(tree, since_reset)
        if line and is_importable(entry.event, line.outcome)
    )
    # These narrow a search down to a part of the list, which may have to be read from its file.
    landmarks = [position for position, _ in islice(importable, 0, None, spilling.PAGE_ITEMS)]

    def last_importable_id(position: Position, before: Position) -> str | None:
        """Returns the id of the last importable event at or before `position`, and before `before`."""
        search, bound = (bisect_right, position) if position < before else (bisect_left, before)
        if not (page := search(landmarks, bound)):
            return None
        start, stop = (page - 1) * spilling.PAGE_ITEMS, min(page * spilling.PAGE_ITEMS, len(importable))
        return importable[search(importable, bound, start, stop, key=itemgetter(0)) - 1][1]

    header = HistoryHeader(
        format=HISTORY_FORMAT,
        version=FORMAT_VERSION,
        id=ids.derive_from("history", (event_id for _, event_id in importable)),
        tenant=tree.space.tenant,
        space=tree.space.name,
        exported_at=now,
        events=len(since_reset),
    )
    if attachments:
        added = {"version": VERSION_WITH_ATTACHMENTS, "attachments": len(attachments)}
        header = HistoryHeaderWithAttachments.model_validate(header.model_dump() | added)
    yield header.model_dump_json().encode() + b"\n"
    yield from (attachment.as_line() for attachment in attachments)
    for written, line in with_journal_lines(tree, since_reset):
        assert line, "a space that is not parked has a line for each event"
        entry = scrub(tree, written, line)
        data = entry.event.data
        referred = sorted(positions_in(data)) if data and is_importable(entry.event, line.outcome) else []
        fields = {
            "position": entry.position,
            "time": line.time,
            "outcome": line.outcome,
            "reason": line.reason,
            "refers": {str(position): last_importable_id(position, entry.position) for position in referred},
            "event": orjson.Fragment(serialise(replace(entry.event, traceparent=None))),
        }
        yield orjson.dumps({name: value for name, value in fields.items() if value}) + b"\n"
