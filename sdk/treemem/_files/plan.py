"""Detects a file's format, and checks all of the file before any of it is written."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from treemem._download import File
from treemem._files.chats import ROLES, read_chats, starts_sdk_chat
from treemem._files.csv_records import read_csv_records
from treemem._files.dates import DateReader
from treemem._files.decoding import TextFile
from treemem._files.facts import read_facts, read_mem0
from treemem._files.history import read_attachments, read_header, read_history
from treemem._files.json_records import read_json_records
from treemem._files.json_tokens import read_tokens
from treemem._files.names import resolve_fields
from treemem._files.records import MEM0_MARKERS, ImportOptions, Item, Record, errors_on_line
from treemem_events.codec import Message, encode_and_report
from treemem_schemas.api import HISTORY_FORMAT, TREE_FORMAT, HistoryAttachment, ImportFormat, ImportReport
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Erased
from treemem_schemas.limits import Limits

# A bracket alone does not show JSON: a CSV file may begin with a title such as "[Draft] notes".
_START_OF_JSON = re.compile(r'\s*(?:\{|\[\s*(?:[\[\]{"]|$))')
_READERS = {"chat": read_chats, "mem0": read_mem0, "facts": read_facts}


class ImportPlan:
    """A file that has been read through and found valid. `items` reads it again, so it is not held in memory.

    The constructor raises `InvalidInput` at the first fault. `write_params` are the space, agent and release
    of the events, and whatever is opened is closed with `resources`.

    Attributes:
        format: The format that was given or detected.
        history_id: The id in the file's header, if it is a history.
        count: The number of items.
        has_erasure: Whether an item erases a node, which the token must allow.
        notices: What the user should know about how the file was read.
    """

    def __init__(
        self,
        resources: ExitStack,
        file: File,
        options: ImportOptions,
        tenant: str,
        write_params: Mapping[str, Any],
        limits: Limits,
    ) -> None:
        self._text, self._dates = TextFile(resources, file, options.encoding), DateReader(options.date_order)
        self._options, self._tenant, self._write_params, self._limits = options, tenant, write_params, limits
        # The other fields of a JSON object that wraps the list of records, such as mem0's `next`.
        self._wrapper_fields: dict[str, Any] = {}
        self._mem0_users: set[str] = set()
        # The lines above a CSV file's header.
        self._titles: list[str] = []
        # How many items have each kind of secret.
        self._masked: Counter[str] = Counter()
        self.history_id: str | None = None
        self.count, self.has_erasure = 0, False
        encoding_notice = self._text.encoding_notice()
        try:
            self._check_file()
        except InvalidInput as error:  # A wrong encoding may be the real cause.
            raise InvalidInput(f"{error}; {encoding_notice}" if encoding_notice else str(error)) from None
        self.notices = list(filter(None, [encoding_notice, self._dates.decide_order(), *self._omissions()]))

    def items(self) -> Iterator[Item]:
        """Reads the file from its start, and yields the events to append."""
        if self.format == "history":
            return read_history(self._text.chunks())
        records = self._note_mem0_users(self._records()) if self.format == "mem0" else self._records()
        params = {**self._write_params, "task": self._options.task}
        return _READERS[self.format](records, self._options, self._dates, self._tenant, params)

    def attachments(self) -> Iterator[HistoryAttachment]:
        """Reads the file from its start, and yields the attachments of a history."""
        return read_attachments(self._text.chunks(), self._limits) if self.format == "history" else iter(())

    def encode(self, item: Item) -> Message:
        """Returns what the log would store for an item, or raises `InvalidInput` if it is past a limit."""
        return self._encode_and_report(item)[0]

    def report(self, written: int = 0, duplicates: int = 0) -> ImportReport:
        """Returns the import's result. The defaults are those of a dry run."""
        return ImportReport(
            format=self.format,
            encoding=self._text.encoding,
            items=self.count,
            written=written,
            duplicates=duplicates,
            notices=self.notices,
        )

    def _check_file(self) -> None:
        """Settles the format, then reads and encodes every item, and counts them."""
        if not (start := next((chunk for chunk in self._text.chunks() if chunk.strip()), "")):
            raise InvalidInput("the file is empty")
        self._is_json = bool(_START_OF_JSON.match(start))
        self.format: ImportFormat = self._options.format or self._detect_format()
        # The options that each format refuses. A format that is not listed refuses only `session`.
        inapplicable = {"history": ["session", "task", "idempotency_key"], "chat": []}
        for option in inapplicable.get(self.format, ["session"]):
            if getattr(self._options, option):
                raise InvalidInput(f"the {option} does not apply to a file of the format {self.format}")
        if self.format == "history":
            self.history_id = read_header(read_tokens(self._text.chunks())).id
        for _ in self.attachments():
            pass  # reading one checks it
        for item in self.items():
            self._masked.update(self._encode_and_report(item)[1])
            self.count += 1
            self.has_erasure |= isinstance(item.event.data, Erased)

    def _encode_and_report(self, item: Item) -> tuple[Message, tuple[str, ...]]:
        with errors_on_line(item.line):
            return encode_and_report(replace(item.event, space=self._write_params["space"]), self._limits)

    def _records(self) -> Iterator[Record]:
        if self._is_json:
            return read_json_records(self._text.chunks(), self._wrapper_fields)
        return read_csv_records(self._text.lines(), self._titles)

    def _note_mem0_users(self, records: Iterator[Record]) -> Iterator[Record]:
        """Passes the records through, and collects the users whose memories they are."""
        for record in records:
            if user := record.fields.get("user_id"):
                self._mem0_users.add(str(user))
            yield record

    def _detect_format(self) -> ImportFormat:
        """Returns the format that the first record shows."""
        fields = next(self._records(), Record(1, {})).fields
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
        if starts_sdk_chat(fields):
            return "chat"
        # A table of facts about people may have a column of their roles, so the role's value counts too.
        role = str(fields.get(resolve_fields(fields).get("role", ""), "")).strip().casefold()
        return "chat" if role in ROLES or (role and self._is_json and "content" in fields) else "facts"

    def _omissions(self) -> Iterator[str]:
        """Yields a notice for each thing in the file that the import leaves out or does not keep apart."""
        for kind, count in sorted(self._masked.items()):
            yield f"{kind} are masked in {count} of the items, for good; TREEMEM_MASK sets what is masked"
        if self._titles:
            yield f"what stands above the header is left out, from {self._titles[0].strip()[:40]!r} on"
        if self._wrapper_fields.get("next"):
            yield "the file is one page of several; import the others too"
        if self._wrapper_fields.get("relations"):
            yield "mem0's graph relations are left out"
        if len(self._mem0_users) > 1:
            yield f"the memories are of {len(self._mem0_users)} users, whom metadata.user_id tells apart"
