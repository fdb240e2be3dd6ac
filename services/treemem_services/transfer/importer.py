"""Imports a history into a space, a page at a time.

An import keeps no state of its own. It appends a marker event when it begins and another when it ends,
and learns from the space's journal how far it has got. Any page can therefore be sent again.
"""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from treemem_core.runtime import Runtime
from treemem_core.store import audit, backoffs, trees
from treemem_core.store.reads import SpaceReader
from treemem_core.store.tables import JOURNAL, space_id
from treemem_core.tree.erasure import blanked_id
from treemem_core.tree.importing import as_first_written, map_positions, positions_in
from treemem_core.tree.state import JournalLine
from treemem_events.codec import Message, encode
from treemem_schemas import ids
from treemem_schemas.access import Access, Forbidden
from treemem_schemas.api import HistoryLine, ImportedPage, ImportPage, Read, is_importable
from treemem_schemas.errors import Conflict, InvalidInput, Unavailable
from treemem_schemas.events import Entry, Event, FirstWritten, Imported, Timed
from treemem_schemas.position import Position
from treemem_schemas.upcast import parse_event
from treemem_services.freshness import read_space

PAUSE_SECONDS = 86400
_PAUSED_JOBS = ("facts", "progress", "upkeep")
_START_OF_LOG = Position.of(0, 0, 0)


@dataclass(frozen=True)
class _Incoming:
    """Holds an event to import, with its position in the file and its line's `refers`.

    `message` is ready to send only if the event contains no position. Otherwise it is encoded again.
    """

    position: Position
    event: Event
    refers: Mapping[Position, str | None]
    message: Message


class Importer:
    """Imports one page of a history, for a caller who may both read and write the space."""

    def __init__(
        self, runtime: Runtime, access: Access, page: ImportPage, admit: Callable[[Sequence[Event]], None]
    ) -> None:
        """`admit` is given the events that are about to be appended, and raises if they are over a quota."""
        self._admit = admit
        access.require(page.space, "write")
        access.require(page.space, "read")
        if access.agent:
            raise Forbidden("a history keeps its writers' names; import it with a token that is no agent's")
        self._runtime, self._access, self._page = (
            runtime.home_of_space(access.tenant, page.space),
            access,
            page,
        )
        self._database = self._runtime.database.for_tenant(access.tenant)
        self._begin_marker, self._end_marker = self._marker(ended=False), self._marker(ended=True)

    async def run(self) -> ImportedPage:
        """Appends the page's new events, waits for the fold, and reports how they ended."""
        incoming = await asyncio.to_thread(self._parse_page)
        event_ids = [item.event.id for item in incoming]
        with ExitStack() as stack:
            # Without the lock, a retry could overtake its first try, and mistake duplicates for originals.
            lock = self._runtime.database.lock(f"import:{space_id(self._access.tenant, self._page.space)}")
            if not await asyncio.to_thread(stack.enter_context, lock):
                raise Unavailable(f"another import into the space {self._page.space!r} is running")
            journal = await self._check_admissible(incoming)
            await asyncio.to_thread(self._append, incoming, journal)
            outcomes, _ = await self._read_journal(event_ids)
            if self._page.last:
                await asyncio.to_thread(self._resume_workers)
        applied = [id for id in event_ids if outcomes[id].outcome == "applied"]
        written = len(set(applied) - journal.keys())
        rejected = {a.position: reason for a in incoming if (reason := outcomes[a.event.id].reason)}
        return ImportedPage(written=written, duplicates=len(applied) - written, rejected=rejected)

    def _parse_page(self) -> list[_Incoming]:
        """Returns the page's importable events. All are checked against the limits before any is sent."""
        incoming = []
        for line in self._page.lines:
            try:
                if is_importable(event := parse_event(line.event), line.outcome):
                    incoming.append(self._prepare(line, event))
            except InvalidInput as error:
                raise InvalidInput(f"the event at {line.position}: {error}") from None
        erases = self._page.erases or any(item.event.erases for item in incoming)
        if erases and not self._access.allows(self._page.space, "erase"):
            raise Forbidden("this history holds an erasure; import it with a token that may erase")
        return incoming

    def _prepare(self, line: HistoryLine, event: Event) -> _Incoming:
        """Readdresses an event to this space, and records in it where and when it was first written."""
        data = event.data
        if isinstance(data, Timed):
            original = as_first_written(Entry(line.position, line.time, event))
            first = FirstWritten(tenant=original.event.tenant, space=original.event.space, time=original.time)
            data = data.model_copy(update={"first_written": first})
        positions = positions_in(data) if data else set()
        if missing := positions - line.refers.keys():
            raise InvalidInput(f"`refers` lacks the position {min(missing)}")
        event = replace(event, tenant=self._access.tenant, space=self._page.space, data=data)
        return _Incoming(line.position, event, {p: line.refers[p] for p in positions}, self._encode(event))

    async def _check_admissible(self, incoming: list[_Incoming]) -> dict[str, JournalLine]:
        """Raises unless this page may be imported. Returns the journal's lines for the events that it names.

        Workers' events get in only between the two markers, and the first marker only into an empty space.
        """
        events = [self._begin_marker, self._end_marker, *(item.event for item in incoming)]
        referred = {id for item in incoming for id in item.refers.values() if id}
        blanked_ids, name = set(map(blanked_id, events)), self._page.space
        journal, empty = await self._read_journal({event.id for event in events} | referred | blanked_ids)
        if blanked_ids & journal.keys():
            raise Conflict(f"the space {name!r} held this history and was erased; import it into another")
        has_begun, has_ended = self._begin_marker.id in journal, self._end_marker.id in journal
        # Any writer can choose an event's id, but no writer can append an event of this type.
        if has_begun and journal[self._begin_marker.id].type != Imported.TYPE:
            raise Conflict(f"the space {name!r} has another event under this import's id")
        if has_ended and any(item.event.id not in journal for item in incoming):
            raise Conflict(f"the import of this history into the space {name!r} has ended")
        if not has_begun and not empty:
            raise Conflict(f"the space {name!r} is not empty; a history can only be imported into a new one")
        if has_begun and not has_ended and not self._access.allows(name, "erase"):
            await asyncio.to_thread(self._require_sole_writer)
        earlier = set(journal)
        for item in incoming:
            if set(filter(None, item.refers.values())) - earlier:
                raise InvalidInput(f"the event at {item.position} refers to one that was not imported")
            earlier.add(item.event.id)
        return journal

    def _require_sole_writer(self) -> None:
        """Raises `Forbidden` if anyone else has written to the space.

        Otherwise an import that never ends would let any writer send workers' events against others' nodes.
        """
        with self._database.read() as connection:
            if audit.has_other_writers(connection, self._access.tenant, self._page.space, self._access.jti):
                raise Forbidden(
                    "others have written to this space; finish its import with a token that may erase"
                )

    def _append(self, incoming: list[_Incoming], journal: Mapping[str, JournalLine]) -> None:
        """Appends the events that the journal lacks, with the positions in them translated to this log's."""
        if self._end_marker.id in journal:
            return
        self._admit([item.event for item in incoming if item.event.id not in journal])
        self._pause_workers()
        positions = {id: line.position for id, line in journal.items()}
        unsent: dict[str, Message] = {}
        if self._begin_marker.id not in journal:
            unsent[self._begin_marker.id] = self._encode(self._begin_marker)

        def flush() -> None:
            if unsent:
                positions.update(zip(unsent, self._runtime.writer.append([*unsent.values()]), strict=True))
                unsent.clear()

        for item in incoming:
            event, message = item.event, item.message
            if event.id in positions or event.id in unsent:
                continue
            if item.refers and event.data:
                if unsent.keys() & item.refers.values():
                    flush()  # to learn the positions of the events that this one refers to
                translated = {old: positions[id] if id else _START_OF_LOG for old, id in item.refers.items()}
                message = self._encode(replace(event, data=map_positions(event.data, translated.__getitem__)))
            unsent[event.id] = message
        if self._page.last:
            unsent[self._end_marker.id] = self._encode(self._end_marker)
        flush()

    async def _read_journal(self, event_ids: Collection[str]) -> tuple[dict[str, JournalLine], bool]:
        """Waits for the fold. Returns each event's first journal line, and whether the space is empty."""

        def read(space: SpaceReader) -> tuple[dict[str, JournalLine], bool]:
            lines = trees.by_id(space.connection, JOURNAL, {space.id: event_ids})
            nodes = sum(n for name, n in space.tree.space.counts.items() if name.startswith("status:"))
            return {line.id: line for _, line in lines}, not (nodes or space.tasks())

        request = Read(space=self._page.space, timeout=self._page.timeout)
        return await read_space(self._runtime, self._access.tenant, request, read, to_the_end=True)

    def _pause_workers(self) -> None:
        """Pauses extraction and upkeep. The history has their results, which new ones would clash with."""
        cause = "a history is being imported; if that was interrupted, run it again"
        with self._database.write() as connection:
            for job in _PAUSED_JOBS:
                backoffs.start(connection, job, self._access.tenant, self._page.space, cause, PAUSE_SECONDS)

    def _resume_workers(self) -> None:
        """Lets extraction and upkeep work on the space again."""
        with self._database.write() as connection:
            for job in _PAUSED_JOBS:
                backoffs.end(connection, job, self._access.tenant, self._page.space, wider=False)

    def _marker(self, ended: bool) -> Event:
        """Returns the event that marks the beginning or the end of this history's import."""
        page, data = self._page, Imported(history=self._page.history, ended=ended)
        event_id = ids.derive("imported", page.history, "ended" if ended else "began")
        return Event(event_id, Imported.TYPE, self._access.tenant, page.space, page.agent, page.release, data)

    def _encode(self, event: Event) -> Message:
        return encode(self._access.signed(event), self._runtime.settings.limits)
