"""Provides the two ways in which the client waits for I/O: by blocking, and through asyncio.

The client is written once, as coroutines that do all of their waiting through a backend. With
`BlockingBackend` they never suspend, so `run_blocking` can run them without an event loop.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar

import httpx

from treemem._event_streams import AsyncioEvents, BlockingEvents

T = TypeVar("T")
Lock = AbstractAsyncContextManager[Any]
_POOL_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=30)


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that never suspends, and returns its result. It also works inside an event loop."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise AssertionError("a blocking call suspended")


class _ThreadLock:
    """A thread lock that is used with `async with`. It blocks the thread instead of suspending."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    async def __aenter__(self) -> None:
        self._lock.acquire()

    async def __aexit__(self, *_: object) -> None:
        self._lock.release()


class BlockingBackend:
    """Waits by blocking the calling thread. All threads share one pool of connections."""

    def __init__(self) -> None:
        self._client: httpx.Client | None = None
        self._client_lock = threading.Lock()

    async def send(self, request: httpx.Request) -> httpx.Response:
        return self._pool().send(request)

    async def open_events(self, request: httpx.Request) -> BlockingEvents:
        """Sends a request whose reply is a stream of server-sent events."""
        return BlockingEvents(self._pool().send(request, stream=True))

    def _pool(self) -> httpx.Client:
        with self._client_lock:
            self._client = self._client or httpx.Client(limits=_POOL_LIMITS)
            return self._client

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def call(self, function: Callable[[], T]) -> T:
        """Calls a function that may block."""
        return function()

    async def wait_for(self, future: Future[T]) -> T:
        return future.result()

    def new_lock(self) -> Lock:
        return _ThreadLock()

    async def close(self) -> None:
        """Closes the connections. The next request opens new ones."""
        client, self._client = self._client, None
        if client:
            client.close()


class AsyncioBackend:
    """Waits on the running event loop. A connection belongs to one loop, so each loop has its own pool."""

    def __init__(self) -> None:
        self._clients: dict[asyncio.AbstractEventLoop, httpx.AsyncClient] = {}

    async def send(self, request: httpx.Request) -> httpx.Response:
        return await self._pool().send(request)

    async def open_events(self, request: httpx.Request) -> AsyncioEvents:
        """Sends a request whose reply is a stream of server-sent events."""
        return AsyncioEvents(await self._pool().send(request, stream=True))

    def _pool(self) -> httpx.AsyncClient:
        loop = asyncio.get_running_loop()
        if not (client := self._clients.get(loop)):
            for closed_loop in [other for other in list(self._clients) if other.is_closed()]:
                self._clients.pop(closed_loop, None)
            client = self._clients[loop] = httpx.AsyncClient(limits=_POOL_LIMITS)
        return client

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def call(self, function: Callable[[], T]) -> T:
        """Calls a function that may block, on another thread."""
        return await asyncio.to_thread(function)

    async def wait_for(self, future: Future[T]) -> T:
        return await asyncio.wrap_future(future)

    def new_lock(self) -> Lock:
        return asyncio.Lock()

    async def close(self) -> None:
        """Closes the running loop's connections. The next request opens new ones."""
        if client := self._clients.pop(asyncio.get_running_loop(), None):
            await client.aclose()


Backend = BlockingBackend | AsyncioBackend
