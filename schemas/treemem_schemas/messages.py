"""Turns OpenAI chat messages into observations."""

import re
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any

import orjson

from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Event, Observed
from treemem_schemas.writes import make_event

# The text that is stored for a message that has none.
EMPTY = "(empty)"
# The text has each tool call's arguments in full. In the metadata, a message's calls share this many.
_METADATA_ARGUMENT_CHARS = 40_000
_INLINE_DATA = re.compile(r"data:((?:image|audio|video|application)/[\w.+-]{1,60});base64,([A-Za-z0-9+/=]*)")


def observations(messages: Sequence[Any], tenant: str, shared: Mapping[str, Any]) -> list[Event]:
    """Returns an event for each message, with the `shared` arguments of `observe`.

    If one message is bad, it raises `InvalidInput` and returns no event at all.
    """
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Sequence):
        raise InvalidInput("messages: expected a list of chat messages")
    events = []
    for number, message in enumerate(messages):
        key = shared.get("idempotency_key")
        own_key = {"idempotency_key": f"{key}\0{number}"} if key else {}
        try:
            arguments = {**shared, **own_key, **_observe_arguments(_as_mapping(message))}
            events.append(make_event(Observed, tenant, arguments))
        except InvalidInput as error:
            raise InvalidInput(f"message {number}: {error}") from None
    return events


def text_without_calls(text: str, calls: list[str]) -> str:
    """Returns a stored message's text without the tool calls at its end. `calls` are the tools' names."""
    start = re.search(rf"^{re.escape(calls[0])}\(", text, re.MULTILINE) if calls else None
    return text[: start.start()] if start else text


def _as_mapping(value: Any) -> Mapping[str, Any]:
    """Returns a dict, or one of the `openai` package's objects, as a mapping."""
    if hasattr(value, "model_dump"):
        value = value.model_dump(mode="json", exclude_none=True)
    if not isinstance(value, Mapping):
        raise InvalidInput(f"expected an object, not {type(value).__name__}")
    return value


def _observe_arguments(message: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the arguments of `observe` for one message. Its tool calls follow its text, a line each."""
    role = "tool" if message.get("role") == "function" else message.get("role")
    if role is None:
        raise InvalidInput("it has no role")
    attachments: list[str] = []
    content = message.get("content")
    parts = [
        _part_as_text(part, attachments)
        for part in (content if isinstance(content, list | tuple) else [content])
    ]
    parts.append(_part_as_text(message.get("refusal"), attachments))
    calls = _tool_calls(message)
    parts += [f"{call['name']}({_part_as_text(call['arguments'], attachments)})" for call in calls]
    for call in calls:
        call["arguments"] = _part_as_text(call["arguments"], [])[: _METADATA_ARGUMENT_CHARS // len(calls)]

    metadata: dict[str, Any] = {"tool_calls": calls, "attachments": attachments}
    if role == "tool":
        metadata |= {"name": message.get("name"), "is_error": message.get("is_error")}
    metadata = {name: value for name, value in metadata.items() if value}
    if role == "tool":
        metadata["tool_call_id"] = message.get("tool_call_id")
    text = "\n".join(filter(None, parts))
    return {
        "text": text if text.strip() else EMPTY,
        "role": role,
        "speaker": None if role == "tool" else message.get("name") or None,
        "metadata": metadata or None,
    }


def _tool_calls(message: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Returns the id, name and arguments of each tool call, or of the older `function_call`."""
    raw_calls = message.get("tool_calls") or []
    if not raw_calls and message.get("function_call"):
        raw_calls = [{"function": message["function_call"]}]
    if not isinstance(raw_calls, list | tuple):
        raise InvalidInput("tool_calls: expected a list")
    calls = []
    for call in map(_as_mapping, raw_calls):
        function = _as_mapping(call.get("function") or call.get("custom") or call)
        if not isinstance(name := function.get("name"), str) or not name:
            raise InvalidInput("a tool call has no name")
        arguments = function.get("arguments", function.get("input"))
        calls.append({"id": call.get("id"), "name": name, "arguments": _as_text(arguments)})
    return calls


def _part_as_text(part: Any, attachments: list[str]) -> str:
    """Returns one part of a message as text, and adds its images and audio to `attachments`.

    Inline data is never stored: its media type and its hash take its place.
    """

    def replace_with_hash(match: re.Match[str]) -> str:
        attachments.append(f"{match[1]};sha256:{sha256(match[2].encode()).hexdigest()}")
        return f"[{attachments[-1]}]"

    match _as_mapping(part) if hasattr(part, "model_dump") else part:
        case {"type": str(), "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
            pass
        case {"image_url": str(url) | {"url": str(url)}}:
            text = url
            if not _INLINE_DATA.match(url):
                attachments.append(url)
                text = f"[{url}]"
        case {"input_audio": {"data": str(data), "format": str(kind)}}:
            text = f"data:audio/{kind};base64,{data}"
        case other:
            text = _as_text(other)
    return _INLINE_DATA.sub(replace_with_hash, text) if ";base64," in text else text


def _as_text(value: Any) -> str:
    """Returns a string as it is, None as the empty string, and any other value as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    try:
        return orjson.dumps(value).decode()
    except orjson.JSONEncodeError as error:
        raise InvalidInput(f"it holds what is not JSON: {error}") from None
