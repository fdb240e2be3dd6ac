"""Recognises and reads the files of other tools. Each module reads one tool's format.

A module has `recognises`, which looks at one of a file's first records, and `read`, which yields the file's
items. Most only reshape records, and leave the making of events to `source.Source`.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from treemem._files.names import resolve_fields
from treemem._files.readers import (
    chatgpt,
    claude,
    claude_code,
    codex,
    graphiti,
    letta,
    mcp_memory,
    notes,
    openmemory,
    sharegpt,
)
from treemem._files.readers.source import Source
from treemem._files.records import Item, Record
from treemem_schemas.api import TREE_FORMAT, ImportFormat

# A transcript may begin with many lines of bookkeeping.
_MAX_RECORDS_SEEN = 1000


class Reader(NamedTuple):
    """A tool's format. `format` is the general format that the report gives for it."""

    format: ImportFormat
    recognises: Callable[[Record], bool] | None
    read: Callable[[Source], Iterator[Item]]


READERS = {
    "chatgpt": Reader("chat", chatgpt.recognises, chatgpt.read),
    "claude": Reader("chat", claude.recognises, claude.read),
    "claude_code": Reader("chat", claude_code.recognises, claude_code.read),
    "codex": Reader("chat", codex.recognises, codex.read),
    "sharegpt": Reader("chat", sharegpt.recognises, sharegpt.read),
    "letta": Reader("chat", letta.recognises, letta.read),
    "mcp_memory": Reader("facts", mcp_memory.recognises, mcp_memory.read),
    "openmemory": Reader("facts", openmemory.recognises, openmemory.read),
    "graphiti": Reader("facts", graphiti.recognises, graphiti.read),
    "notes": Reader("facts", None, notes.read),  # Markdown has no records, so `looks_like_notes` finds it.
}
# A record with a text of its own is a plain fact or message, unless one of these knows it.
_READERS_OF_TEXTS = ("letta", "openmemory", "graphiti")


def recognise(records: Iterable[Record]) -> str | None:
    """Returns the name of the reader that knows a file's first record, or a later one in a transcript."""
    for record in islice(records, _MAX_RECORDS_SEEN):
        if record.fields.get("format") == TREE_FORMAT:  # It has entities and relations, as a graph does.
            return None
        has_text = isinstance(record.fields.get(resolve_fields(record.fields).get("text", "")), str)
        for name in _READERS_OF_TEXTS if has_text else READERS:
            if (recognises := READERS[name].recognises) and recognises(record):
                return name
        if "type" not in record.fields or "role" in record.fields:
            break
    return None
