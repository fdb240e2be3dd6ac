"""Reads a history, which `treemem export` writes, and makes sure that it is whole."""

from collections.abc import Iterable, Iterator
from typing import Any

from treemem._files.json_tokens import Token, read_tokens, read_value
from treemem._files.records import Item, errors_on_line
from treemem_schemas.api import (
    VERSION_WITH_ATTACHMENTS,
    HistoryAttachment,
    HistoryHeader,
    HistoryHeaderWithAttachments,
    HistoryLine,
    transfer,
)
from treemem_schemas.attachments import check_size, decode, hash_of
from treemem_schemas.errors import InvalidInput
from treemem_schemas.fields import validated
from treemem_schemas.limits import Limits
from treemem_schemas.upcast import parse_event

_DAMAGED = "the history is cut short or damaged, so export it again"


def read_header(tokens: Iterator[Token]) -> HistoryHeader:
    """Reads a history's first value, and raises `InvalidInput` unless it is a header of a known version."""
    first = next(tokens, Token("null", None, 1))
    value = read_value(first, tokens)
    with errors_on_line(first.line):
        if not isinstance(value, dict) or value.get("format") != transfer.HISTORY_FORMAT:
            raise InvalidInput("it is not the header that `treemem export` begins a history with")
        if value.get("version") == VERSION_WITH_ATTACHMENTS and "attachments" in value:
            return validated(HistoryHeaderWithAttachments, value)
        if value.get("version") != transfer.FORMAT_VERSION:
            raise InvalidInput(
                f"the history is of version {str(value.get('version'))[:20]}, and this release reads "
                f"version {transfer.FORMAT_VERSION}, or {VERSION_WITH_ATTACHMENTS} with attachments; "
                "upgrade treemem"
            )
        return validated(HistoryHeader, value)


def read_attachments(chunks: Iterable[str], limits: Limits) -> Iterator[HistoryAttachment]:
    """Yields a history's attachments, and checks each against its hash and the limit."""
    tokens = read_tokens(chunks)
    for number, value in _attachment_lines(read_header(tokens), tokens):
        with errors_on_line(number):
            attachment = validated(HistoryAttachment, value)
            check_size(attachment.base64, limits)
            decode(attachment.base64)
            if hash_of(attachment.base64) != attachment.sha256:
                raise InvalidInput(f"the attachment does not match its hash; {_DAMAGED}")
        yield attachment


def _attachment_lines(header: HistoryHeader, tokens: Iterator[Token]) -> Iterator[tuple[int, Any]]:
    """Yields the number and the value of each line that the header counts as an attachment."""
    for _ in range(header.attachments if isinstance(header, HistoryHeaderWithAttachments) else 0):
        if not (line := _next_line(tokens)):
            raise InvalidInput(f"it ends among its attachments; {_DAMAGED}")
        yield line


def _next_line(tokens: Iterator[Token]) -> tuple[int, Any] | None:
    """Returns the number and the value of the next line, or None at the end of the file."""
    try:
        first = next(tokens, None)
        return (first.line, read_value(first, tokens)) if first else None
    except InvalidInput as error:
        raise InvalidInput(f"{error}; {_DAMAGED}") from None


def read_history(chunks: Iterable[str]) -> Iterator[Item]:
    """Yields the events that an import appends, and checks their order, their references and their number."""
    tokens = read_tokens(chunks)
    header = read_header(tokens)
    for _ in _attachment_lines(header, tokens):
        pass  # `read_attachments` checks them
    number, count, last_position = 1, 0, ""
    imported_ids: set[str] = set()
    while next_line := _next_line(tokens):
        number, value = next_line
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
