"""Writes on their way to the log: one at a time, or gathered by `batch`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from treemem._link import Link
from treemem_events.codec import Message
from treemem_schemas.errors import TreememError
from treemem_schemas.position import Position

CHUNK_EVENTS = 500
_batches: ContextVar[tuple["Outbox", ...]] = ContextVar("treemem_batches", default=())


@dataclass(slots=True)
class Letter:
    space: str
    outbox: "Outbox"
    position: Position | None = None


class Outbox:
    """A letter stays until the log has it, so a flush that fails or is cancelled loses none."""

    def __init__(self, link: Link, gathering: bool) -> None:
        self.link = link
        self.gathering = gathering
        self.failure: TreememError | None = None
        self._unsent: list[tuple[Letter, Message]] = []
        self._bytes = 0
        limits = link.settings.limits
        self._room = min(limits.request_bytes // 2, limits.request_values)
        self._most = min(CHUNK_EVENTS, limits.request_events)
        self._sending = link.waiting.lock()

    async def put(self, space: str, message: Message) -> Letter:
        letter = Letter(space, self)
        async with self._sending():
            if len(self._unsent) >= self._most or self._bytes + len(message.value) > self._room:
                await self._send()
            self._unsent.append((letter, message))
            self._bytes += len(message.value) + 1
            if not self.gathering:
                await self._send()
        return letter

    async def flush(self) -> None:
        async with self._sending():
            await self._send()

    async def _send(self) -> None:
        if not self._unsent:
            return
        try:
            positions = await self.link.append([message for _, message in self._unsent])
        except TreememError as error:
            self.failure = error
            raise
        for (letter, _), position in zip(self._unsent, positions, strict=True):
            letter.position = position
            self.link.positions.note(letter.space, position)
        self._unsent, self._bytes = [], 0


def open_batch(link: Link) -> Outbox | None:
    """The batch that this thread or task is in, if it has not ended."""
    return next((box for box in _batches.get() if box.link is link and box.gathering), None)


@asynccontextmanager
async def batch(link: Link) -> AsyncIterator[None]:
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
