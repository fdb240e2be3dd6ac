"""Gives a turn the text and the metadata with which it is stored."""

import re
from collections.abc import Mapping
from typing import Any

from treemem_schemas.events import Event, Observed
from treemem_schemas.messages.media import InlineData, replace_inline_data
from treemem_schemas.messages.parts import Link
from treemem_schemas.messages.turns import Turn
from treemem_schemas.writes import make_event

# The text that is stored for a message that has none.
EMPTY = "(empty)"
# The text has each tool call's arguments in full. In the metadata, a message's calls share this many.
_METADATA_ARGUMENT_CHARS = 40_000


def make_observation(
    turn: Turn, tenant: str, shared: Mapping[str, Any], inline: dict[str, InlineData] | None = None
) -> Event:
    """Returns a turn's event, with the `shared` arguments of `observe`. Its calls follow its text."""
    attachments: list[str] = []
    lines, calls = [], []
    for part in turn.content:
        if isinstance(part, Link):
            attachments.append(part.address)
            lines.append(f"[{part.address}]")
        else:
            lines.append(replace_inline_data(part, attachments, inline))
    for call in turn.calls:
        arguments = replace_inline_data(call.arguments, attachments, inline)
        lines.append(f"{call.name}({arguments})")
        shortened = arguments[: _METADATA_ARGUMENT_CHARS // len(turn.calls)]
        calls.append({"id": call.id, "name": call.name, "arguments": shortened})

    text = "\n".join(filter(None, lines))
    fields = {"text": text if text.strip() else EMPTY, "role": turn.role, "speaker": turn.speaker or None}
    metadata = _without_empty({"tool_calls": calls, "attachments": attachments})
    if result := turn.result:
        metadata |= _without_empty({"name": result.name, "is_error": result.is_error})
        metadata["tool_call_id"] = result.call_id
    if turn.is_from_web:
        fields["source"] = "web"
    if not turn.extract:
        fields["extract"] = False
    return make_event(Observed, tenant, {**shared, **fields, "metadata": metadata or None})


def text_without_calls(text: str, calls: list[str]) -> str:
    """Returns a stored message's text without the tool calls at its end. `calls` are the tools' names."""
    start = re.search(rf"^{re.escape(calls[0])}\(", text, re.MULTILINE) if calls else None
    return text[: start.start()] if start else text


def _without_empty(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
