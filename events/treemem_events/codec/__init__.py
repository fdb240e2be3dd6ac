"""Encodes events as messages for the log, and decodes the log's records back into events."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from treemem_events import tracing
from treemem_events.codec.json import deserialise, serialise
from treemem_events.codec.masking import masked
from treemem_events.routing import partition_of
from treemem_schemas.errors import InvalidInput
from treemem_schemas.event_limits import check_event
from treemem_schemas.events import Entry, Event
from treemem_schemas.limits import Limits
from treemem_schemas.position import Position
from treemem_schemas.prompt_injection import flag_injection

_MAX_DEAD_LETTER_KEY_BYTES = 1024
_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Message(NamedTuple):
    """An encoded event that is ready to be appended. Its key is `tenant/space`."""

    key: bytes
    value: bytes


class Record(NamedTuple):
    """What the log holds at one position. Any producer may have written it, so it may not be an event."""

    position: Position
    time: datetime
    """When the log appended it."""
    key: bytes | None
    value: bytes | None
    dead_letter_reason: str | None = None
    """Why it is a dead letter, if its value cannot show that. The archive keeps this instead of the value."""


@dataclass(frozen=True, slots=True)
class DeadLetter:
    """A record that is not a valid event of any space. The reason may name a field, but quotes no value."""

    position: Position
    time: datetime
    key: str | None
    reason: str


@lru_cache(maxsize=16)  # The records of one append share their time.
def time_from_milliseconds(milliseconds: int) -> datetime:
    """Converts a Unix timestamp in milliseconds to UTC, without the rounding of a float."""
    return _UNIX_EPOCH + timedelta(milliseconds=milliseconds)


def encode(event: Event, limits: Limits) -> Message:
    """Checks an event against the limits, flags prompt injection, masks sensitive text, and serialises it.

    Every event that treemem writes passes through here, so no writer can skip one of these steps.
    """
    return encode_and_report(event, limits)[0]


def encode_and_report(event: Event, limits: Limits) -> tuple[Message, tuple[str, ...]]:
    """Does what `encode` does, and also returns the kinds of secret that were masked."""
    if event.data is None:
        raise InvalidInput(f"this release does not know events of type {event.type}")
    check_event(event, limits)
    event = masked(flag_injection(event), limits.masks)
    if not event.traceparent and (traceparent := tracing.current_traceparent()):
        event = replace(event, traceparent=traceparent)
    value = serialise(event)
    limits.check("event_bytes", "the size of the event in bytes", len(value))
    return Message(event.key.encode(), value), event.masked


def decode(record: Record, partition_count: int) -> Entry | DeadLetter:
    """Returns a record's event with its position and time, or a dead letter that says what is wrong."""
    try:
        return Entry(record.position, record.time, _event_of(record, partition_count))
    except InvalidInput as error:
        key = None
        if record.key:
            key = _without_nul(record.key[:_MAX_DEAD_LETTER_KEY_BYTES].decode(errors="replace"))
        return DeadLetter(record.position, record.time, key, _without_nul(str(error)))


def _event_of(record: Record, partition_count: int) -> Event:
    """Parses a record, and checks that it has the key and the partition of its event's space."""
    if record.dead_letter_reason:
        raise InvalidInput(record.dead_letter_reason)
    event = deserialise(record.value or b"")
    key = event.key.encode()
    if record.key != key:
        raise InvalidInput(
            "the record's key is not the event's tenant/space; set it, and partition with murmur2_random"
        )
    if (expected := partition_of(key, partition_count)) != record.position.partition_number:
        raise InvalidInput(
            f"on partition {record.position.partition_number}, but its space lives on {expected}; "
            "partition as Java does (librdkafka: partitioner=murmur2_random)"
        )
    return event


def _without_nul(text: str) -> str:
    """Replaces NUL characters, which Postgres cannot store."""
    return text.replace("\0", "\ufffd")
