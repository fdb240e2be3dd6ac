"""Reads the messages of Vercel's AI SDK: `ModelMessage`, version 4's `CoreMessage`, and `UIMessage`."""

from collections.abc import Mapping
from typing import Any

from treemem_schemas.messages.media import media_part, media_type_in, url_part
from treemem_schemas.messages.parts import Block, Call, Message, Omitted, Part, Result, blocks_of
from treemem_schemas.messages.values import as_mapping, list_in, spaced_text

_FAILED_OUTPUTS = ("error-text", "error-json")
_DENIED = "The call was denied."


def read_message(message: Mapping[str, Any]) -> Message | None:
    """Reads a `UIMessage`, or a tool's message whose blocks are results. Others are shaped as OpenAI's."""
    match message:
        case {"role": "tool", "content": [{"toolCallId": _} | {"approvalId": _}, *_] as content}:
            return Message("tool", blocks_of(content))
        case {"role": role, "parts": [{"type": str()}, *_] as parts}:
            return Message(role, [*_read_steps(parts), *_read_attachments(message)])
        case {"role": role, "toolInvocations": _} | {"role": role, "experimental_attachments": _}:
            invocations = list_in(message, "toolInvocations")
            tools = [{"type": "tool-invocation", "toolInvocation": tool} for tool in invocations]
            return Message(
                role, [*_read_steps([message.get("content"), *tools]), *_read_attachments(message)]
            )
    return None


def read_block(block: Mapping[str, Any]) -> list[Part] | None:
    """Reads a tool's call or result, an image, a file or reasoning."""
    match block:
        case {"type": "tool-call"}:
            return [_read_call(block, block.get("toolName"))]
        case {"type": "tool-result"}:
            return [_read_result(block)]
        case {"type": "reasoning" | "redacted-reasoning" | "step-start"}:
            return [Omitted()]
        case {"type": "image", "image": data}:
            return [media_part(data, media_type_in(block))]
        case {"type": "file" | "image" | "audio" | "media" | "image-data" | "file-data", "data": data}:
            return [media_part(data, media_type_in(block))]
        case {"type": "file" | "image-url" | "file-url", "url": str(url)}:
            return [url_part(url)]
    return None


def _read_steps(ui_parts: Any) -> list[Part | Block]:
    """Reads a `UIMessage`'s parts. Each tool's part holds its result, which is put after its step's calls."""
    parts: list[Part | Block] = []
    results: list[Result] = []
    for part in ui_parts:
        match part:
            case {"type": "tool-invocation", "toolInvocation": dict(tool)}:
                parts.append(_read_call(tool, tool.get("toolName")))
                if "result" in tool:
                    results.append(_read_result(tool))
            case {"type": str(kind), "toolCallId": _, "state": _}:
                name = part.get("toolName") or kind.removeprefix("tool-")
                parts.append(_read_call(part, name))
                if result := _read_ui_result(part, name):
                    results.append(result)
            case _:
                parts += [*results, Block(part)]
                results = []
    return [*parts, *results]


def _read_attachments(message: Mapping[str, Any]) -> list[Part]:
    files = map(as_mapping, list_in(message, "experimental_attachments"))
    return [url_part(file["url"]) for file in files if isinstance(file.get("url"), str)]


def _read_call(tool: Mapping[str, Any], name: Any) -> Call:
    arguments = tool.get("input", tool.get("args", tool.get("rawInput")))
    return Call(tool.get("toolCallId"), name, spaced_text(arguments), bool(tool.get("providerExecuted")))


def _read_result(tool: Mapping[str, Any]) -> Result:
    """Reads a result. Version 4 has it as `result`, and later ones as an `output` that names its kind."""
    content: Any
    is_error = bool(tool.get("isError"))
    match tool:
        case {"output": {"type": "content", "value": blocks}} | {"experimental_content": [_, *_] as blocks}:
            content = blocks
        case {"output": {"type": "execution-denied"} as denial}:
            content, is_error = spaced_text(denial.get("reason") or _DENIED), True
        case {"output": {"type": kind, "value": value}}:
            content, is_error = spaced_text(value), kind in _FAILED_OUTPUTS
        case _:
            content = spaced_text(tool.get("output", tool.get("result")))
    return Result(tool.get("toolCallId"), content, tool.get("toolName"), is_error)


def _read_ui_result(tool: Mapping[str, Any], name: Any) -> Result | None:
    """Returns the result in a tool's part, or None while the tool has not ended."""
    call_id = tool["toolCallId"]
    match tool["state"]:
        case "output-available" if not tool.get("preliminary"):
            return Result(call_id, spaced_text(tool.get("output")), name)
        case "output-error":
            return Result(call_id, spaced_text(tool.get("errorText")), name, is_error=True)
        case "output-denied":
            reason = as_mapping(tool.get("approval") or {}).get("reason")
            return Result(call_id, spaced_text(reason or _DENIED), name, is_error=True)
    return None
