"""Buffers writes on their way to the log. Outside a batch, each write has an outbox of its own."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from treemem._transport import EncodedEvent, StartedAppend, Transport
from treemem_schemas.errors import TreememError
from treemem_schemas.position import Position

MAX_CHUNK_EVENTS = 2000
# The batches that the current thread or task is in: at most one for each client.
_open_batches: ContextVar[tuple["Outbox", ...]] = ContextVar("treemem_batches", default=())


@dataclass(slots=True)
class PendingWrite:
    """A write that was put in an outbox. `position` is set once the log has acknowledged it.

    `masked` has the kinds of secret that the client masked in it, and from then on those that the API did.
    """

    space: str
    outbox: "Outbox"
    position: Position | None = None
    masked: tuple[str, ...] = ()


class Outbox:
    """Sends writes in order, in chunks that each fit one request.

    A write stays here until the log has it, so a flush that fails or is cancelled loses nothing.

    Attributes:
        is_batching: Whether writes wait for a full chunk or a flush. If not, each is sent at once.
        last_error: The error of the last chunk that could not be appended.
    """

    def __init__(self, transport: Transport, is_batching: bool) -> None:
        self.transport = transport
        self.is_batching = is_batching
        self.last_error: TreememError | None = None
        self._buffer: list[tuple[PendingWrite, EncodedEvent]] = []
        self._buffer_bytes = 0
        self._in_flight: list[tuple[PendingWrite, EncodedEvent]] = []
        self._started: StartedAppend | None = None
        limits = transport.settings.limits
        # A JSON value takes at least one byte, so a bound in bytes also bounds the number of values.
        self._max_bytes = min(limits.request_bytes // 2, limits.request_values)
        self._max_events = min(MAX_CHUNK_EVENTS, limits.request_events)
        self._lock = transport.backend.new_lock()

    async def put(self, encoded: EncodedEvent, masked: tuple[str, ...]) -> PendingWrite:
        """Adds a write. Unless the outbox is batching, the log has the write when this returns."""
        write, size = PendingWrite(encoded.event.space, self, masked=masked), len(encoded.message.value)
        async with self._lock:
            if len(self._buffer) >= self._max_events or self._buffer_bytes + size > self._max_bytes:
                await self._send_buffer(wait=False)
            self._buffer.append((write, encoded))
            self._buffer_bytes += size + 1
            if not self.is_batching:
                await self._send_buffer(wait=True)
        return write

    async def flush(self) -> None:
        """Sends every write that is buffered, and returns once the log has them."""
        async with self._lock:
            await self._send_buffer(wait=True)

    async def _send_buffer(self, wait: bool) -> None:
        """Sends the buffer as one chunk, after the chunk before it has been acknowledged, to keep the order.

        With `wait=False`, returns once Kafka's writer has the chunk, so that the next one fills meanwhile.
        """
        await self._finish_in_flight()
        self._in_flight, self._buffer, self._buffer_bytes = self._buffer, [], 0
        if self._in_flight and not wait:
            self._started = await self.transport.start_append([encoded for _, encoded in self._in_flight])
        if not self._started:
            await self._finish_in_flight()

    async def _finish_in_flight(self) -> None:
        """Waits until the log has the chunk that is in flight, and gives each of its writes a position."""
        if not self._in_flight:
            return
        started, self._started = self._started, None
        try:
            appended = await self.transport.append([encoded for _, encoded in self._in_flight], started)
        except TreememError as error:
            self.last_error = error
            raise
        last_by_space = {}
        for (write, _), (position, masked) in zip(self._in_flight, appended, strict=True):
            write.position = last_by_space[write.space] = position
            write.masked += tuple(masked)
        for space, position in last_by_space.items():
            self.transport.positions.record(space, position)
        self._in_flight = []


def current_batch(transport: Transport) -> Outbox | None:
    """Returns the outbox of the client's batch that this thread or task is in, if that has not ended."""
    for outbox in _open_batches.get():
        if outbox.transport is transport and outbox.is_batching:
            return outbox
    return None


@asynccontextmanager
async def batch(transport: Transport) -> AsyncIterator[None]:
    """Buffers this thread's or task's writes, and flushes them at the end. Nested batches share an outbox."""
    outbox = current_batch(transport)
    is_outermost = outbox is None
    if outbox is None:
        outbox = Outbox(transport, is_batching=True)
        _open_batches.set((*_open_batches.get(), outbox))
    cannot_send = False
    try:
        yield
    except TreememError as error:
        cannot_send = error is outbox.last_error
        raise
    finally:
        if is_outermost:
            outbox.is_batching = False
            _open_batches.set(tuple(other for other in _open_batches.get() if other.is_batching))
        # The writes made before an error still go out, unless the error is that they cannot.
        if not cannot_send:
            await outbox.flush()
