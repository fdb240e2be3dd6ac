"""Events to Kafka records and back."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import orjson
from pydantic_core import from_json

from treemem_events.codec.masking import masked
from treemem_events.routing import partition_of
from treemem_schemas.errors import InvalidInput
from treemem_schemas.event_limits import check_event
from treemem_schemas.events import Entry, Event
from treemem_schemas.limits import Limits
from treemem_schemas.position import Position
from treemem_schemas.prompt_injection import flag_injection
from treemem_schemas.upcast import parse_event


class Message(NamedTuple):
    key: bytes
    value: bytes


class Record(NamedTuple):
    position: Position
    time: datetime
    key: bytes | None
    value: bytes | None
    dead_letter_reason: str | None = None
    """Why it is a dead letter, in the archive, which does not keep the value of one."""


@dataclass(frozen=True, slots=True)
class DeadLetter:
    """A record that no space can fold. The reason may name a field of it, but quotes no value."""

    position: Position
    time: datetime
    key: str | None
    reason: str


def encode(event: Event, limits: Limits) -> Message:
    """The only way into the log, so it is here that the limits hold, and text is screened and masked."""
    if event.data is None:
        raise InvalidInput(f"this release does not know events of type {event.type}")
    check_event(event, limits)
    value = serialise(masked(flag_injection(event), limits.masks))
    limits.check("event_bytes", "the size of the event in bytes", len(value))
    return Message(event.key.encode(), value)


def serialise(event: Event) -> bytes:
    record: dict[str, object] = {
        "specversion": "1.0",
        "id": event.id,
        "source": "treemem",
        "type": event.type,
        "tenant": event.tenant,
        "space": event.space,
    }
    for name, value in (("agent", event.agent), ("release", event.release), ("authid", event.authid)):
        if value:
            record[name] = value
    record["data"] = (data := event.data) and data.__pydantic_serializer__.to_python(data, exclude_unset=True)
    return orjson.dumps(record, default=float)


def decode(record: Record, partitions: int) -> Entry | DeadLetter:
    try:
        return Entry(record.position, record.time, _read(record, partitions))
    except InvalidInput as error:
        key = record.key[:1024].decode(errors="replace").replace("\0", "\ufffd") if record.key else None
        return DeadLetter(record.position, record.time, key, str(error).replace("\0", "\ufffd"))


def _read(record: Record, partitions: int) -> Event:
    if record.dead_letter_reason:
        raise InvalidInput(record.dead_letter_reason)
    try:
        # Not orjson, which would round an integer beyond 64 bits to a float without a word.
        value = from_json(record.value or b"", allow_inf_nan=False)
    except ValueError as error:
        raise InvalidInput(f"not valid JSON: {error}") from None
    event = parse_event(value)
    key = event.key.encode()
    if record.key != key:
        raise InvalidInput(
            "the record's key is not the event's tenant/space; set it, and partition with murmur2_random"
        )
    if (right := partition_of(key, partitions)) != record.position.partition_number:
        raise InvalidInput(
            f"on partition {record.position.partition_number}, but its space lives on {right}; "
            "partition as Java does (librdkafka: partitioner=murmur2_random)"
        )
    return event
