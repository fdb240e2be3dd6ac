"""A space's history, as JSON Lines."""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import datetime

import orjson

from treemem_core.tree.erasure import scrubbed
from treemem_core.tree.importing import positions_in
from treemem_core.tree.state import Tree
from treemem_events.codec.json import serialise
from treemem_schemas import ids
from treemem_schemas.api.transfer import FORMAT_VERSION, HISTORY_FORMAT, HistoryHeader, is_importable
from treemem_schemas.events import Entry
from treemem_schemas.position import Position


def as_history(tree: Tree, entries: list[Entry], now: datetime) -> Iterator[bytes]:
    """`tree` is what the entries fold to. Nothing is left of those from before it was last erased whole."""
    journal = {line.position: line for line in tree.journal}
    kept = [entry for entry in entries if entry.position >= (tree.space.reset or "")]
    carried = [entry for entry in kept if is_importable(entry.event, journal[entry.position].outcome)]
    positions = [entry.position for entry in carried]

    def event_at(position: Position, before: Position) -> str | None:
        count = min(bisect_right(positions, position), bisect_right(positions, before) - 1)
        return carried[count - 1].event.id if count else None

    header = HistoryHeader(
        format=HISTORY_FORMAT,
        version=FORMAT_VERSION,
        id=ids.derive("history", *(entry.event.id for entry in carried)),
        tenant=tree.space.tenant,
        space=tree.space.name,
        exported_at=now,
        events=len(kept),
    )
    yield header.model_dump_json().encode() + b"\n"
    for entry in scrubbed(tree, kept):
        line, data = journal[entry.position], entry.event.data
        held = sorted(positions_in(data)) if data and is_importable(entry.event, line.outcome) else []
        fields = {
            "position": entry.position,
            "time": line.time,
            "outcome": line.outcome,
            "reason": line.reason,
            "refers": {str(position): event_at(position, entry.position) for position in held},
            "event": orjson.Fragment(serialise(entry.event)),
        }
        yield orjson.dumps({name: value for name, value in fields.items() if value}) + b"\n"
