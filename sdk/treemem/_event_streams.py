"""Reads a reply of server-sent events, by blocking or through asyncio, behind one interface."""

import socket
from contextlib import suppress

import httpx
from httpx_sse import EventSource, ServerSentEvent


class BlockingEvents:
    """The events of a reply, read by blocking the calling thread."""

    def __init__(self, response: httpx.Response) -> None:
        self.response = response
        self._events = EventSource(response).iter_sse()

    async def next(self) -> ServerSentEvent | None:
        """Waits for the next event. Returns None at the end of the reply."""
        return next(self._events, None)

    async def read_body(self) -> None:
        """Reads the whole of a reply that is not a stream."""
        self.response.read()

    async def close(self) -> None:
        """Closes the connection, which also ends another thread's wait for an event."""
        if not self.response.is_closed:
            with suppress(OSError):
                connection = self.response.extensions["network_stream"].get_extra_info("socket")
                connection.shutdown(socket.SHUT_RDWR)
        self.response.close()


class AsyncioEvents:
    """The events of a reply, read on the running event loop."""

    def __init__(self, response: httpx.Response) -> None:
        self.response = response
        self._events = EventSource(response).aiter_sse()

    async def next(self) -> ServerSentEvent | None:
        """Waits for the next event. Returns None at the end of the reply."""
        return await anext(self._events, None)

    async def read_body(self) -> None:
        """Reads the whole of a reply that is not a stream."""
        await self.response.aread()

    async def close(self) -> None:
        """Closes the connection."""
        await self.response.aclose()


EventStream = BlockingEvents | AsyncioEvents
