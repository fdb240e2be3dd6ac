"""Reads a history, which `treemem export` writes, and makes sure that it is whole."""

from collections.abc import Iterable, Iterator

from treemem._files.json_tokens import Token, read_tokens, read_value
from treemem._files.records import Item, errors_on_line
from treemem_schemas.api import HistoryHeader, HistoryLine, transfer
from treemem_schemas.errors import InvalidInput
from treemem_schemas.fields import validated
from treemem_schemas.upcast import parse_event


def read_header(tokens: Iterator[Token]) -> HistoryHeader:
    """Reads a history's first value, and raises `InvalidInput` unless it is a header of a known version."""
    first = next(tokens, Token("null", None, 1))
    value = read_value(first, tokens)
    with errors_on_line(first.line):
        if not isinstance(value, dict) or value.get("format") != transfer.HISTORY_FORMAT:
            raise InvalidInput("it is not the header that `treemem export` begins a history with")
        if value.get("version") != transfer.FORMAT_VERSION:
            raise InvalidInput(
                f"the history is of version {str(value.get('version'))[:20]}, and this release reads "
                f"version {transfer.FORMAT_VERSION}; upgrade treemem"
            )
        return validated(HistoryHeader, value)


def read_history(chunks: Iterable[str]) -> Iterator[Item]:
    """Yields the events that an import appends, and checks their order, their references and their number."""
    tokens = read_tokens(chunks)
    header = read_header(tokens)
    number, count, last_position = 1, 0, ""
    imported_ids: set[str] = set()
    while True:
        try:
            if not (first := next(tokens, None)):
                break
            number, value = first.line, read_value(first, tokens)
        except InvalidInput as error:
            raise InvalidInput(f"{error}; the history is cut short or damaged, so export it again") from None
        with errors_on_line(number):
            line = validated(HistoryLine, value)
            if line.position <= last_position:
                raise InvalidInput("it is out of order, or there twice")
            if not imported_ids.issuperset(filter(None, line.refers.values())):
                raise InvalidInput("it refers to an event that is not above it")
            event = parse_event(line.event)
        count, last_position = count + 1, line.position
        if transfer.is_importable(event, line.outcome):
            imported_ids.add(event.id)
            yield Item(number, event, value)
    if count != header.events:
        raise InvalidInput(
            f"line {number}: the history ends after {count} events, but its header counts "
            f"{header.events}; it is cut short or damaged, so export it again"
        )
