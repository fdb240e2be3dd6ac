"""Reads the file of MCP's reference memory server, and the graph that its tool `read_graph` returns."""

from collections.abc import Iterator
from dataclasses import replace

from pydantic import Field

from treemem._files.readers.source import Shape, Source
from treemem._files.records import Item, Record, errors_on_line, fingerprint
from treemem_events.relations import relation_event
from treemem_schemas import ids


class _Entity(Shape):
    name: str
    kind: str = Field(alias="entityType")
    observations: list[str] = Field(default_factory=list)


class _Relation(Shape):
    subject: str = Field(alias="from")
    relation: str = Field(alias="relationType")
    object: str = Field(alias="to")


class _Graph(Shape):
    entities: list[_Entity]
    relations: list[_Relation]


def recognises(record: Record) -> bool:
    """Returns whether a record is an entity, a relation or a whole graph."""
    match record.fields:
        case {"entityType": _, "observations": list()} | {"from": _, "to": _, "relationType": _}:
            return True
        case {"entities": [{"entityType": _}, *_] | [], "relations": list()}:
            return True
    return False


def read(source: Source) -> Iterator[Item]:
    """Yields a memory for each observation and each relation. Their source is the agent."""
    return source.replacing(item for record in source.records() for item in _read_record(record, source))


def _read_record(record: Record, source: Source) -> Iterator[Item]:
    if "entities" in record.fields:
        graph = source.parse(_Graph, record)
    elif "from" in record.fields or record.fields.get("type") == "relation":
        graph = _Graph(entities=[], relations=[source.parse(_Relation, record)])
    else:
        graph = _Graph(entities=[source.parse(_Entity, record)], relations=[])
    for entity in graph.entities:
        texts = [f"{entity.name}: {text.strip()}" for text in entity.observations if text.strip()]
        shared = {"entities": [entity.name], "source": "agent", "entity_type": entity.kind}
        texts = texts or [f"{entity.name} ({entity.kind})"]
        yield from source.facts(Record(record.line, {"text": text, **shared}) for text in texts)
    for relation in graph.relations:
        with errors_on_line(record.line):
            arguments = source.params | dict(relation) | {"source": "agent"}
            event = relation_event(source.tenant, arguments, source.limits)
        digest = fingerprint(source.options.idempotency_key, event.data)
        yield Item(record.line, replace(event, id=ids.derive("relation", digest)))
