"""Checks an event against the limits, before it is written to the log."""

from typing import Any

import orjson

from treemem_schemas.events import Event, Observed, Refilled
from treemem_schemas.fields import json_depth
from treemem_schemas.limits import Limits

_NAMES = ("space", "agent", "release", "task", "key", "name", "session")


def check_event(event: Event, limits: Limits) -> None:
    given = vars(event.data)
    names = event.space, event.agent, event.release, *map(given.get, _NAMES[3:])
    if max(map(len, filter(None, names))) > limits.name_chars:
        for what, name in zip(_NAMES, names, strict=True):
            limits.check_name(f"the {what}", name)
    if path := given.get("path"):
        limits.check("path_depth", "the depth of the path", path.count("/") + 1)
        limits.check_name("a part of the path", max(path.split("/"), key=len))
    if content := given.get("content"):
        text_limit = "observation_bytes" if isinstance(event.data, Observed | Refilled) else "memory_bytes"
        _check_content(vars(content), text_limit, limits)


def _check_content(content: dict[str, Any], text_limit: str, limits: Limits) -> None:
    for what in ("text", "reason"):
        if content.get(what) is not None:
            limits.check_text(text_limit, f"the {what}", content[what])
    for what in ("metadata", "result"):
        if content.get(what) is not None:
            limits.check("metadata_depth", f"the depth of the {what}", json_depth(content[what]))
            limits.check(
                "metadata_bytes", f"the size of the {what} in bytes", len(orjson.dumps(content[what]))
            )
    limits.check_name("the speaker", content.get("speaker"))
    for what, one in (("tags", "a tag"), ("entities", "an entity")):
        if names := content.get(what):
            limits.check("tags", f"the number of {what}", len(names))
            limits.check_name(one, max(names, key=len))
