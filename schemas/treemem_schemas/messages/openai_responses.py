"""Reads the items of OpenAI's Responses API. An item that has a role is read as a chat message."""

from collections.abc import Mapping
from typing import Any

from treemem_schemas.messages.media import media_part, url_part
from treemem_schemas.messages.parts import Call, Link, Message, Omitted, Part, Result, Untrusted
from treemem_schemas.messages.values import compact_text, spaced_text

_OMITTED_ITEMS = ("reasoning", "compaction", "item_reference")
_ARGUMENT_FIELDS = (
    "arguments",
    "input",
    "action",
    "actions",
    "operation",
    "queries",
    "code",
    "revised_prompt",
)
_OUTPUT_FIELDS = ("error", "output", "outputs", "results", "result")
# The tools that OpenAI runs itself. One item holds both the call and its result.
_HOSTED_CALLS = (
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "mcp_call",
)


def read_message(item: Mapping[str, Any]) -> Message | None:
    """Reads an item that has a type and no role: a call, its output, reasoning, or something unknown."""
    kind = item.get("type")
    if not isinstance(kind, str) or kind == "message" or item.get("role") is not None:
        return None
    if kind in _OMITTED_ITEMS:
        return Message("assistant", [Omitted()])
    if parts := read_tool_item(item):
        return Message("assistant", [*parts], continues=True)
    return Message("tool", [Untrusted(compact_text(item))])


def read_block(block: Mapping[str, Any]) -> list[Part] | None:
    """Reads text, an image or a file. LangChain also keeps the items of tools among a message's blocks."""
    match block:
        case {"type": "input_text" | "output_text", "text": str(text)}:
            return [text]
        case {"type": "input_file", "file_data": str(data)}:
            return [media_part(data)]
        case {"type": "input_file", "file_url": str(url)}:
            return [url_part(url)]
        case {"type": "input_file" | "input_image" | "computer_screenshot", "file_id": str(file_id)}:
            return [Link(file_id)]
    return read_tool_item(block) if "call_id" in block or block.get("type") in _HOSTED_CALLS else None


def read_tool_item(item: Mapping[str, Any]) -> list[Part] | None:
    """Returns the call, the result or both that an item holds, or None if it is not about a tool."""
    kind, call_id = str(item.get("type")), item.get("call_id") or item.get("id")
    has_failed = item.get("status") == "failed" or bool(item.get("error"))
    output = _first_of(item, _OUTPUT_FIELDS)
    if kind == "image_generation_call" and isinstance(item.get("result"), str):
        output = f"data:image/{item.get('output_format') or 'png'};base64,{item['result']}"
    if kind.endswith("_output"):
        return [Result(call_id, _as_content(output), item.get("name"), has_failed)]
    if not kind.endswith("_call"):
        return None
    is_named_by_caller = kind in ("function_call", "custom_tool_call", "mcp_call")
    name = item.get("name") if is_named_by_caller else kind.removesuffix("_call")
    arguments = _first_of(item, _ARGUMENT_FIELDS)
    if kind == "web_search_call" and isinstance(arguments, Mapping):  # The pages found are a result.
        output = output or arguments.get("sources")
        arguments = {field: value for field, value in arguments.items() if field != "sources"}
    call = Call(call_id, name, spaced_text(arguments))
    if kind in _HOSTED_CALLS or output is not None:
        return [call, Result(call_id, _as_content(output), name, has_failed, from_provider=True)]
    return [call]


def _first_of(item: Mapping[str, Any], fields: tuple[str, ...]) -> Any:
    return next((item[field] for field in fields if item.get(field) is not None), None)


def _as_content(output: Any) -> Any:
    """Returns an output as a result's content. Only a screenshot or a list of typed objects is blocks."""
    match output:
        case {"type": str()} | [{"type": str()}, *_]:
            return output
    return spaced_text(output)
