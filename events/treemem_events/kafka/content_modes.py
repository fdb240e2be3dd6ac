"""Implements the two *content modes* in which a Kafka record can hold a CloudEvent.

In structured mode, which treemem writes, the value is the whole event. In binary mode the value is only the
event's data, and each other attribute is a header named `ce_<attribute>`. The reader converts such a record
to structured mode, so the fold, the archive and erasure never meet a header.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import orjson
from pydantic_core import from_json

from treemem_events.codec import Record
from treemem_events.codec.json import envelope_json
from treemem_events.epochs import EPOCH_OPENED, Epoch
from treemem_events.topics import BINARY_MODE_ATTRIBUTE
from treemem_schemas.errors import InvalidInput

STRUCTURED_HEADERS = [("content-type", b"application/cloudevents+json; charset=UTF-8")]
# The type of the control event that says from which offsets on an epoch of release 0.1.0 takes binary mode.
BINARY_MODE_ENABLED = "treemem.binary_mode_enabled.v1"
_PREFIX = "ce_"

Headers = Sequence[tuple[str, bytes | None]]


def binary_mode_starts(control_events: Iterable[dict[str, Any]], epoch: Epoch) -> list[int] | None:
    """Returns the first offset of each partition that may be in binary mode, or None if none may yet.

    Release 0.1.0 made dead letters of such records. Those must stay dead letters, or a replay would give
    another tree than the one that was folded and archived.
    """
    for event in control_events:
        if event["type"] == EPOCH_OPENED and event["data"]["number"] == epoch.number:
            if event.get(BINARY_MODE_ATTRIBUTE):
                return [0] * epoch.partitions
        elif event["type"] == BINARY_MODE_ENABLED and event["data"]["epoch"] == epoch.number:
            return list(event["data"]["offsets"])
    return None


def is_binary(headers: Headers) -> bool:
    """Tells whether a record's headers say that it is in binary mode."""
    by_name = dict(headers)
    is_structured = (by_name.get("content-type") or b"").lower().startswith(b"application/cloudevents")
    return f"{_PREFIX}specversion" in by_name and not is_structured


def to_structured(record: Record, headers: Headers) -> Record:
    """Converts a record from binary mode. One that cannot be converted will decode as a dead letter."""
    try:
        return Record(
            record.position, record.time, record.key, _whole_event(record.value or b"null", headers)
        )
    except InvalidInput as error:
        return Record(record.position, record.time, record.key, record.value, str(error))


def _whole_event(value: bytes, headers: Headers) -> bytes:
    """Returns the JSON of the event that has this value as its data, and these headers as its attributes."""
    try:
        data = from_json(value, allow_inf_nan=False)
    except ValueError:
        raise InvalidInput("the data of an event in binary mode must be JSON") from None
    if isinstance(data, dict) and "specversion" in data:
        return value  # It is a whole event already, whose producer repeated its attributes as headers.
    try:
        event: dict[str, Any] = {
            name.removeprefix(_PREFIX): text.decode()
            for name, text in headers
            if name.startswith(_PREFIX) and text is not None
        }
    except UnicodeDecodeError:
        raise InvalidInput("a ce_ header is not in UTF-8") from None
    if re.fullmatch(r"-?[0-9]{1,9}", event.get("utcoffset", "")):  # the one attribute that is not a string
        event["utcoffset"] = int(event["utcoffset"])
    # The data's bytes are kept as they are, so that no number in them is rounded.
    return envelope_json(event | {"data": orjson.Fragment(value)})
