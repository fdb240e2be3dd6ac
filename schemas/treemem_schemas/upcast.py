"""Reads an event of any known version as the current version of its type."""

from collections.abc import Callable
from typing import Any

from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import KINDS, Envelope, Event
from treemem_schemas.fields import validated

# Old type -> (the next version's type, how its data becomes that version's). An upcaster validates
# as the old version did, keeps its outcome, and copes with blanked content.
UPCASTERS: dict[str, tuple[str, Callable[[Any], Any]]] = {}


def parse_event(value: Any) -> Event:
    if not isinstance(value, dict):
        raise InvalidInput("an event must be a JSON object")
    envelope = validated(Envelope, value)
    name, data = envelope.type, envelope.data
    while name in UPCASTERS:
        name, upcast = UPCASTERS[name]
        data = upcast(data)
    known = validated(KINDS[name], data) if name in KINDS else None
    return Event(
        envelope.id,
        name,
        envelope.tenant,
        envelope.space,
        envelope.agent,
        envelope.release,
        known,
        envelope.authid,
    )
