"""The records of JSON or JSON Lines, one at a time, each with its line."""

import json
import re
from collections.abc import Iterator
from itertools import count
from typing import Any

from treemem._files.items import Record
from treemem_schemas.errors import InvalidInput

_LISTS = ("results", "memories", "facts", "conversations", "data", "items")
_BLANK = re.compile(r"[ \t\n\ufeff\x1a]*")
_DECODER = json.JSONDecoder()
# A value that ends or fails this near the end of what has been read may only be cut short.
_MARGIN = 32


class Scanner:
    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces, self._text, self._at = pieces, "", 0
        self.line = 1

    def peek(self) -> str:
        """The next character that is not blank; none at the end."""
        while True:
            blank = _BLANK.match(self._text, self._at)
            self._advance(blank.end() if blank else self._at)
            if self._at < len(self._text) or not self._read():
                return self._text[self._at : self._at + 1]

    def take(self, mark: str) -> bool:
        if found := self.peek() == mark:
            self._at += 1
        return found

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                near_the_end = error.pos + _MARGIN > len(self._text) or error.msg.startswith("Unterminated")
                if near_the_end and self._read():
                    continue
                cause = error.msg.removesuffix(" at").removesuffix(" starting")
                raise self.invalid(cause[0].lower() + cause[1:]) from None
            except (RecursionError, ValueError):
                raise self.invalid("a value is nested too deep, or a number is too long") from None
            if end + _MARGIN <= len(self._text) or not self._read():
                self._advance(end)
                return value

    def each(self, closer: str) -> Iterator[None]:
        """Stops before each member of the list or object that has just been opened."""
        opened = self.line
        while not self.take(closer):
            if not self.peek():
                raise self.invalid(f"the file ends before the {closer} that closes line {opened}")
            yield
            line = self.line
            if not self.take(",") and self.peek() not in (closer, ""):
                raise InvalidInput(f"line {line}: not valid JSON: expecting a comma or {closer}")

    def invalid(self, cause: str) -> InvalidInput:
        return InvalidInput(f"line {self.line}: not valid JSON: {cause}")

    def _advance(self, end: int) -> None:
        self.line += self._text.count("\n", self._at, end)
        self._at = end

    def _read(self) -> bool:
        """At least doubles what is held, so that a long value is not parsed again and again."""
        held, more, size = self._text[self._at :], [], 0
        for piece in self._pieces:
            more.append(piece)
            if (size := size + len(piece)) > len(held):
                break
        if size:
            self._text, self._at = held + "".join(more), 0
        return size > 0


def objects(pieces: Iterator[str], outer: dict[str, Any]) -> Iterator[Record]:
    """Looks into lists, and into objects that wrap one. `outer` gets the other fields of such a wrapper."""
    scanner, groups = Scanner(pieces), count(1)

    def walk(group: int, depth: int) -> Iterator[Record]:
        if depth < 4 and scanner.take("["):
            group = next(groups)
            for _ in scanner.each("]"):
                yield from walk(group, depth + 1)
        elif scanner.take("{"):
            yield from members(group, depth)
        else:
            line, value = scanner.line, scanner.value()
            if not isinstance(value, str):
                raise InvalidInput(f"line {line}: expected an object or a text")
            yield Record(line, {"text": value}, group)

    def members(group: int, depth: int) -> Iterator[Record]:
        line, fields, wraps = scanner.line, dict[str, Any](), False
        messages: list[Record] | None = None
        for _ in scanner.each("}"):
            if scanner.peek() != '"':
                raise scanner.invalid("expecting a name in double quotes")
            name = scanner.value()
            if not scanner.take(":"):
                raise scanner.invalid("expecting a colon")
            opens = scanner.peek() == "[" and not _is_a_record(fields)
            if opens and name == "messages" and depth < 3:
                messages = list(walk(group, 3))  # its session may be named after it
            elif opens and name in _LISTS and not depth:
                wraps = True
                yield from walk(group, 1)
            elif name in fields:
                raise InvalidInput(f"line {scanner.line}: the field {name[:40]!r} is there twice")
            else:
                fields[name] = scanner.value()
        if (wraps or messages is not None) and _is_a_record(fields):
            raise InvalidInput(f"line {line}: it has both a text and a list of records; put the text first")
        if messages is not None:
            yield from (message._replace(around=fields) for message in messages)
        elif wraps:
            outer.update(fields)
        else:
            yield Record(line, fields, group)

    while scanner.peek():
        yield from walk(0, 0)
        scanner.take(",")


def _is_a_record(fields: dict[str, Any]) -> bool:
    return not fields.keys().isdisjoint(("text", "memory", "fact", "content", "role"))
