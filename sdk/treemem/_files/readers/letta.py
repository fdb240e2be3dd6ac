"""Reads Letta's agent files (`.af`). The first version is one agent, and the second has a list of them."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import orjson
from pydantic import Field

from treemem._files.json_records import read_json_objects
from treemem._files.readers.notes import read_notes
from treemem._files.readers.source import Shape, Source, message
from treemem._files.records import Item, Record, fingerprint
from treemem_schemas import ids
from treemem_schemas.events import Observed

# Some of Letta's own examples are JSON inside a JSON string.
_QUOTED_FILE = re.compile(r'\s*\{\s*"(?:agents|agent_type)"')


class _Block(Shape):
    value: str
    label: str | None = None
    is_deleted: bool | None = None


class _Part(Shape):
    type: str = "text"
    text: str | None = None


class _Function(Shape):
    name: str
    arguments: str = ""


class _Call(Shape):
    id: str | None = None
    function: _Function


class _Return(Shape):
    tool_call_id: str | None = None
    func_response: Any = None


class _Message(Shape):
    role: str
    content: list[_Part] | str | None = None
    created_at: Any = None
    name: str | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None
    tool_returns: list[_Return] | None = None


class _Agent(Shape):
    name: str = "agent"
    core_memory: list[_Block] | None = None
    memory_blocks: list[_Block] | None = None
    messages: list[_Message] = Field(default_factory=list)
    tools: list[Any] | None = None


class _File(Shape):
    agents: list[_Agent]
    blocks: list[_Block] = Field(default_factory=list)
    files: list[Any] | None = None
    tools: list[Any] | None = None


def recognises(record: Record) -> bool:
    """Returns whether a record is an agent file, or a message in one of the first version."""
    fields = record.conversation or record.fields
    if fields.keys() == {"text"}:
        return bool(_QUOTED_FILE.match(str(fields["text"])))
    return {"agents", "blocks"} <= fields.keys() or {"agent_type", "core_memory"} <= fields.keys()


def read(source: Source) -> Iterator[Item]:
    """Yields a memory for each line of the memory blocks, and then each agent's turns."""
    for record in source.objects():
        if record.fields.keys() == {"text"}:
            record = next(read_json_objects([str(record.fields["text"])]), record)
        if "agents" in record.fields:
            file = source.parse(_File, record)
        else:
            file = _File(agents=[source.parse(_Agent, record)])
        source.left_out["attached files"] += len(file.files or [])
        source.left_out["tools"] += len(file.tools or []) + sum(len(one.tools or []) for one in file.agents)
        yield from source.replacing(source.facts(_notes(file, record.line, source)))
        for agent in file.agents:
            yield from _turns(agent, record.line, source)


def _turns(agent: _Agent, line: int, source: Source) -> Iterator[Item]:
    """Yields an agent's turns. A later file may lack the earliest, so a turn's time identifies it."""
    about, times_seen = {"session": f"letta-{agent.name}"}, Counter[str]()
    for item in source.turns(message(line, fields, at, about) for fields, at in _messages(agent, source)):
        if isinstance(item.event.data, Observed) and item.event.data.at:
            digest = fingerprint(source.options.idempotency_key, item.event.data)
            times_seen[digest] += 1
            item = Item(line, replace(item.event, id=ids.derive("message", digest, str(times_seen[digest]))))
        yield item


def _notes(file: _File, line: int, source: Source) -> Iterator[Record]:
    own = [block for one in file.agents for block in (*(one.core_memory or []), *(one.memory_blocks or []))]
    for block in (*file.blocks, *own):
        if block.is_deleted:
            source.left_out["deleted blocks"] += 1
        elif block.label == "persona":
            source.left_out["the agents' personas"] += 1
        else:
            topic = None if block.label == "human" else block.label
            notes = read_notes(block.value, source.left_out, topic, by_line=True)
            yield from (note._replace(line=line) for note in notes)


def _messages(agent: _Agent, source: Source) -> Iterator[tuple[dict[str, Any], Any]]:
    """Yields each message in OpenAI's chat format, with its time."""
    reply_ids: set[str | None] = set()
    for said in agent.messages:
        parts = [_Part(text=said.content)] if isinstance(said.content, str) else said.content or []
        text = "\n".join(part.text for part in parts if part.type == "text" and part.text)
        source.left_out["thoughts and images"] += sum(part.type != "text" for part in parts)
        if said.role in ("assistant", "approval"):
            replies, calls = _split_calls(said)
            reply_ids.update(replies)
            if replies:  # An agent that speaks through a tool uses the message's own text to think.
                source.left_out["thoughts and images"] += bool(text)
                text = "\n".join(replies.values())
            if text or calls:
                yield {"role": "assistant", "content": text, "tool_calls": calls}, said.created_at
        elif said.role == "tool":
            results = [one for one in said.tool_returns or [] if one.func_response is not None]
            for result in results or [_Return(func_response=text)]:
                if (call_id := result.tool_call_id or said.tool_call_id) not in reply_ids:
                    fields = {"content": result.func_response, "tool_call_id": call_id, "name": said.name}
                    yield {"role": "tool", **fields}, said.created_at
        elif said.role == "user" and (words := _users_words(text)):
            yield {"role": "user", "content": words}, said.created_at
        else:
            source.left_out["system prompts, heartbeats and alerts"] += 1


def _split_calls(said: _Message) -> tuple[dict[str | None, str], list[dict[str, Any]]]:
    """Returns what an agent said through `send_message`, by the call's id, and its other calls."""
    replies, calls = {}, []
    for call in said.tool_calls or []:
        match call.function.name, _as_json(call.function.arguments):
            case "send_message", {"message": str(reply)}:
                replies[call.id] = reply
            case _:
                calls.append(call.model_dump())
    return replies, calls


def _users_words(text: str) -> str | None:
    """Unpacks a user's message. Letta packs its own events in the same way, and those give None."""
    match _as_json(text):
        case {"type": "user_message", "message": str(words)}:
            return words
        case {"type": "heartbeat" | "login" | "system_alert" | "system_message"}:
            return None
    return text


def _as_json(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
