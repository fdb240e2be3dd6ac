"""Appends a history to a space, a page at a time. The space's journal is all that an import remembers."""

import asyncio
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace

from treemem_core.runtime import Runtime
from treemem_core.store import audit, backoffs, trees
from treemem_core.store.reads import SpaceReader
from treemem_core.store.tables import JOURNAL, space_id
from treemem_core.tree.erasure import blanked_id
from treemem_core.tree.importing import as_first_written, moved, positions_in
from treemem_core.tree.state import JournalLine
from treemem_events.codec import Message, encode
from treemem_schemas import ids
from treemem_schemas.access import Access, Forbidden
from treemem_schemas.api.common import Read
from treemem_schemas.api.transfer import HistoryLine, ImportedPage, ImportPage, is_importable
from treemem_schemas.errors import Conflict, InvalidInput, Unavailable
from treemem_schemas.events import Entry, Erased, Event, FirstWritten, Imported, Timed
from treemem_schemas.position import Position
from treemem_schemas.upcast import parse_event
from treemem_services.freshness import read_space

HOLD_SECONDS = 86400
_HELD_JOBS = ("facts", "progress", "upkeep")
_BEFORE_ALL = Position.of(0, 0, 0)


@dataclass(frozen=True)
class _Arrival:
    """`message` will do as it is only if the event holds no position."""

    position: Position
    event: Event
    refers: Mapping[Position, str | None]
    message: Message


class Importer:
    def __init__(self, runtime: Runtime, access: Access, page: ImportPage) -> None:
        access.require(page.space, "write")
        access.require(page.space, "read")
        if access.agent:
            raise Forbidden("a history keeps its writers' names; import it with a token that is no agent's")
        self._runtime, self._access, self._page = runtime, access, page
        self._database = runtime.database.of(access.tenant)
        self._began, self._ended = self._marker(ended=False), self._marker(ended=True)

    async def run(self) -> ImportedPage:
        arrivals = await asyncio.to_thread(self._arrivals)
        own = [arrival.event.id for arrival in arrivals]
        with ExitStack() as held:
            # A retry that overtook its first try would take the positions of duplicates for the real ones.
            lock = self._runtime.database.lock(f"import:{space_id(self._access.tenant, self._page.space)}")
            if not await asyncio.to_thread(held.enter_context, lock):
                raise Unavailable(f"another import into the space {self._page.space!r} is running")
            known = await self._admit(arrivals)
            await asyncio.to_thread(self._append, arrivals, known)
            outcomes, _ = await self._journal(own)
            if self._page.last:
                await asyncio.to_thread(self._release)
        applied = [id for id in own if outcomes[id].outcome == "applied"]
        written = len(set(applied) - known.keys())
        rejected = {a.position: reason for a in arrivals if (reason := outcomes[a.event.id].reason)}
        return ImportedPage(written=written, duplicates=len(applied) - written, rejected=rejected)

    def _arrivals(self) -> list[_Arrival]:
        found = []
        for line in self._page.lines:
            try:
                if is_importable(event := parse_event(line.event), line.outcome):
                    found.append(self._arrival(line, event))
            except InvalidInput as error:
                raise InvalidInput(f"the event at {line.position}: {error}") from None
        erases = self._page.erases or any(isinstance(arrival.event.data, Erased) for arrival in found)
        if erases and not self._access.allows(self._page.space, "erase"):
            raise Forbidden("this history holds an erasure; import it with a token that may erase")
        return found

    def _arrival(self, line: HistoryLine, event: Event) -> _Arrival:
        data = event.data
        if isinstance(data, Timed):
            then = as_first_written(Entry(line.position, line.time, event))
            first = FirstWritten(tenant=then.event.tenant, space=then.event.space, time=then.time)
            data = data.model_copy(update={"first_written": first})
        held = positions_in(data) if data else set()
        if lacking := held - line.refers.keys():
            raise InvalidInput(f"`refers` lacks the position {min(lacking)}")
        event = replace(event, tenant=self._access.tenant, space=self._page.space, data=data)
        return _Arrival(line.position, event, {p: line.refers[p] for p in held}, self._encode(event))

    async def _admit(self, arrivals: list[_Arrival]) -> dict[str, JournalLine]:
        """Workers' events get in only between the markers, and the first only into an empty space."""
        events = [self._began, self._ended, *(arrival.event for arrival in arrivals)]
        referred = {id for arrival in arrivals for id in arrival.refers.values() if id}
        erased, name = set(map(blanked_id, events)), self._page.space
        known, empty = await self._journal({event.id for event in events} | referred | erased)
        if erased & known.keys():
            raise Conflict(f"the space {name!r} held this history and was erased; import it into another")
        # Any writer can choose an event's id, but not this type.
        if self._began.id in known and known[self._began.id].type != Imported.TYPE:
            raise Conflict(f"the space {name!r} has another event under this import's id")
        if self._ended.id in known and any(arrival.event.id not in known for arrival in arrivals):
            raise Conflict(f"the import of this history into the space {name!r} has ended")
        if self._began.id not in known and not empty:
            raise Conflict(f"the space {name!r} is not empty; a history can only be imported into a new one")
        if self._began.id in known and self._ended.id not in known and not self._access.allows(name, "erase"):
            await asyncio.to_thread(self._require_sole_writer)
        earlier = set(known)
        for arrival in arrivals:
            if set(filter(None, arrival.refers.values())) - earlier:
                raise InvalidInput(f"the event at {arrival.position} refers to one that was not imported")
            earlier.add(arrival.event.id)
        return known

    def _require_sole_writer(self) -> None:
        """Or an import that never ends would let any writer send workers' events against others' nodes."""
        with self._database.read() as connection:
            if audit.has_other_writers(connection, self._access.tenant, self._page.space, self._access.jti):
                raise Forbidden(
                    "others have written to this space; finish its import with a token that may erase"
                )

    def _append(self, arrivals: list[_Arrival], known: Mapping[str, JournalLine]) -> None:
        if self._ended.id in known:
            return
        self._hold()
        positions = {id: line.position for id, line in known.items()}
        waiting = {} if self._began.id in known else {self._began.id: self._encode(self._began)}

        def flush() -> None:
            if waiting:
                positions.update(zip(waiting, self._runtime.writer.append([*waiting.values()]), strict=True))
                waiting.clear()

        for arrival in arrivals:
            event, message = arrival.event, arrival.message
            if event.id in positions or event.id in waiting:
                continue
            if arrival.refers and event.data:
                if waiting.keys() & arrival.refers.values():
                    flush()
                here = {old: positions[id] if id else _BEFORE_ALL for old, id in arrival.refers.items()}
                message = self._encode(replace(event, data=moved(event.data, here.__getitem__)))
            waiting[event.id] = message
        if self._page.last:
            waiting[self._ended.id] = self._encode(self._ended)
        flush()

    async def _journal(self, event_ids: Collection[str]) -> tuple[dict[str, JournalLine], bool]:
        """The first line of each of these events, once all is folded; and whether the space is empty."""

        def read(space: SpaceReader) -> tuple[dict[str, JournalLine], bool]:
            lines = trees.by_id(space.connection, JOURNAL, {space.id: event_ids})
            nodes = sum(n for name, n in space.tree.space.counts.items() if name.startswith("status:"))
            return {line.id: line for _, line in lines}, not (nodes or space.tasks())

        request = Read(space=self._page.space, timeout=self._page.timeout)
        return await read_space(self._runtime, self._access.tenant, request, read, to_the_end=True)

    def _hold(self) -> None:
        """The history has the workers' results, and would clash with any that they reached anew."""
        cause = "a history is being imported; if that was interrupted, run it again"
        with self._database.write() as connection:
            for job in _HELD_JOBS:
                backoffs.hold(connection, job, self._access.tenant, self._page.space, cause, HOLD_SECONDS)

    def _release(self) -> None:
        with self._database.write() as connection:
            for job in _HELD_JOBS:
                backoffs.release(connection, job, self._access.tenant, self._page.space, wider=False)

    def _marker(self, ended: bool) -> Event:
        page, data = self._page, Imported(history=self._page.history, ended=ended)
        event_id = ids.derive("imported", page.history, "ended" if ended else "began")
        return Event(event_id, Imported.TYPE, self._access.tenant, page.space, page.agent, page.release, data)

    def _encode(self, event: Event) -> Message:
        return encode(self._access.signed(event), self._runtime.settings.limits)
