"""Turns OpenAI chat messages into observations."""

import re
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any

import orjson

from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Event, Observed
from treemem_schemas.writes import make_event

EMPTY = "(empty)"
# The text has a call's arguments whole. The metadata shares this much among a message's calls.
_ARGUMENT_CHARACTERS = 40_000
_INLINE_DATA = re.compile(r"data:((?:image|audio|video|application)/[\w.+-]{1,60});base64,([A-Za-z0-9+/=]*)")


def observations(messages: Sequence[Any], tenant: str, shared: Mapping[str, Any]) -> list[Event]:
    """One event for each message, with the `shared` arguments of `observe`. If one is bad, none is made."""
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Sequence):
        raise InvalidInput("messages: expected a list of chat messages")
    events = []
    for number, message in enumerate(messages):
        key = shared.get("idempotency_key")
        own = {"idempotency_key": f"{key}\0{number}"} if key else {}
        try:
            events.append(make_event(Observed, tenant, {**shared, **own, **_arguments(_plain(message))}))
        except InvalidInput as error:
            raise InvalidInput(f"message {number}: {error}") from None
    return events


def text_without_calls(text: str, calls: list[str]) -> str:
    """A message's text without the calls, by these names, that were written after it."""
    start = re.search(rf"^{re.escape(calls[0])}\(", text, re.MULTILINE) if calls else None
    return text[: start.start()] if start else text


def _plain(value: Any) -> Mapping[str, Any]:
    """The `openai` package's objects will do as well as dicts."""
    if hasattr(value, "model_dump"):
        value = value.model_dump(mode="json", exclude_none=True)
    if not isinstance(value, Mapping):
        raise InvalidInput(f"expected an object, not {type(value).__name__}")
    return value


def _arguments(message: Mapping[str, Any]) -> dict[str, Any]:
    role = "tool" if message.get("role") == "function" else message.get("role")
    if role is None:
        raise InvalidInput("it has no role")
    attachments: list[str] = []
    content = message.get("content")
    parts = [
        _part(part, attachments) for part in (content if isinstance(content, list | tuple) else [content])
    ]
    parts.append(_part(message.get("refusal"), attachments))
    calls = _calls(message)
    parts += [f"{call['name']}({_part(call['arguments'], attachments)})" for call in calls]
    for call in calls:
        call["arguments"] = _part(call["arguments"], [])[: _ARGUMENT_CHARACTERS // len(calls)]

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


def _calls(message: Mapping[str, Any]) -> list[dict[str, Any]]:
    given = message.get("tool_calls") or (
        [{"function": old}] if (old := message.get("function_call")) else []
    )
    if not isinstance(given, list | tuple):
        raise InvalidInput("tool_calls: expected a list")
    calls = []
    for call in map(_plain, given):
        function = _plain(call.get("function") or call.get("custom") or call)
        if not isinstance(name := function.get("name"), str) or not name:
            raise InvalidInput("a tool call has no name")
        arguments = function.get("arguments", function.get("input"))
        calls.append({"id": call.get("id"), "name": name, "arguments": _text(arguments)})
    return calls


def _part(part: Any, attachments: list[str]) -> str:
    def refer(match: re.Match[str]) -> str:
        attachments.append(f"{match[1]};sha256:{sha256(match[2].encode()).hexdigest()}")
        return f"[{attachments[-1]}]"

    match _plain(part) if hasattr(part, "model_dump") else part:
        case {"type": str(), "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
            pass
        case {"image_url": str(url) | {"url": str(url)}}:
            attachments += [url] * (not _INLINE_DATA.match(url))
            text = url if _INLINE_DATA.match(url) else f"[{url}]"
        case {"input_audio": {"data": str(data), "format": str(kind)}}:
            text = f"data:audio/{kind};base64,{data}"
        case other:
            text = _text(other)
    return _INLINE_DATA.sub(refer, text) if ";base64," in text else text


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    try:
        return orjson.dumps(value).decode()
    except orjson.JSONEncodeError as error:
        raise InvalidInput(f"it holds what is not JSON: {error}") from None
