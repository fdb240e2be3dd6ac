"""Stores one hook event in the session's task, in such a way that storing it again changes nothing."""

import json
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from treemem import Memory, NotFound, Step, Unauthorized
from treemem_cli.hooks.briefing import session_task, titles_left, without_briefings
from treemem_cli.hooks.tool_use import tool_messages
from treemem_events.codec.masking import mask
from treemem_schemas.limits import Limits

_MAX_MESSAGE_CHARS = 100_000
_TRANSCRIPT_TAIL_BYTES = 2**20


def store_event(memory: Memory, event: dict[str, Any]) -> None:
    """Stores a prompt, a use of a tool or a reply, or acts on a session's end or its resumption."""
    session = event["session_id"]
    task = session_task(session)
    if event["hook_event_name"] == "SessionStart":
        with suppress(Unauthorized):  # A token that may only write cannot have finished the task.
            if any(other.name == task and other.status != "open" for other in memory.tasks(after="latest")):
                memory.stage(task, "resumed")
    elif event["hook_event_name"] == "SessionEnd":
        memory.end_session(session, idempotency_key=_key(event, "end"))
        if (steps := _steps(memory, task)) and not titles_left(steps):
            memory.finish(task, idempotency_key=_key(event, "finish"))
    elif messages := _messages(event):
        memory.observe_messages(messages, session, task, idempotency_key=_key(event, messages))


def _steps(memory: Memory, task: str) -> list[Step]:
    try:
        return memory.steps(task)
    except (NotFound, Unauthorized):
        return []


def _messages(event: dict[str, Any]) -> list[dict[str, Any]]:
    match event["hook_event_name"]:
        case "UserPromptSubmit":
            role, text = "user", event["prompt"]
        case "Stop":
            role, text = "assistant", event.get("last_assistant_message") or _last_reply(event)
        case _:
            return tool_messages(event, _shorten)
    text = _shorten(text, _MAX_MESSAGE_CHARS)
    return [{"role": role, "content": text}] if text.strip() else []


def _shorten(text: str, limit: int) -> str:
    """Returns a text's start and end, masked first, because a secret that is cut in two is not recognised."""
    text = str(mask(without_briefings(text), Limits.from_env().masks))
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[{len(text) - limit:,} characters left out]\n{text[-(limit // 2) :]}"


def _key(event: dict[str, Any], content: Any) -> str:
    """Returns the idempotency key, which tells a repeated event from words that are said again.

    Where Claude Code gives no id, the transcript's length stands in. A session can end more than once.
    """
    if tool_use_id := event.get("tool_use_id"):
        identity = [tool_use_id]
    elif event.get("prompt_id") and event["hook_event_name"] != "SessionEnd":
        identity = [event["prompt_id"], content]
    else:
        identity = [event.get("prompt_id"), event["transcript_bytes"], content]
    return sha256(json.dumps([event["session_id"], identity]).encode()).hexdigest()


def _last_reply(event: dict[str, Any]) -> str:
    """Returns the reply at the transcript's end, for a Claude Code that does not put it in the event."""
    if not (end := event["transcript_bytes"]):
        return ""
    try:
        with Path(event["transcript_path"]).expanduser().open("rb") as transcript:
            start = transcript.seek(max(0, end - _TRANSCRIPT_TAIL_BYTES))
            lines = transcript.read(end - start).splitlines()
    except OSError:
        return ""
    for line in reversed(lines):
        with suppress(ValueError):
            match json.loads(line):
                case {"isSidechain": True} | {"isApiErrorMessage": True}:
                    continue
                case {"type": "assistant", "message": {"content": list(blocks)}}:
                    return "\n".join(block["text"] for block in blocks if "text" in block)
                case {"type": "user"}:
                    break
    return ""
