"""Reads ChatGPT's `conversations.json`. A conversation is a tree, which forks at each edit or retry."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson

from treemem._files.chats import ROLES
from treemem._files.readers.source import Shape, Source, branch, hosted_result, message
from treemem._files.records import Item, Record

# Private characters enclose what ChatGPT draws as a link or a widget: its kind, and then its arguments.
_WIDGET = re.compile("\ue200([a-z_]+)\ue202([^\ue200\ue201]*)\ue201")
# An older export has a source in brackets, and other private characters around the words that it supports.
_OLDER_CITATION = re.compile("【[0-9:]+†[^【】]*】|[\ue203\ue204\ue206]")


class _Author(Shape):
    role: str
    name: str | None = None


class _Content(Shape):
    content_type: str = "text"
    parts: list[Any] | None = None
    text: str | None = None
    result: str | None = None


class _Metadata(Shape):
    is_visually_hidden_from_conversation: bool | None = None
    attachments: list[Any] | None = None


class _Message(Shape):
    author: _Author
    content: _Content | None = None
    create_time: Any = None
    recipient: str | None = None
    metadata: _Metadata | None = None


class _Node(Shape):
    parent: str | None = None
    message: _Message | None = None


class _Conversation(Shape):
    mapping: dict[str, _Node] | None
    current_node: str | None = None
    conversation_id: str | None = None
    id: str | None = None
    create_time: Any = None
    update_time: Any = None
    is_do_not_remember: bool | None = None


def recognises(record: Record) -> bool:
    """Returns whether a record is a conversation with a tree of messages."""
    nodes = record.fields.get("mapping")
    return isinstance(nodes, dict) and (
        "current_node" in record.fields
        or any(isinstance(node, dict) and "message" in node for node in nodes.values())
    )


def read(source: Source) -> Iterator[Item]:
    """Yields the turns of the branch on which each conversation was left."""
    source.changes.accounts.add("chatgpt")
    for record in source.records():
        chat = source.parse(_Conversation, record)
        nodes = chat.mapping or {}
        parents = {id: node.parent for id, node in nodes.items()}
        leaf = chat.current_node if chat.current_node in parents else next(reversed(parents), None)
        others = {id: node.message for id, node in nodes.items() if node.message}
        current = [others.pop(id) for id in branch(parents, leaf) if id in others]
        source.left_out["messages that were edited away or regenerated"] += len(others)
        about = {"session": (session := chat.conversation_id or chat.id), "at": chat.create_time}
        messages = [
            message(record.line, fields, said.create_time, about)._replace(
                extract=not chat.is_do_not_remember
            )
            for said in current
            if (fields := _as_chat_message(said, source))
        ]
        times = [chat.update_time, *(said.create_time for said in others.values())]
        yield from source.conversation(f"chatgpt:{session}", session, messages, times)


def _words_in(widget: re.Match[str]) -> str:
    """Returns the words that a widget stands for in its sentence. A citation or a gallery has none."""
    kind, argument = widget[1], widget[2].partition("\ue202")[0]
    if kind.endswith("entity"):
        with suppress(orjson.JSONDecodeError):
            match orjson.loads(argument):
                case [_, str(name), *_]:
                    return name
        return argument
    return argument if kind in ("url", "link_title", "video") else ""


def _as_chat_message(said: _Message, source: Source) -> dict[str, Any] | None:
    """Returns a message in a shape that `observe_messages` takes, or None if it is left out."""
    content, metadata, role = said.content or _Content(), said.metadata or _Metadata(), said.author.role
    # A part is a text, or an object for an image, a sound or the sound's transcript.
    parts = [part.get("text") if isinstance(part, dict) else part for part in content.parts or []]
    texts = [part for part in (*parts, content.text, content.result) if part and isinstance(part, str)]
    text = _WIDGET.sub(_words_in, "\n".join(texts))
    if role == "assistant":
        text = _OLDER_CITATION.sub("", text)
    source.left_out["images, sounds and files"] += max(parts.count(None), len(metadata.attachments or []))
    if role not in ROLES:
        source.left_out[f"messages with the role {role[:40]!r}"] += 1
    elif content.content_type in ("thoughts", "reasoning_recap"):
        source.left_out["the model's thoughts"] += 1
    elif content.content_type.endswith("_editable_context"):
        source.left_out["copies of custom instructions and saved memories"] += 1
    elif not text.strip():
        if (content.parts, content.text, content.result) == (None, None, None):
            source.left_out[f"messages of the kind {content.content_type[:40]!r}"] += 1
    elif role == "tool":
        return {"role": "assistant", "content": [hosted_result(said.author.name or "tool", None, text)]}
    elif metadata.is_visually_hidden_from_conversation:
        source.left_out["messages that ChatGPT hides"] += 1
    elif role == "assistant" and said.recipient not in (None, "", "all"):
        return {"role": role, "tool_calls": [{"name": said.recipient, "arguments": text}]}
    else:
        return {"role": role, "content": text}
    return None
