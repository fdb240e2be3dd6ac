"""Reads ShareGPT's conversations, in which a message has `from` and `value`."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson
from pydantic import AliasChoices, Field

from treemem._files.names import normalise_name
from treemem._files.readers.source import Shape, Source, message
from treemem._files.records import Item, Record

_LISTS = ("conversations", "conversation", "messages", "items")
_ROLES = dict.fromkeys(["gpt", "chatgpt", "bing", "bard", "claude", "model", "function_call"], "assistant")
_ROLES |= dict.fromkeys(["observation", "function_response"], "tool")


class _Message(Shape):
    sender: str = Field(alias="from")
    value: str | None


class _Conversation(Shape):
    messages: list[_Message] = Field(validation_alias=AliasChoices(*_LISTS))
    id: str | int | None = None
    system: str | None = None


def recognises(record: Record) -> bool:
    """Returns whether a record is a message, or a conversation that begins with one or has none."""
    lists = (record.fields.get(name) for name in _LISTS)
    firsts = [messages[0] for messages in lists if messages and isinstance(messages, list)]
    return record.fields.get("conversations") == [] or any(map(_is_message, [record.fields, *firsts]))


def read(source: Source) -> Iterator[Item]:
    """Yields the turns of each conversation."""
    return source.turns(_messages(source))


def _is_message(value: Any) -> bool:
    is_shaped = isinstance(value, dict) and {"from", "value"} <= value.keys()
    return is_shaped and normalise_name(str(value["from"])) in (
        *_ROLES,
        "human",
        "user",
        "assistant",
        "system",
    )


def _messages(source: Source) -> Iterator[Record]:
    for number, record in enumerate(source.objects()):
        if "from" in record.fields:
            yield Record(record.line, _as_chat_message(source.parse(_Message, record)), record.group)
            continue
        chat = source.parse(_Conversation, record)
        system = [{"role": "system", "content": chat.system}] if chat.system else []
        for fields in [*system, *map(_as_chat_message, chat.messages)]:
            yield message(record.line, fields, None, {"session": chat.id})._replace(group=number)
        source.left_out["lists of tools"] += bool(record.fields.get("tools"))


def _as_chat_message(said: _Message) -> dict[str, Any]:
    sender = normalise_name(said.sender)
    if sender == "function_call":
        with suppress(orjson.JSONDecodeError):
            match orjson.loads(said.value or ""):
                case {"name": str()} as call:
                    return {"role": "assistant", "tool_calls": [call]}
                case [{"name": str()}, *_] as calls:
                    return {"role": "assistant", "tool_calls": calls}
    return {"role": _ROLES.get(sender, sender), "content": said.value}
