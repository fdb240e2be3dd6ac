"""Converts between events and their stored form, which is a CloudEvent in JSON."""

from collections.abc import Mapping

import orjson
from pydantic_core import from_json

from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Event
from treemem_schemas.upcast import parse_event


def serialise(event: Event) -> bytes:
    """Returns an event as JSON, without the fields that were never set. It neither checks nor masks."""
    envelope: dict[str, object] = {
        "specversion": "1.0",
        "id": event.id,
        "source": "treemem",
        "type": event.type,
        "tenant": event.tenant,
        "space": event.space,
    }
    for name, value in (
        ("agent", event.agent),
        ("release", event.release),
        ("authid", event.authid),
        ("traceparent", event.traceparent),
    ):
        if value:
            envelope[name] = value
    if event.utc_offset is not None:
        envelope["utcoffset"] = event.utc_offset
    envelope["data"] = None if event.data is None else event.data.model_dump(exclude_unset=True)
    return envelope_json(envelope)


def envelope_json(envelope: Mapping[str, object]) -> bytes:
    """Returns a CloudEvent's JSON, in no more memory than its length.

    orjson's own result keeps a buffer of 4 kB, and a batch or a segment holds thousands of these.
    """
    return bytes(memoryview(orjson.dumps(envelope, default=float)))


def deserialise(value: bytes) -> Event:
    """Parses JSON into an event. Raises `InvalidInput` if it is not a valid one."""
    try:
        # orjson would silently round an integer of more than 64 bits to a float.
        envelope = from_json(value, allow_inf_nan=False)
    except ValueError as error:
        raise InvalidInput(f"not valid JSON: {error}") from None
    return parse_event(envelope)
