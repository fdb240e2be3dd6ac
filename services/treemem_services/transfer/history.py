"""Exports a space's history as JSON Lines."""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import datetime

import orjson

from treemem_core.tree.erasure import scrubbed
from treemem_core.tree.importing import positions_in
from treemem_core.tree.state import Tree
from treemem_events.codec.json import serialise
from treemem_schemas import ids
from treemem_schemas.api import FORMAT_VERSION, HISTORY_FORMAT, HistoryHeader, is_importable
from treemem_schemas.events import Entry
from treemem_schemas.position import Position


def as_history(tree: Tree, entries: list[Entry], now: datetime) -> Iterator[bytes]:
    """Yields a header, then a line for each event, without erased content. `tree` is what they fold to.

    The events from before the space was last erased whole are left out.

    Positions differ in the log that imports the file. So for each position in an event, its line's `refers`
    gives the id of an event, by which the importer finds the new position.
    """
    journal = {line.position: line for line in tree.journal}
    since_reset = [entry for entry in entries if entry.position >= (tree.space.reset or "")]
    importable = [
        entry for entry in since_reset if is_importable(entry.event, journal[entry.position].outcome)
    ]
    positions = [entry.position for entry in importable]

    def last_importable_id(position: Position, before: Position) -> str | None:
        """Returns the id of the last importable event at or before `position`, and before `before`."""
        count = min(bisect_right(positions, position), bisect_right(positions, before) - 1)
        return importable[count - 1].event.id if count else None

    header = HistoryHeader(
        format=HISTORY_FORMAT,
        version=FORMAT_VERSION,
        id=ids.derive("history", *(entry.event.id for entry in importable)),
        tenant=tree.space.tenant,
        space=tree.space.name,
        exported_at=now,
        events=len(since_reset),
    )
    yield header.model_dump_json().encode() + b"\n"
    for entry in scrubbed(tree, since_reset):
        line, data = journal[entry.position], entry.event.data
        referred = sorted(positions_in(data)) if data and is_importable(entry.event, line.outcome) else []
        fields = {
            "position": entry.position,
            "time": line.time,
            "outcome": line.outcome,
            "reason": line.reason,
            "refers": {str(position): last_importable_id(position, entry.position) for position in referred},
            "event": orjson.Fragment(serialise(entry.event)),
        }
        yield orjson.dumps({name: value for name, value in fields.items() if value}) + b"\n"
