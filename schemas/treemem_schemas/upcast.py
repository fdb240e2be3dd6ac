"""Parses an event from JSON. An older version of a type is converted, or upcast, to the current version."""

import re
from typing import Any

from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Event, ExtendedEnvelope
from treemem_schemas.fields import validated
from treemem_schemas.registry import EVENT_TYPES, UPCASTERS

_TRACEPARENT = re.compile("00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")


def parse_event(value: Any) -> Event:
    """Validates a CloudEvent, or raises `InvalidInput`. An unknown type gives an event with no data."""
    if not isinstance(value, dict):
        raise InvalidInput("an event must be a JSON object")
    envelope = validated(ExtendedEnvelope, value)
    name, raw_data = envelope.type, envelope.data
    if name in UPCASTERS:
        name, upcast = UPCASTERS[name]
        raw_data = upcast(raw_data)
    data = validated(EVENT_TYPES[name], raw_data) if name in EVENT_TYPES else None
    traceparent = value.get("traceparent")  # A malformed one is ignored, as any unknown attribute is.
    return Event(
        envelope.id,
        name,
        envelope.tenant,
        envelope.space,
        envelope.agent,
        envelope.release,
        data,
        envelope.authid,
        envelope.utcoffset,
        traceparent=traceparent
        if isinstance(traceparent, str) and _TRACEPARENT.fullmatch(traceparent)
        else None,
    )
