"""Checks an event against the limits, before it is written to the log."""

from typing import Any

import orjson

from treemem_schemas import ids
from treemem_schemas.data import NodeTexts
from treemem_schemas.events import Event, PassageStored, Planned, ProgressNoted
from treemem_schemas.fields import Model, json_depth
from treemem_schemas.limits import Limits

# The fields that hold a name which a user chose, in whichever event type has them.
_NAME_FIELDS = ("task", "key", "name", "session")
# What an error message calls one item of each list.
_ONE_OF = {"tags": "a tag", "entities": "an entity"}


def check_event(event: Event, limits: Limits) -> None:
    """Raises `InvalidInput` if one of an event's names, its path or its content is past a limit."""
    for what, name in (("space", event.space), ("agent", event.agent), ("release", event.release)):
        limits.check_name(f"the {what}", name)
    if event.data is None:
        return
    fields = vars(event.data)
    for what in _NAME_FIELDS:
        limits.check_name(f"the {what}", fields.get(what))
    if path := fields.get("path"):
        limits.check("path_depth", "the depth of the path", path.count("/") + 1)
        limits.check_name("a part of the path", max(path.split("/"), key=len))
    if isinstance(event.data, PassageStored):
        limits.check_name("the name, in which / and % count as three,", ids.escape_segment(event.data.name))
    if isinstance(event.data, Planned | ProgressNoted):
        limits.check("plan_steps", "the number of steps in the plan", len(event.data.steps))
        levels = max((step.number.count(".") + 1 for step in event.data.steps), default=0)
        limits.check("plan_levels", "the number of levels in the plan", levels)
    if isinstance(content := fields.get("content"), NodeTexts):
        for text in content.texts.values():
            limits.check_text("memory_bytes", "a step's title or a finding", text)
    elif content and event.data.SPEC.text_limit:
        _check_content(content, event.data.SPEC.text_limit, limits)


def _check_content(content: Model, text_limit: str, limits: Limits) -> None:
    """Checks each field by its kind: JSON as metadata, a list of strings as tags, and a string as a text."""
    for field, value in vars(content).items():
        # Extraction keeps its working data in `state`. It has no limit, or a refill could not give it back.
        if value is None or field == "state":
            continue
        if field == "speaker":
            limits.check_name("the speaker", value)
        elif isinstance(value, dict) or type(content).model_fields[field].annotation is Any:
            limits.check("metadata_depth", f"the depth of the {field}", json_depth(value))
            limits.check("metadata_bytes", f"the size of the {field} in bytes", len(orjson.dumps(value)))
        elif isinstance(value, list):
            limits.check("tags", f"the number of {field}", len(value))
            limits.check_name(
                _ONE_OF.get(field, f"one of the {field}"), max(map(str, value), key=len, default="")
            )
        elif isinstance(value, str):
            limits.check_text(text_limit, f"the {field}", value)
