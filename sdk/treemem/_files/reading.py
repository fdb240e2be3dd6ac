"""Detects the format of one text file, and reads it with that format's reader."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, cast

from treemem._files.changes import Changes
from treemem._files.chats import ROLES, read_chats, starts_sdk_chat
from treemem._files.csv_records import read_csv_records
from treemem._files.dates import DateReader
from treemem._files.decoding import TextFile
from treemem._files.documents.source import format_by_name
from treemem._files.facts import read_facts, read_mem0
from treemem._files.history import read_history
from treemem._files.json_records import read_json_objects, read_json_records
from treemem._files.names import resolve_fields
from treemem._files.readers import READERS, recognise
from treemem._files.readers.notes import looks_like_notes
from treemem._files.readers.source import Source
from treemem._files.records import KNOWN_SHAPES, MEM0_MARKERS, ImportOptions, Item, Record
from treemem_schemas.api import HISTORY_FORMAT, TREE_FORMAT, ImportFormat
from treemem_schemas.errors import InvalidInput
from treemem_schemas.limits import Limits

# A bracket alone does not show JSON: a CSV file may begin with a title such as "[Draft] notes".
_START_OF_JSON = re.compile(r'\s*(?:\{|\[\s*(?:[\[\]{"]|$)|"\s*\{(?:\\[nrt]|\s)*\\")')
_GENERAL_READERS = {"chat": read_chats, "mem0": read_mem0, "facts": read_facts}


class RecordFile:
    """A file to import, or one of the files in an archive. Call `detect` before `items`.

    Attributes:
        name: The file's name without its folder, or "" if it has none.
        format: The general format, which was given or detected.
        reader: The name of the reader of another tool's format, if the file has one.
    """

    format: ImportFormat

    def __init__(self, text: TextFile, name: str, options: ImportOptions, dates: DateReader) -> None:
        self.text, self.name, self._options, self._dates = text, name, options, dates
        self.reader: str | None = None
        self._is_json = False
        # The other fields of a JSON object that wraps the list of records, such as mem0's `next`.
        self._wrapper_fields: dict[str, Any] = {}
        self._mem0_users: set[str] = set()
        # The lines above a CSV file's header.
        self._titles: list[str] = []
        self._source: Source | None = None

    def find_reader(self) -> str | None:
        """Settles and returns `reader`. The formats `facts`, `mem0` and `history` are taken as given."""
        start = next((chunk for chunk in self.text.chunks() if chunk.strip()), "")
        self._is_json, given = bool(_START_OF_JSON.match(start)), self._options.format
        is_markdown = format_by_name(self.name) == "markdown"
        if given in READERS:
            self.reader = given
        elif given is None and not self._is_json and looks_like_notes(self.name, start):
            self.reader = "notes"
        elif given in (None, "chat") and start and (self._is_json or not is_markdown):
            found = recognise(self._first_records())
            self.reader = found if found and given in (None, READERS[found].format) else None
        return self.reader

    def detect(self) -> None:
        """Settles `format` and `reader`, or raises `InvalidInput` if the file has no known shape."""
        if not any(chunk.strip() for chunk in self.text.chunks()):
            raise InvalidInput("the file is empty")
        if reader := self.find_reader():
            self.format = READERS[reader].format
        else:
            self.format = cast(ImportFormat | None, self._options.format) or self._detect_general_format()

    def items(
        self, tenant: str, params: Mapping[str, Any], limits: Limits, changes: Changes
    ) -> Iterator[Item]:
        """Reads the file from its start, and yields the events to append, with the shared `params`."""
        if self.format == "history":
            return read_history(self.text.chunks())
        shared = (self._options, self._dates, tenant, {**params, "task": self._options.task})
        if self.reader:
            self._source = Source(self.name, self.text, self._records, *shared, limits, changes)
            return READERS[self.reader].read(self._source)
        records = self._note_mem0_users(self._records()) if self.format == "mem0" else self._records()
        return _GENERAL_READERS[self.format](records, *shared)

    def omissions(self) -> Iterator[str]:
        """Yields a notice for each thing that the last reading left out or did not keep apart."""
        if self._titles:
            yield f"what stands above the header is left out, from {self._titles[0].strip()[:40]!r} on"
        if self._wrapper_fields.get("next"):
            yield "the file is one page of several; import the others too"
        if self._wrapper_fields.get("relations"):
            yield "mem0's graph relations are left out"
        if len(self._mem0_users) > 1:
            yield f"the memories are of {len(self._mem0_users)} users, whom metadata.user_id tells apart"

    def left_out(self) -> Mapping[str, int]:
        """Returns how many things of each kind the last reading of another tool's format left out."""
        return self._source.left_out if self._source else {}

    def _records(self) -> Iterator[Record]:
        if self._is_json:
            return read_json_records(self.text.chunks(), self._wrapper_fields)
        return read_csv_records(self.text.lines(), self._titles)

    def _first_records(self) -> Iterator[Record]:
        """Yields the records, or the outermost objects if all the lists of records in them are empty."""
        is_empty = True
        for record in self._records():
            is_empty = False
            yield record
        if is_empty and self._is_json:
            yield from read_json_objects(self.text.chunks())

    def _note_mem0_users(self, records: Iterator[Record]) -> Iterator[Record]:
        """Passes the records through, and collects the users whose memories they are."""
        for record in records:
            if user := record.fields.get("user_id"):
                self._mem0_users.add(str(user))
            yield record

    def _detect_general_format(self) -> ImportFormat:
        """Returns the format that the first record shows."""
        if (first := next(self._records(), None)) is None:
            return "facts"
        fields, names = first.fields, resolve_fields(first.fields)
        if fields.get("format") == TREE_FORMAT:
            raise InvalidInput(
                "this is an export of a tree, which is for reading; export the history instead"
            )
        if fields.get("format") == HISTORY_FORMAT:
            return "history"
        if {"position", "outcome", "event"} <= fields.keys():
            raise InvalidInput("line 1: this history has lost its header; export it again")
        if "memory" in fields and "id" in fields and any(marker in fields for marker in MEM0_MARKERS):
            return "mem0"
        # A table of facts about people may have a column of their roles, so the role's value counts too.
        role = str(fields.get(names.get("role", ""), "")).strip().casefold()
        if starts_sdk_chat(fields) or role in ROLES or (role and self._is_json and "content" in fields):
            return "chat"
        if "text" not in names or isinstance(fields[names["text"]], dict | list):
            raise InvalidInput(
                f"line {first.line}: it has no field named text, memory, fact, content or 内容 that holds a "
                f"text, and no other known shape. {KNOWN_SHAPES}"
            )
        return "facts"
