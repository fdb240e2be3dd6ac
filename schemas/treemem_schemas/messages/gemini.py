"""Reads Gemini's `Content`, with its fields in snake_case as in Python, or in camelCase as on the wire."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic.alias_generators import to_snake

from treemem_schemas.messages.media import media_part, media_type_in, url_part
from treemem_schemas.messages.parts import Call, Message, Omitted, Part, Result, blocks_of
from treemem_schemas.messages.values import dumped, list_in, spaced_text

# A function's response must be an object, so callers wrap any other value in one of these fields.
_WRAPPER_FIELDS = ("result", "output", "content", "response", "error")
_ANNOTATION_FIELD = re.compile(r"thought(?:_signature)?|media_\w+|\w+_metadata")
_MAX_FIELD_CHARS = 40


def read_message(message: Mapping[str, Any]) -> Message | None:
    """Reads a message that has `parts`. Without a role it is the user's, as Gemini takes it to be."""
    if message.get("parts") is None or message.get("content"):
        return None
    return Message(message.get("role") or "user", blocks_of(message["parts"]))


def read_block(block: Mapping[str, Any]) -> list[Part] | None:
    """Reads a part, which has no `type`: its one field of content says what it is."""
    if "type" in block:
        return None
    part = _with_snake_case(block)
    match {name: _with_snake_case(value) for name, value in part.items()}:
        case {"function_call": {**call}}:
            return [Call(call.get("id"), call.get("name"), spaced_text(call.get("args") or {}))]
        case {"function_response": dict(answer)}:
            return [_read_response(answer)]
        case {"thought": True}:
            return [Omitted()]
        case {"inline_data": {"data": data} as blob}:
            return [media_part(data, media_type_in(blob))]
        case {"file_data": {"file_uri": str(url)}}:
            return [url_part(url)]
        case {"executable_code": {**code}}:
            return [Call(code.get("id"), "code_execution", spaced_text({"code": code.get("code")}))]
        case {"code_execution_result": {**run}}:
            has_failed = run.get("outcome") in ("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED")
            return [
                Result(run.get("id"), run.get("output"), "code_execution", has_failed, from_provider=True)
            ]
        case {"tool_call": {"tool_type": str(tool), **call}}:
            return [Call(call.get("id"), tool.lower(), spaced_text(call.get("args") or {}))]
        case {"tool_response": {"tool_type": str(tool), **response}}:
            text = spaced_text(response.get("response"))
            return [Result(response.get("id"), text, tool.lower(), from_provider=True)]
        case {"text": str(text), **others} if all(map(_ANNOTATION_FIELD.fullmatch, others)):
            return [text]
    return [Omitted()] if part.keys() == {"thought_signature"} else None


def _read_response(response: Mapping[str, Any]) -> Result:
    """Reads a function's response, without the object that only wraps its value."""
    value, is_error = response.get("response"), False
    if isinstance(value, Mapping) and len(value) == 1:
        ((field, wrapped),) = value.items()
        if field in _WRAPPER_FIELDS:
            value, is_error = wrapped, field == "error" and bool(wrapped)
    content = [spaced_text(None if value == {} else value), *list_in(response, "parts")]
    return Result(response.get("id"), content, response.get("name"), is_error)


def _with_snake_case(value: Any) -> Any:
    """Returns an object with its own fields in snake_case and without its nulls, or else the value."""
    if not isinstance(value := dumped(value), Mapping):
        return value
    return {to_snake(str(name)[:_MAX_FIELD_CHARS]): item for name, item in value.items() if item is not None}
