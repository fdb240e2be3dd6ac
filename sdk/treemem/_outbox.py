"""Writes on their way to the log: one at a time, or gathered by `batch`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from treemem._transport import Sending, Transport
from treemem_events.codec import Message
from treemem_schemas.errors import TreememError
from treemem_schemas.position import Position

CHUNK_EVENTS = 2000
_batches: ContextVar[tuple["Outbox", ...]] = ContextVar("treemem_batches", default=())


@dataclass(slots=True)
class PendingWrite:
    space: str
    outbox: "Outbox"
    position: Position | None = None


class Outbox:
    """A letter stays until the log has it, so a flush that fails or is cancelled loses none."""

    def __init__(self, link: Transport, gathering: bool) -> None:
        self.link = link
        self.gathering = gathering
        self.failure: TreememError | None = None
        self._gathered: list[tuple[PendingWrite, Message]] = []
        self._leaving: list[tuple[PendingWrite, Message]] = []
        self._begun: Sending | None = None
        self._bytes = 0
        limits = link.settings.limits
        self._room = min(limits.request_bytes // 2, limits.request_values)
        self._most = min(CHUNK_EVENTS, limits.request_events)
        self._lock = link.waiting.lock()

    async def put(self, space: str, message: Message) -> PendingWrite:
        letter = PendingWrite(space, self)
        async with self._lock:
            if len(self._gathered) >= self._most or self._bytes + len(message.value) > self._room:
                await self._pass_on(at_once=False)
            self._gathered.append((letter, message))
            self._bytes += len(message.value) + 1
            if not self.gathering:
                await self._pass_on(at_once=True)
        return letter

    async def flush(self) -> None:
        async with self._lock:
            await self._pass_on(at_once=True)

    async def _pass_on(self, at_once: bool) -> None:
        """The next chunk gathers while Kafka takes this one. Only one is under way, to keep the order."""
        await self._finish()
        self._leaving, self._gathered, self._bytes = self._gathered, [], 0
        if self._leaving and not at_once:
            self._begun = await self.link.begin([message for _, message in self._leaving])
        if not self._begun:
            await self._finish()

    async def _finish(self) -> None:
        if not self._leaving:
            return
        begun, self._begun = self._begun, None
        try:
            positions = await self.link.append([message for _, message in self._leaving], begun)
        except TreememError as error:
            self.failure = error
            raise
        latest = {}
        for (letter, _), position in zip(self._leaving, positions, strict=True):
            letter.position = latest[letter.space] = position
        for space, position in latest.items():
            self.link.positions.note(space, position)
        self._leaving = []


def open_batch(link: Transport) -> Outbox | None:
    """The batch that this thread or task is in, if it has not ended."""
    for box in _batches.get():
        if box.link is link and box.gathering:
            return box
    return None


@asynccontextmanager
async def batch(link: Transport) -> AsyncIterator[None]:
    outbox = open_batch(link)
    outermost = outbox is None
    if outbox is None:
        outbox = Outbox(link, gathering=True)
        _batches.set((*_batches.get(), outbox))
    escaping = None
    try:
        yield
    except TreememError as error:
        escaping = error
        raise
    finally:
        if outermost:
            outbox.gathering = False
            _batches.set(tuple(box for box in _batches.get() if box.gathering))
        # Writes made before an error still go out, unless the error is that they cannot.
        if escaping is None or escaping is not outbox.failure:
            await outbox.flush()
