"""Replaces secrets in an event's content before it reaches the log, where it could not be edited.

`credentials`, `commands`, `form_fields`, `numbers` and `contacts` hold the rules, and `values` applies them.
"""

from collections.abc import Collection
from dataclasses import replace

from treemem_events.codec.masking.values import mask
from treemem_schemas.events import Event

__all__ = ["mask", "masked"]


def masked(event: Event, kinds: Collection[str]) -> Event:
    """Returns an event with these kinds of secret masked in its content, unless its type declares not to."""
    data, content = event.data, getattr(event.data, "content", None)
    if not (kinds and data and content and data.SPEC.masked):
        return event
    changed = {}
    for name, value in vars(content).items():
        if value and (masked_value := mask(value, kinds)) != value:
            changed[name] = masked_value
    if not changed:
        return event
    return replace(event, data=data.model_copy(update={"content": content.model_copy(update=changed)}))
