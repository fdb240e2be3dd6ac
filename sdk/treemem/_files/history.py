"""Reads a history file, and makes sure that it is whole."""

from collections.abc import Iterator
from typing import Any

from treemem._files.items import Item, on_line
from treemem._files.objects import Scanner
from treemem_schemas.api.transfer import (
    FORMAT_VERSION,
    HISTORY_FORMAT,
    HistoryHeader,
    HistoryLine,
    is_importable,
)
from treemem_schemas.errors import InvalidInput
from treemem_schemas.fields import validated
from treemem_schemas.upcast import parse_event


def header_of(value: Any, line: int) -> HistoryHeader:
    with on_line(line):
        if not isinstance(value, dict) or value.get("format") != HISTORY_FORMAT:
            raise InvalidInput("it is not the header that `treemem export` begins a history with")
        if value.get("version") != FORMAT_VERSION:
            raise InvalidInput(
                f"the history is of version {str(value.get('version'))[:20]}, and this release reads "
                f"version {FORMAT_VERSION}; upgrade treemem"
            )
        return validated(HistoryHeader, value)


def history(pieces: Iterator[str]) -> Iterator[Item]:
    scanner = Scanner(pieces)
    value = scanner.value()
    header, found, last, carried = header_of(value, scanner.line), 0, "", set[str]()
    while scanner.peek():
        number = scanner.line
        try:
            whole = scanner.value()
        except InvalidInput as error:
            raise InvalidInput(f"{error}; the history is cut short or damaged, so export it again") from None
        with on_line(number):
            line = validated(HistoryLine, whole)
            if line.position <= last:
                raise InvalidInput("it is out of order, or there twice")
            if not carried.issuperset(filter(None, line.refers.values())):
                raise InvalidInput("it refers to an event that is not above it")
            event = parse_event(line.event)
        found, last = found + 1, line.position
        if is_importable(event, line.outcome):
            carried.add(event.id)
            yield Item(number, event, whole)
    if found != header.events:
        raise InvalidInput(
            f"line {scanner.line}: the history ends after {found} events, but its header counts "
            f"{header.events}; it is cut short or damaged, so export it again"
        )
