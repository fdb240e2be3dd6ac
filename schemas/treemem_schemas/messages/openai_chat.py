"""Reads the messages of OpenAI's Chat Completions, whose `role` and `content` other formats have too."""

from collections.abc import Mapping
from typing import Any

from treemem_schemas.messages.media import data_url, url_part
from treemem_schemas.messages.parts import Block, Call, Message, Part, Result, blocks_of
from treemem_schemas.messages.values import as_mapping, compact_text, list_in


def read_message(message: Mapping[str, Any]) -> Message | None:
    """Reads any message that has a role."""
    role, content, name = message.get("role"), message.get("content"), message.get("name")
    if role is None:
        return None
    if role in ("tool", "function"):
        result = Result(message.get("tool_call_id"), content, name, message.get("is_error"))
        return Message("tool", [result])
    return Message(role, [*blocks_of(content), Block(message.get("refusal")), *tool_calls(message)], name)


def read_block(block: Mapping[str, Any]) -> list[Part] | None:
    """Reads text, a refusal, an image, a sound or a file."""
    match block:
        case {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
            return [text]
        case {"image_url": str(url) | {"url": str(url)}} if not block.get("text"):
            return [url_part(url)]
        case {"input_audio": {"data": str(data), "format": str(kind)}}:
            return [data_url(data, f"audio/{kind}")]
        case {"type": "file", "file": {"file_data": str()} | {"file_id": str()}}:
            return [compact_text(block)]
    return None


def tool_calls(message: Mapping[str, Any]) -> list[Call]:
    """Returns a message's tool calls, or its older `function_call`."""
    raw_calls = list_in(message, "tool_calls")
    if not raw_calls and message.get("function_call"):
        raw_calls = [{"function": message["function_call"]}]
    calls = []
    for call in map(as_mapping, raw_calls):
        function = as_mapping(call.get("function") or call.get("custom") or call)
        arguments = function.get("arguments", function.get("input", function.get("args")))
        calls.append(Call(call.get("id"), function.get("name"), compact_text(arguments)))
    return calls
