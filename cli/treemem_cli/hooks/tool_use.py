"""Turns one use of a tool into two short chat messages: the call and its result."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from treemem_events.plans.todo_tools import is_todo_tool

# Prepares a text for storing, and cuts it to this many characters.
Shorten = Callable[[str, int], str]
_MAX_ARGUMENT_CHARS = 1000
_MAX_RESULT_CHARS = 4000
_MAX_PLAN_CHARS = 100_000
# These return a file's content, which the project itself holds, and which would soon be out of date.
_FILE_TOOLS = ("Read", "Write", "Edit", "MultiEdit", "NotebookEdit")
# A user may give treemem's MCP server any name, so its results are also known by their fields.
_OWN_RESULT_FIELDS = (
    {"id", "position", "note"},
    {"notes", "hits"},
    {"notes", "untrusted", "text"},
    {"notes", "hidden"},
)
_OWN_COMMAND = re.compile(r"(?:^|[;&|(]|\brun|\s-m)\s*(?:\S*/)?treemem(?:_cli)?\s+[a-z]", re.MULTILINE)


def tool_messages(event: dict[str, Any], shorten: Shorten) -> list[dict[str, Any]]:
    """Returns the messages in Anthropic's format, or none if the tool was treemem's own."""
    name, arguments = str(event["tool_name"]), event.get("tool_input") or {}
    has_failed = event["hook_event_name"] == "PostToolUseFailure"
    output = _text_of(event.get("error") if has_failed else event.get("tool_response"))
    if _is_own_tool(name, arguments, output) or (has_failed and is_todo_tool(name)):
        return []
    if not has_failed and (name in _FILE_TOOLS or name == "TodoWrite"):
        output = "Done."
    call_id = str(event.get("tool_use_id") or "call")
    call = {"type": "tool_use", "id": call_id, "name": name, "input": _stored_input(name, arguments, shorten)}
    result = {"type": "tool_result", "tool_use_id": call_id, "content": shorten(output, _MAX_RESULT_CHARS)}
    if has_failed:
        return [_message("assistant", call), _message("user", result | {"is_error": True})]
    if name.startswith(("Web", "mcp__")):
        # In this form, the result of a tool that is named as a search or a browser gets the source `web`.
        result["type"] = f"{name}_tool_result"
    return [_message("assistant", call), _message("user", result)]


def _message(role: str, block: dict[str, Any]) -> dict[str, Any]:
    return {"role": role, "content": [block]}


def _is_own_tool(name: str, arguments: Any, output: str) -> bool:
    """Returns whether the result came from treemem, which must not store its memories again."""
    if not name.startswith("mcp__"):
        command = arguments.get("command") if isinstance(arguments, dict) else None
        return isinstance(command, str) and bool(_OWN_COMMAND.search(command[:_MAX_ARGUMENT_CHARS]))
    with suppress(ValueError):
        result = json.loads(output)
        if isinstance(result, dict) and set(result) in _OWN_RESULT_FIELDS:
            return True
    return "treemem" in name.rpartition("__")[0].lower()


def _text_of(response: Any) -> str:
    """Returns the text in a tool's response. Each tool has a shape of its own."""
    match response:
        case None:
            return ""
        case str():
            return response
        case {"type": "image" | "audio" as kind}:
            return f"[{kind}]"
        case {"isImage": True}:
            return "[image]"
        case {"stdout": str(stdout)}:
            return f"{stdout}\n{response.get('stderr') or ''}".strip()
        case {"type": "text", "text": inner} | {"content": inner} | {"result": str(inner)}:
            return _text_of(inner)
        case list():
            return "\n".join(map(_text_of, response))
    return json.dumps(response, ensure_ascii=False)


def _stored_input(tool: str, arguments: Any, shorten: Shorten) -> Any:
    """Returns a call's arguments, each cut to its limit. A to-do list keeps its shape, since it is a plan."""
    if is_todo_tool(tool):
        return _shortened(arguments, shorten, _MAX_PLAN_CHARS)
    if not isinstance(arguments, dict):
        return _stored_argument(arguments, shorten)
    return {name: _stored_argument(value, shorten) for name, value in arguments.items()}


def _stored_argument(value: Any, shorten: Shorten) -> Any:
    """Returns one argument. A long list or object becomes the start and the end of its JSON."""
    value = _shortened(value, shorten, _MAX_ARGUMENT_CHARS)
    if isinstance(value, list | dict):
        text = json.dumps(value, ensure_ascii=False)
        if len(text) > _MAX_ARGUMENT_CHARS:
            return shorten(text, _MAX_ARGUMENT_CHARS)
    return value


def _shortened(value: Any, shorten: Shorten, limit: int) -> Any:
    match value:
        case int() if not -(2**63) <= value < 2**64:  # The API refuses an integer of more than 64 bits.
            return str(value)
        case str():
            return shorten(value, limit)
        case list():
            return [_shortened(item, shorten, limit) for item in value]
        case dict():
            return {name: _shortened(item, shorten, limit) for name, item in value.items()}
    return value
