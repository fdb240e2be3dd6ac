"""Defines what the readers of other tools' files share: the file, the making of events, and the notices."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, TypeVar

import orjson
from pydantic import BaseModel, ConfigDict

from treemem._files.changes import ORIGIN_FIELD, Changes, Conversation
from treemem._files.chats import read_chats
from treemem._files.dates import DateReader
from treemem._files.decoding import TextFile
from treemem._files.facts import read_facts
from treemem._files.json_records import read_json_objects
from treemem._files.records import ImportOptions, Item, Record, errors_on_line
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Observed, Remembered
from treemem_schemas.fields import validated
from treemem_schemas.limits import Limits

_SURROGATE = re.compile("[\ud800-\udfff]")


class Shape(BaseModel):
    """The base of the models that name the fields which a reader uses. Any other field is ignored."""

    model_config = ConfigDict(defer_build=True)


S = TypeVar("S", bound=Shape)


@dataclass
class Source:
    """One reading of a file.

    Attributes:
        name: The file's name without its folder, or "" if it has none.
        records: Reads the file from its start, and yields its records.
        params: The arguments that all writes share.
        changes: Collects what the file says about the memories and turns of earlier imports.
        left_out: How many things of each kind are not imported, by a phrase in the plural.
    """

    name: str
    text: TextFile
    records: Callable[[], Iterator[Record]]
    options: ImportOptions
    dates: DateReader
    tenant: str
    params: dict[str, Any]
    limits: Limits
    changes: Changes
    left_out: Counter[str] = field(default_factory=Counter)

    def objects(self) -> Iterator[Record]:
        """Reads the file from its start, and yields each outermost object whole, whatever lists it holds."""
        return read_json_objects(self.text.chunks())

    def parse(self, shape: type[S], record: Record) -> S:
        """Returns a record's fields as a model, or raises `InvalidInput` with the line and the field.

        JavaScript cuts a long text in the middle of an emoji. The half that is left becomes U+FFFD.
        """
        fields = record.fields
        try:
            orjson.dumps(fields)  # It refuses such a half, and is much quicker than a search for one.
        except orjson.JSONEncodeError:
            text, halves = _SURROGATE.subn("\ufffd", json.dumps(fields, ensure_ascii=False))
            self.left_out["halves of characters that were cut in two"] += halves
            fields = json.loads(text)
        with errors_on_line(record.line):
            return validated(shape, fields)

    def time(self, value: Any, line: int) -> datetime | None:
        """Returns a field's time in UTC, or None if the field is empty."""
        with errors_on_line(line):
            return self.dates.read(value, line) if value else None

    def turns(self, messages: Iterable[Record]) -> Iterator[Item]:
        """Yields the observations for chat messages. One huge turn does not stop a whole export."""
        limit = self.limits.observation_bytes
        for item in read_chats(messages, self.options, self.dates, self.tenant, self.params):
            data = item.event.data
            if isinstance(data, Observed) and data.content and len(data.content.text.encode()) > limit:
                self.left_out[f"turns of over {limit} bytes ({Limits.variable('observation_bytes')})"] += 1
            else:
                yield item

    def conversation(
        self, origin: str, session: str | None, messages: Iterable[Record], times: Iterable[Any]
    ) -> Iterator[Item]:
        """Yields a conversation's turns, marked so that they replace those of its earlier imports.

        `origin` identifies the conversation, and is no part of an event's id. `times` are those of its other
        changes, such as the messages that are left out, and are read after the last message.
        """
        if not session:
            yield from self.turns(messages)
            return
        new = Conversation(origin, self.options.session or session)
        conversation = self.changes.conversations.setdefault(origin, new)
        for item in self.turns(messages):
            assert isinstance(item.event.data, Observed)
            self.changes.turns[item.event.data.subject(item.event.id)] = conversation
            conversation.note_time(item.event.data.at)
            yield _with_origin(item, origin)
        for time in times:
            with suppress(InvalidInput):  # Nothing is imported from where this time stands.
                conversation.note_time(self.time(time, 0))

    def facts(self, records: Iterable[Record]) -> Iterator[Item]:
        """Yields the memories for records of the format `facts`."""
        return read_facts(records, self.options, self.dates, self.tenant, self.params)

    def replacing(self, memories: Iterable[Item]) -> Iterator[Item]:
        """Marks memories as all that this file holds now, so that they replace those of its last import.

        The file's name is no part of an event's id, so a copy under another name adds nothing.
        """
        if self.name:
            self.changes.files.add(self.name)
        for item in memories:
            if self.name and isinstance(item.event.data, Remembered):
                self.changes.kept.add(item.event.data.subject(item.event.id))
                item = _with_origin(item, self.name)
            yield item


def _with_origin(item: Item, origin: str) -> Item:
    """Returns a memory or a turn whose metadata says where it is from."""
    data = item.event.data
    assert isinstance(data, Remembered | Observed) and data.content
    metadata = {**(data.content.metadata or {}), ORIGIN_FIELD: origin}
    content = data.content.model_copy(update={"metadata": metadata})
    return item._replace(event=replace(item.event, data=data.model_copy(update={"content": content})))


def message(line: int, fields: Mapping[str, Any], at: Any, conversation: Mapping[str, Any]) -> Record:
    """Returns a chat message as a record. Without a time, it takes that of its conversation."""
    return Record(line, {**fields, "at": at} if at else dict(fields), conversation=conversation)


def hosted_result(tool: str, call_id: Any, text: str) -> dict[str, Any]:
    """Returns a block for the result of a tool that the provider ran. A web tool's gets the source `web`."""
    return {"type": f"{tool}_tool_result", "tool_use_id": call_id, "content": text}


def branch(parents: Mapping[str, str | None], leaf: str | None) -> list[str]:
    """Returns the ids on the way from the root of a tree of messages to a leaf."""
    path: dict[str, None] = {}
    while leaf is not None and leaf in parents and leaf not in path:
        path[leaf], leaf = None, parents[leaf]
    return list(reversed(path))
