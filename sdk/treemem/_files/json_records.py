"""Finds the records in JSON or JSON Lines, one at a time."""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

from treemem._files.json_tokens import Token, members, read_tokens, read_value
from treemem._files.records import Record
from treemem_schemas.errors import InvalidInput

# The fields of a top-level object that may hold the list of records.
_LIST_FIELDS = ("results", "memories", "facts", "conversations", "data", "items")
# An object with one of these fields is a record, whatever lists it holds.
_RECORD_FIELDS = ("text", "memory", "fact", "content", "role")
# Records are looked for in lists that are nested at most this deep.
_MAX_LIST_DEPTH = 4


def read_json_records(chunks: Iterable[str], wrapper_fields: dict[str, Any]) -> Iterator[Record]:
    """Yields each object or text, looking inside lists and inside objects that only wrap a list.

    The other fields of a top-level wrapper, such as mem0's `next`, are put in `wrapper_fields`.
    """
    tokens, group_numbers = read_tokens(chunks), count(1)

    def records_in(first: Token, group: int, depth: int) -> Iterator[Record]:
        """Yields the records of the value that begins with `first`."""
        if first.kind == "start_array" and depth < _MAX_LIST_DEPTH:
            group = next(group_numbers)
            for member in members(tokens):
                yield from records_in(member, group, depth + 1)
        elif first.kind == "start_map":
            yield from records_in_object(first.line, group, depth)
        elif isinstance(text := read_value(first, tokens), str):
            yield Record(first.line, {"text": text}, group)
        else:
            raise InvalidInput(f"line {first.line}: expected an object or a text")

    def records_in_object(line: int, group: int, depth: int) -> Iterator[Record]:
        """Yields the object that has just been opened, or the records of the list that it wraps."""
        fields: dict[str, Any] = {}
        messages: list[Record] | None = None
        is_wrapper = False
        for _, name, name_line in members(tokens):
            first = next(tokens)
            may_hold_records = first.kind == "start_array" and fields.keys().isdisjoint(_RECORD_FIELDS)
            if may_hold_records and name == "messages" and depth < _MAX_LIST_DEPTH - 1:
                # The messages are held back, because the conversation's id or time may come after them.
                messages = list(records_in(first, group, _MAX_LIST_DEPTH - 1))
            elif may_hold_records and name in _LIST_FIELDS and depth == 0:
                is_wrapper = True
                yield from records_in(first, group, 1)
            elif name in fields:
                raise InvalidInput(f"line {name_line}: the field {name[:40]!r} is there twice")
            else:
                fields[name] = read_value(first, tokens)
        if (is_wrapper or messages is not None) and not fields.keys().isdisjoint(_RECORD_FIELDS):
            raise InvalidInput(f"line {line}: it has both a text and a list of records; put the text first")
        if messages is not None:
            yield from (message._replace(conversation=fields) for message in messages)
        elif is_wrapper:
            wrapper_fields.update(fields)
        else:
            yield Record(line, fields, group)

    for token in tokens:
        yield from records_in(token, 0, 0)


def read_json_objects(chunks: Iterable[str]) -> Iterator[Record]:
    """Yields each outermost object or text whole. It looks inside lists, but not inside objects."""
    tokens, group_numbers = read_tokens(chunks), count(1)

    def objects_in(first: Token, group: int) -> Iterator[Record]:
        if first.kind == "start_array":
            group = next(group_numbers)
            for member in members(tokens):
                yield from objects_in(member, group)
        elif isinstance(value := read_value(first, tokens), dict | str):
            yield Record(first.line, value if isinstance(value, dict) else {"text": value}, group)
        else:
            raise InvalidInput(f"line {first.line}: expected an object or a text")

    for token in tokens:
        yield from objects_in(token, 0)
