"""Reads `conversations.json` and `memories.json` of Claude's export."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from treemem._files.readers.notes import read_notes
from treemem._files.readers.source import Shape, Source, branch, hosted_result, message
from treemem._files.records import Item, Record
from treemem_schemas.errors import InvalidInput
from treemem_schemas.messages.formats import read_result_content


class _Block(Shape):
    type: str
    text: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    tool_use_id: str | None = None
    content: Any = None
    is_error: bool | None = None


class _Attachment(Shape):
    extracted_content: str | None = None


class _Message(Shape):
    sender: str
    uuid: str = ""
    parent_message_uuid: str | None = None
    created_at: Any = None
    text: str | None = None
    content: list[_Block] | None = None
    attachments: list[_Attachment] | None = None
    files: list[Any] | None = None


class _Conversation(Shape):
    chat_messages: list[_Message]
    uuid: str | None = None
    created_at: Any = None
    updated_at: Any = None
    current_leaf_message_uuid: str | None = None


class _Memories(Shape):
    conversations_memory: str | None = None
    project_memories: dict[str, str | None] | None = None


def recognises(record: Record) -> bool:
    """Returns whether a record is a conversation, or what Claude remembers of an account."""
    return isinstance(record.fields.get("chat_messages"), list) or _is_memories(record)


def read(source: Source) -> Iterator[Item]:
    """Yields the turns of each conversation's latest branch, or a memory for each of Claude's notes."""
    if _is_memories(next(source.records(), Record(1, {}))):
        return source.replacing(source.facts(_notes(source)))
    return _turns(source)


def _is_memories(record: Record) -> bool:
    return not record.fields.keys().isdisjoint(_Memories.model_fields)


def _notes(source: Source) -> Iterator[Record]:
    for record in source.records():
        memories = source.parse(_Memories, record)
        for text in (memories.conversations_memory, *(memories.project_memories or {}).values()):
            yield from (note._replace(line=record.line) for note in read_notes(text or "", source.left_out))


def _turns(source: Source) -> Iterator[Item]:
    source.changes.accounts.add("claude")
    for record in source.records():
        chat = source.parse(_Conversation, record)
        about = {"session": chat.uuid, "at": chat.created_at}
        current = _current_branch(chat, source, record.line)
        dropped = len(chat.chat_messages) - len(current)
        source.left_out["messages that were edited away or regenerated"] += dropped
        messages = [
            message(record.line, {"role": said.sender, "content": blocks}, said.created_at, about)
            for said in current
            if (blocks := list(_blocks(said, source)))
        ]
        times = [chat.updated_at, *(said.created_at for said in chat.chat_messages if dropped)]
        yield from source.conversation(f"claude:{chat.uuid}", chat.uuid, messages, times)


def _current_branch(chat: _Conversation, source: Source, line: int) -> list[_Message]:
    """Returns the messages that lead to the latest one. An older export names no parents, so all count."""
    by_id = {said.uuid: said for said in chat.chat_messages}
    if not any(said.parent_message_uuid in by_id for said in chat.chat_messages):
        return chat.chat_messages
    leaf = chat.current_leaf_message_uuid
    if leaf not in by_id:
        leaf = max(reversed(chat.chat_messages), key=lambda said: _time_of(said, source, line)).uuid
    return [by_id[id] for id in branch({id: said.parent_message_uuid for id, said in by_id.items()}, leaf)]


def _time_of(said: _Message, source: Source, line: int) -> datetime:
    """Returns a message's time. One that is missing or unreadable comes before all others."""
    with suppress(InvalidInput):
        if time := source.time(said.created_at, line):
            return time
    return datetime.min.replace(tzinfo=UTC)


def _blocks(said: _Message, source: Source) -> Iterator[dict[str, Any]]:
    """Yields a message's content as the blocks of Anthropic's API. `text` only repeats `content`."""
    for block in said.content or [_Block(type="text", text=said.text)]:
        if block.type == "tool_use":
            yield {"type": "tool_use", "id": block.id, "name": block.name or "tool", "input": block.input}
        elif block.type == "tool_result" and block.is_error:
            yield block.model_dump()
        elif block.type == "tool_result":
            texts = (part for part in read_result_content(block.content) if isinstance(part, str))
            yield hosted_result(block.name or "tool", block.tool_use_id, "\n".join(texts))
        elif block.type not in ("text", "voice_note"):
            source.left_out[f"blocks of the kind {block.type[:40]!r}"] += 1
        elif block.text and block.text.strip():
            yield {"type": "text", "text": block.text}
    texts_of_files = [file.extracted_content for file in said.attachments or [] if file.extracted_content]
    yield from ({"type": "document", "source": {"type": "text", "data": text}} for text in texts_of_files)
    source.left_out["images and files"] += len(said.files or [])
