"""Reads the content blocks of Anthropic's Messages API. Its messages are shaped as OpenAI's chat ones are."""

from collections.abc import Mapping
from typing import Any

from treemem_schemas.messages.media import media_part, url_part
from treemem_schemas.messages.parts import Call, Link, Omitted, Part, Result, Untrusted
from treemem_schemas.messages.values import dumped, spaced_text


def read_block(block: Mapping[str, Any]) -> list[Part] | None:
    """Reads a tool's call or result, an image, a document or thinking."""
    match block:
        case {"type": "tool_use" | "server_tool_use" | "mcp_tool_use"}:
            return [Call(block.get("id"), block.get("name"), spaced_text(block.get("input")))]
        case {"type": "tool_result" | "mcp_tool_result", "tool_use_id": call_id}:
            return [Result(call_id, block.get("content"), is_error=block.get("is_error"))]
        case {"type": str(kind), "tool_use_id": call_id, "content": content} if kind.endswith("_tool_result"):
            content = dumped(content)
            is_error = isinstance(content, Mapping) and str(content.get("type")).endswith("_error")
            name = kind.removesuffix("_tool_result")
            return [Result(call_id, spaced_text(content), name, is_error, from_provider=True)]
        case {"type": "thinking" | "redacted_thinking"}:
            return [Omitted()]
        case {"type": "image" | "document", "source": source}:
            return _read_source(dumped(source))
    return None


def _read_source(source: Any) -> list[Part] | None:
    match source:
        case {"type": "base64", "data": data}:
            return [media_part(data, source.get("media_type"))]
        case {"type": "text", "data": str(text)}:
            return [Untrusted(text)]
        case {"url": str(url)}:
            return [url_part(url)]
        case {"file_id": str(file_id)}:
            return [Link(file_id)]
    return None
