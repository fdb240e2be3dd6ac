"""Tells a file's format, and checks all of it before any is written."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, BinaryIO

from treemem._files.chats import ROLES, chats
from treemem._files.dates import Dates
from treemem._files.facts import facts, memories
from treemem._files.history import header_of, history
from treemem._files.items import Item, Options, Record, names_in, on_line
from treemem._files.objects import Scanner, objects
from treemem._files.rows import rows
from treemem._files.text import Text
from treemem_events.codec import Message, encode
from treemem_schemas.api.transfer import HISTORY_FORMAT, TREE_FORMAT, ImportFormat, ImportReport
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Erased, Event, Remembered
from treemem_schemas.limits import Limits
from treemem_schemas.writes import make_event

_JSON = re.compile(r'\s*(?:\{|\[\s*(?:[\[\]{"]|$))')
_MEM0_MARKS = ("hash", "user_id", "agent_id", "run_id", "updated_at", "categories")


class Plan:
    def __init__(
        self,
        opened: ExitStack,
        file: str | os.PathLike[str] | BinaryIO,
        options: Options,
        tenant: str,
        writer: Mapping[str, Any],
        limits: Limits,
    ) -> None:
        self._text, self._dates = Text(opened, file, options.encoding), Dates(options.date_order)
        self._options, self._tenant, self._writer, self._limits = options, tenant, writer, limits
        self._outer: dict[str, Any] = {}
        self._users: set[str] = set()
        self._titles: list[str] = []
        if not (start := next((piece for piece in self._text.pieces() if piece.strip()), "")):
            raise InvalidInput("the file is empty")
        self._is_json = bool(_JSON.match(start))
        self.format = options.format or self._tell_format()
        self._refuse_what_does_not_apply()
        self.history = header_of(Scanner(self._text.pieces()).value(), 1).id if self._is_history else None
        self.count, self.erases = 0, False
        for item in self.items():
            self.message(item)
            self.count += 1
            self.erases |= isinstance(item.event.data, Erased)
        self.notices = list(filter(None, [self._dates.decide(), *self._left_out()]))

    def items(self) -> Iterator[Item]:
        if self._is_history:
            return history(self._text.pieces())
        given = (self._records(), self._options, self._dates)
        if self.format == "chat":
            return chats(*given, self._tenant, self._writer)
        make = partial(_remembered, self._tenant, self._writer)
        return memories(*given, make, self._users) if self.format == "mem0" else facts(*given, make)

    def message(self, item: Item) -> Message:
        with on_line(item.line):
            return encode(replace(item.event, space=self._writer["space"]), self._limits)

    def report(self, written: int = 0, duplicates: int = 0) -> ImportReport:
        return ImportReport(
            format=self.format,
            encoding=self._text.encoding,
            items=self.count,
            written=written,
            duplicates=duplicates,
            notices=self.notices,
        )

    @property
    def _is_history(self) -> bool:
        return self.format == "history"

    def _records(self) -> Iterator[Record]:
        if self._is_json:
            return objects(self._text.pieces(), self._outer)
        return rows(self._text.lines(), self._titles)

    def _tell_format(self) -> ImportFormat:
        first = next(self._records(), None)
        value = first.value if first else {}
        if value.get("format") == TREE_FORMAT:
            raise InvalidInput(
                "this is an export of a tree, which is for reading; export the history instead"
            )
        if value.get("format") == HISTORY_FORMAT:
            return "history"
        if {"position", "outcome", "event"} <= value.keys():
            raise InvalidInput("line 1: this history has lost its header; export it again")
        if "memory" in value and "id" in value and any(mark in value for mark in _MEM0_MARKS):
            return "mem0"
        # A table of facts about people may well have a column of their roles.
        role = str(value.get(names_in(value).get("role", ""), "")).strip().casefold()
        return "chat" if role in ROLES or (role and self._is_json and "content" in value) else "facts"

    def _refuse_what_does_not_apply(self) -> None:
        unused = ["session", "task", "idempotency_key"] if self._is_history else []
        for name in unused or ["session"] * (self.format != "chat"):
            if getattr(self._options, name):
                raise InvalidInput(f"the {name} does not apply to a file of the format {self.format}")

    def _left_out(self) -> Iterator[str]:
        if self._titles:
            yield f"what stands above the header is left out, from {self._titles[0].strip()[:40]!r} on"
        if self._outer.get("next"):
            yield "the file is one page of several; import the others too"
        if self._outer.get("relations"):
            yield "mem0's graph relations are left out"
        if len(self._users) > 1:
            yield f"the memories are of {len(self._users)} users, whom metadata.user_id tells apart"


def _remembered(tenant: str, writer: Mapping[str, Any], arguments: dict[str, Any]) -> Event:
    return make_event(Remembered, tenant, {**writer, **arguments})
