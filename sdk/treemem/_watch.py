"""Follows a space's changes over server-sent events, and resumes when the stream breaks."""

import time
from collections.abc import Generator, Sequence
from contextlib import suppress
from typing import Any, Self

import httpx
import orjson

from treemem._backends import run_blocking
from treemem._event_streams import EventStream
from treemem._space import Space
from treemem_schemas.api import (
    HEARTBEAT_SECONDS,
    MAX_WAIT_SECONDS,
    Change,
    Problem,
    WatchChanges,
    WatchPosition,
)
from treemem_schemas.errors import Halted, Unavailable, from_code
from treemem_schemas.fields import validated

_SILENCE_SECONDS = 3 * HEARTBEAT_SECONDS
# Changes wait in the connection's buffers while the caller is busy, and may be erased meanwhile. So once the
# caller has been busy for this long in all, they are dropped and asked for again.
_MAX_BUFFERED_SECONDS = 1.0
_PAUSE_BEFORE_RESUMING_SECONDS = 0.2


class AsyncWatch:
    """The result of `AsyncMemory.watch`: an endless asynchronous iterator of `Change`s.

    It connects at its first step, or earlier if it is awaited or entered with `async with`. After an error,
    iterating again goes on from `position`.

    Attributes:
        position: Where the watch has got to. Give it as `since` to go on from there in another process.
    """

    def __init__(
        self,
        space: Space,
        since: str | None,
        task: str | None,
        type: str | Sequence[str] | None,
        agent: str | None,
    ) -> None:
        arguments = {"space": space.name, "since": since, "task": task, "type": type, "agent": agent}
        self._request = validated(WatchChanges, arguments)
        self.position: str | None = self._request.since
        self._space = space
        self._events: EventStream | None = None
        self._is_closed = False
        self._erasure_count = 0
        self._busy_seconds = 0.0
        self._busy_since = 0.0

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Change:
        self._busy_seconds += time.monotonic() - self._busy_since
        has_erased = self._erasure_count != self._space.transport.erasure_count
        if has_erased or self._busy_seconds > _MAX_BUFFERED_SECONDS:
            await self._disconnect()
        try:
            while not self._is_closed:
                await self._connect()
                if change := await self._next_change():
                    self._busy_since = time.monotonic()
                    return change
                await self._disconnect()
                if not self._is_closed:
                    await self._space.transport.backend.sleep(_PAUSE_BEFORE_RESUMING_SECONDS)
        except BaseException:  # A cancelled read leaves the stream unusable too.
            await self._disconnect()
            raise
        await self._disconnect()
        raise StopAsyncIteration

    async def close(self) -> None:
        """Ends the watch, and closes its connection."""
        self._is_closed = True
        await self._disconnect()

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        await self._connect()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _connect(self) -> None:
        """Opens a stream from the watch's position, unless one is open. It sees this client's own writes."""
        if self._events or self._is_closed:
            return
        transport = self._space.transport
        await self._space.flush()
        self._erasure_count = transport.erasure_count
        self._events = await transport.retry(self._open_stream, transport.settings.timeout)
        self._busy_seconds, self._busy_since = 0.0, time.monotonic()

    async def _open_stream(self, seconds: float) -> EventStream:
        """Makes one attempt to open a stream, and takes from its first event where it begins."""
        transport = self._space.transport
        body = self._request.model_dump(exclude_unset=True) | {
            "since": self.position,
            "after": transport.positions.to_wait_for(self._space.name),
            "timeout": min(seconds, MAX_WAIT_SECONDS),
        }
        events = await transport.open_events("watch", orjson.dumps(body), seconds, _SILENCE_SECONDS)
        try:
            with suppress(httpx.RequestError):
                if first := await events.next():
                    self._take(first.event, first.data)
                    return events
            raise Unavailable("the stream of changes ended before it began")
        except BaseException:
            await events.close()
            raise

    async def _next_change(self) -> Change | None:
        """Waits for the stream's next change. Returns None if the stream breaks, and so has to be resumed."""
        try:
            while not self._is_closed and self._events and (event := await self._events.next()):
                if change := self._take(event.event, event.data):
                    return change
        except Halted:
            raise
        except (Unavailable, httpx.RequestError, httpx.StreamError):
            pass
        return None

    def _take(self, name: str, data: str) -> Change | None:
        """Moves the position past one of the stream's events, and returns its change, or raises its error."""
        if name == "error":
            problem = Problem.model_validate_json(data)
            raise from_code(problem.error, problem.message)
        if name == "position":
            self.position = WatchPosition.model_validate_json(data).position
        if name == "change":
            change = Change.model_validate_json(data)
            self.position = change.position
            return change
        return None

    async def _disconnect(self) -> None:
        events, self._events = self._events, None
        if events:
            await events.close()


class Watch:
    """The result of `Memory.watch`: an endless iterator of `Change`s, which is a context manager too.

    After an error, iterating again goes on from `position`.
    """

    def __init__(self, inner: AsyncWatch) -> None:
        self._inner = inner
        run_blocking(inner.__aenter__())

    @property
    def position(self) -> str:
        """Where the watch has got to. Give it as `since` to go on from there in another process."""
        assert self._inner.position, "connecting has set it"
        return self._inner.position

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Change:
        try:
            return run_blocking(anext(self._inner))
        except StopAsyncIteration:
            raise StopIteration from None

    def close(self) -> None:
        """Ends the watch, and closes its connection. A loop over it on another thread ends too."""
        run_blocking(self._inner.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()  # as a generator is closed, when a loop over it ends with `break`
