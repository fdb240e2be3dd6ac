"""Reads LangChain's messages: objects, and what `model_dump`, `messages_to_dict` and `dumpd` make of them."""

from collections.abc import Mapping
from typing import Any

from treemem_schemas.messages import openai_chat
from treemem_schemas.messages.media import media_part, media_type_in, url_part
from treemem_schemas.messages.parts import Call, Link, Message, Omitted, Part, Result, Untrusted, blocks_of
from treemem_schemas.messages.values import as_mapping, list_in, spaced_text

# The role of each type of message. A `chat` message names its own.
_ROLES = {
    "human": "user",
    "ai": "assistant",
    "system": "system",
    "tool": "tool",
    "function": "tool",
    "chat": None,
}
_MEDIA_BLOCKS = ("image", "audio", "video", "file")


def read_message(message: Mapping[str, Any]) -> Message | None:
    """Reads a message whose `type`, or whose class in the case of `dumpd`, is one of LangChain's."""
    fields: Mapping[str, Any]
    match message:
        case {"lc": _, "id": [*_, str(kind)], "kwargs": dict(fields)}:
            pass
        case {"type": str(kind), "data": dict(fields)}:
            pass
        case {"type": str(kind), "content": _} if "role" not in message or kind in (
            "chat",
            "ChatMessageChunk",
        ):
            fields = message
        case _:
            return None
    kind = kind.removesuffix("Chunk").removesuffix("Message").lower()
    if kind == "remove":
        return Message("system", [Omitted()])
    if kind not in _ROLES:
        return None
    role, content, name = _ROLES[kind] or fields.get("role"), fields.get("content"), fields.get("name")
    if role == "tool":
        return Message(
            role, [Result(fields.get("tool_call_id"), content, name, fields.get("status") == "error")]
        )
    raw_calls = [*list_in(fields, "tool_calls"), *list_in(fields, "invalid_tool_calls")]
    calls = [_read_call(as_mapping(call)) for call in raw_calls]
    calls = calls or openai_chat.tool_calls(as_mapping(fields.get("additional_kwargs") or {}))
    return Message(role, [*blocks_of(content), *calls], name)


def read_block(block: Mapping[str, Any]) -> list[Part] | None:
    """Reads one of LangChain's standard content blocks."""
    match block:
        case {"type": "tool_call" | "invalid_tool_call" | "server_tool_call", "args": _}:
            return [_read_call(block)]
        case {"type": "server_tool_result"}:
            output, has_failed = spaced_text(block.get("output")), block.get("status") == "error"
            return [Result(block.get("tool_call_id"), output, is_error=has_failed, from_provider=True)]
        case {"type": "text-plain", "text": str(text)} | {"type": "file", "text": str(text)}:
            return [Untrusted(text)]
        case {"type": kind, "base64": str(data)} if kind in (*_MEDIA_BLOCKS, "text-plain"):
            return [media_part(data, media_type_in(block))]
        case {"type": kind, "url": str(url)} if kind in _MEDIA_BLOCKS:
            return [url_part(url)]
        case {"type": kind, "file_id": str(file_id)} if kind in _MEDIA_BLOCKS:
            return [Link(file_id)]
    return None


def _read_call(call: Mapping[str, Any]) -> Call:
    """Reads a call. One that LangChain could not parse may lack even a name."""
    name = call.get("name") or ("invalid_tool_call" if "error" in call else None)
    return Call(call.get("id"), name, spaced_text(call.get("args")))
