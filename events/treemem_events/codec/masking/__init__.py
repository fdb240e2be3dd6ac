"""Replaces secrets in an event's content before it reaches the log, where it could not be edited.

`credentials`, `prose`, `commands`, `form_fields`, `numbers` and `contacts` hold the rules. `values` applies
them, and `report` tells what they replaced.
"""

from collections.abc import Collection
from dataclasses import replace

from treemem_events.codec.masking.report import masked_kinds
from treemem_events.codec.masking.values import mask
from treemem_schemas.events import Event

__all__ = ["mask", "masked", "masked_kinds"]


def masked(event: Event, kinds: Collection[str]) -> Event:
    """Returns an event with these kinds of secret masked in its content, unless its type declares not to.

    The result's `masked` names the kinds that were found.
    """
    data, content = event.data, getattr(event.data, "content", None)
    if not (kinds and data and content and data.SPEC.masked):
        return event
    changed, found = {}, set(event.masked)
    for name, value in vars(content).items():
        if value and (masked_value := mask(value, kinds)) != value:
            changed[name] = masked_value
            found |= masked_kinds(value, masked_value)
    if not changed:
        return event
    masked_data = data.model_copy(update={"content": content.model_copy(update=changed)})
    return replace(event, data=masked_data, masked=tuple(sorted(found)))
