"""Reads OpenMemory's backup: `memories.json`, or the lines of `memories.jsonl`."""

from collections.abc import Iterator

from treemem._files.readers.source import Source
from treemem._files.records import Item, Record
from treemem_schemas.errors import InvalidInput

_STATES = ("active", "paused", "archived", "deleted")


def recognises(record: Record) -> bool:
    """Returns whether a record is a memory with a state and the app that wrote it."""
    fields = record.fields
    has_app = not fields.keys().isdisjoint(("app", "app_id", "app_name"))
    return has_app and {"id", "content"} <= fields.keys() and fields.get("state") in _STATES


def read(source: Source) -> Iterator[Item]:
    """Yields the active memories, each as the format `facts` reads it."""
    for record in _active_memories(source):
        (item,) = source.facts([record])
        # The backup's two files give a memory different fields, and so different nodes.
        source.changes.versions["id", str(record.fields.get("id"))] = item.event.subject or ""
        yield item


def _active_memories(source: Source) -> Iterator[Record]:
    for record in source.records():
        id, state = str(record.fields.get("id")), record.fields.get("state")
        if state not in _STATES:
            raise InvalidInput(f"line {record.line}: state: expected one of {', '.join(_STATES)}")
        if updated_at := source.time(record.fields.get("updated_at"), record.line):
            source.changes.updated[id] = updated_at
        if state == "active":
            source.left_out["categories, whose names are in memories.jsonl,"] += bool(
                record.fields.get("category_ids")
            )
            yield record
        else:
            source.left_out[f"{state} memories"] += 1
            source.changes.ended.add(("id", id))
