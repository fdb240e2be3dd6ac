"""Reads Graphiti's entity edges. Each states a fact, and the period in which the fact held."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from treemem._files.facts import MAX_TTL_SECONDS
from treemem._files.readers.source import Shape, Source
from treemem._files.records import Item, Record, errors_on_line
from treemem_schemas.events import Remembered
from treemem_schemas.writes import make_event

_MARKERS = ("source_node_uuid", "valid_at", "invalid_at", "expired_at")


class _Results(Shape):
    edges: list[dict[str, Any]]


def recognises(record: Record) -> bool:
    """Returns whether a record is an edge, or a search's results with their `edges`."""
    match record.fields:
        case {"edges": [dict(edge), *_]} | edge:
            has_id = "uuid" in edge or "uuid_" in edge
            return has_id and "fact" in edge and not edge.keys().isdisjoint(_MARKERS)


def read(source: Source) -> Iterator[Item]:
    """Yields a memory for each edge that still holds."""
    for record in source.records():
        if "edges" not in record.fields:
            yield from _read_edge(record, source)
            continue
        for edge in source.parse(_Results, record).edges:
            yield from _read_edge(Record(record.line, edge), source)
        for name in ("nodes", "episodes", "communities"):
            if isinstance(others := record.fields.get(name), list):
                source.left_out[f"the graph's {name}"] += len(others)


def _read_edge(record: Record, source: Source) -> Iterator[Item]:
    line, edge = record.line, record.fields
    # Graphiti expires an edge as soon as it learns of its end, even if that is still to come.
    end = source.time(edge.get("invalid_at"), line)
    ttl = min((end - datetime.now(UTC)).total_seconds(), MAX_TTL_SECONDS) if end else None
    id_fields = [(name, str(edge[name])) for name in ("uuid", "uuid_") if edge.get(name)]
    if edge.get("expired_at") if ttl is None else ttl <= 0:
        source.left_out["invalidated facts"] += 1
        source.changes.ended.update(id_fields)
        return
    # The event keeps the id that the format `facts` gives the edge, so no earlier import is repeated.
    (item,) = source.facts([record])
    if isinstance(data := item.event.data, Remembered) and data.content:
        arguments = data.model_dump(exclude={"content"}, exclude_unset=True)
        arguments |= data.content.model_dump(exclude_unset=True)
        arguments["metadata"] = _without_vector(data.content.metadata or {})
        arguments |= {"at": source.time(edge.get("valid_at"), line) or data.at, "ttl": ttl}
        with errors_on_line(line):
            event = make_event(Remembered, source.tenant, source.params | arguments)
        source.changes.versions |= dict.fromkeys(id_fields, data.subject(item.event.id))
        yield Item(line, replace(item.event, data=event.data))


def _without_vector(fields: dict[str, Any]) -> dict[str, Any]:
    """Returns an edge's fields without its embedding, which some databases repeat among the attributes."""
    kept = {name: value for name, value in fields.items() if name != "fact_embedding"}
    if isinstance(kept.get("attributes"), dict):
        kept["attributes"] = _without_vector(kept["attributes"])
    return kept
