"""Records what an application reads from an SDK's stream, and stores it however the stream ends."""

import atexit
import weakref
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from concurrent.futures import Future
from contextlib import closing
from typing import Any

from treemem._backends import run_blocking
from treemem.integrations._chat.background import finish_writes
from treemem.integrations._chat.replies import Json, StreamedReply, as_json

Observe = Callable[[list[Json]], Future[None]]
WaitForWrite = Callable[[Future[None]], Awaitable[None]]
_END = object()
_unsaved: set["_Recording"] = set()


class _Recording:
    """The reply that has been read from one stream. It is saved once.

    Attributes:
        is_reading: Whether the SDK is fetching an event. It may close the connection meanwhile, and still
            have events to give.
    """

    def __init__(self, reply: StreamedReply, observe: Observe, wait_for_write: WaitForWrite) -> None:
        self.is_reading = False
        self._reply, self._observe, self._wait_for_write = reply, observe, wait_for_write
        self._write: Future[None] | None = None
        _unsaved.add(self)

    def add(self, event: Any) -> None:
        """Records an event that the application is about to get."""
        self.is_reading = False
        self._reply.add(as_json(event))
        if self._reply.is_complete:  # The application may stop at this event, and never close the stream.
            self.save()

    def save(self) -> None:
        """Starts to store the turns, unless that has been done. It does not block."""
        try:
            _unsaved.remove(self)
        except KeyError:
            return
        self._write = self._observe(self._reply.messages())

    def abandon(self) -> None:
        """Saves, and makes sure that nothing waits for the write. The garbage collector may call this."""
        self.save()
        self._write = None

    async def finish(self) -> None:
        """Saves, and waits for the write the first time."""
        self.save()
        write, self._write = self._write, None
        if write:
            await self._wait_for_write(write)


def record_stream(stream: Any, reply: StreamedReply, observe: Observe, wait_for_write: WaitForWrite) -> None:
    """Makes an SDK's stream pass its reply to `observe` when it ends, fails, is closed or is dropped.

    The stream stays the SDK's own object. Both SDKs read its events from `_iterator`, and every way of
    closing it closes its HTTP response, so those two are replaced.
    """
    recording = _Recording(reply, observe, wait_for_write)
    weakref.finalize(stream, recording.abandon)
    response = stream.response
    close, aclose = response.close, response.aclose

    def close_and_finish() -> None:
        close()
        if not recording.is_reading:
            run_blocking(recording.finish())

    async def aclose_and_finish() -> None:
        if recording.is_reading:
            await aclose()
            return
        recording.save()  # The task may be cancelled at the next line.
        await aclose()
        await recording.finish()

    if hasattr(stream, "__aiter__"):
        stream._iterator, response.aclose = _async_events(stream._iterator, recording), aclose_and_finish
    else:
        stream._iterator, response.close = _events(stream._iterator, recording), close_and_finish


def _events(events: Generator[Any, None, None], recording: _Recording) -> Generator[Any, None, None]:
    with closing(events):
        try:
            while True:
                recording.is_reading = True
                if (event := next(events, _END)) is _END:
                    break
                recording.add(event)
                yield event
        finally:
            recording.is_reading = False
            recording.save()
    run_blocking(recording.finish())


async def _async_events(
    events: AsyncGenerator[Any, None], recording: _Recording
) -> AsyncGenerator[Any, None]:
    # asyncio closes `events` once it is dropped. Closing it here too could clash with that.
    try:
        while True:
            recording.is_reading = True
            if (event := await anext(events, _END)) is _END:
                break
            recording.add(event)
            yield event
    finally:
        recording.is_reading = False
        recording.save()
    await recording.finish()


@atexit.register
def _save_at_exit() -> None:
    """Saves the streams that are still open, and gives all writes a last moment."""
    for recording in list(_unsaved):
        recording.abandon()
    finish_writes()
