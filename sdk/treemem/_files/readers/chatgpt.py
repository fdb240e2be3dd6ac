"""Reads ChatGPT's `conversations.json`. A conversation is a tree, which forks at each edit or retry."""

import re
from collections.abc import Iterator
from typing import Any

from treemem._files.readers.source import Shape, Source, branch, hosted_result, message
from treemem._files.records import Item, Record

# Private characters enclose the references that ChatGPT draws as links to its sources.
_CITATION = re.compile("\ue200(?:file)?cite\ue202[^\ue200\ue201]*\ue201")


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
    content: _Content
    create_time: Any = None
    recipient: str | None = None
    metadata: _Metadata | None = None


class _Node(Shape):
    parent: str | None = None
    message: _Message | None = None


class _Conversation(Shape):
    mapping: dict[str, _Node]
    current_node: str | None = None
    conversation_id: str | None = None
    id: str | None = None
    create_time: Any = None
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
    return source.turns(_messages(source))


def _messages(source: Source) -> Iterator[Record]:
    for number, record in enumerate(source.records()):
        chat = source.parse(_Conversation, record)
        about = {"session": chat.conversation_id or chat.id, "at": chat.create_time}
        parents = {id: node.parent for id, node in chat.mapping.items()}
        leaf = chat.current_node if chat.current_node in parents else next(reversed(parents), None)
        current = [said for id in branch(parents, leaf) if (said := chat.mapping[id].message)]
        total = sum(node.message is not None for node in chat.mapping.values())
        source.left_out["messages that were edited away or regenerated"] += total - len(current)
        for said in current:
            if fields := _as_chat_message(said, source):
                yield message(record.line, fields, said.create_time, about)._replace(
                    group=number, extract=not chat.is_do_not_remember
                )


def _as_chat_message(said: _Message, source: Source) -> dict[str, Any] | None:
    """Returns a message in a shape that `observe_messages` takes, or None if it is left out."""
    content, metadata, role = said.content, said.metadata or _Metadata(), said.author.role
    # A part is a text, or an object for an image, a sound or the sound's transcript.
    parts = [part.get("text") if isinstance(part, dict) else part for part in content.parts or []]
    texts = [part for part in (*parts, content.text, content.result) if part and isinstance(part, str)]
    text = _CITATION.sub("", "\n".join(texts))
    source.left_out["images, sounds and files"] += max(parts.count(None), len(metadata.attachments or []))
    if content.content_type in ("thoughts", "reasoning_recap"):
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
