"""The two ways to wait. The client is written once, as coroutines; under `Blocking` they never suspend."""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar

import httpx

T = TypeVar("T")
Lock = AbstractAsyncContextManager[Any]
_POOL = httpx.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=30)


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that never suspends. It needs no event loop, so it also works inside one."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    raise AssertionError("a blocking call suspended")


class _ThreadLock:
    def __init__(self) -> None:
        self._lock = threading.Lock()

    async def __aenter__(self) -> None:
        self._lock.acquire()

    async def __aexit__(self, *_: object) -> None:
        self._lock.release()


class Blocking:
    def __init__(self) -> None:
        self._client: httpx.Client | None = None
        self._opening = threading.Lock()

    async def send(self, request: httpx.Request) -> httpx.Response:
        with self._opening:
            client = self._client = self._client or httpx.Client(limits=_POOL)
        return client.send(request)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def call(self, blocking: Callable[[], T]) -> T:
        return blocking()

    async def result(self, future: Future[T]) -> T:
        return future.result()

    def lock(self) -> Lock:
        return _ThreadLock()

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            client.close()


class Asyncio:
    """Connections belong to their event loop, so each loop gets its own."""

    def __init__(self) -> None:
        self._clients: dict[asyncio.AbstractEventLoop, httpx.AsyncClient] = {}

    async def send(self, request: httpx.Request) -> httpx.Response:
        loop = asyncio.get_running_loop()
        if not (client := self._clients.get(loop)):
            for ended in [known for known in list(self._clients) if known.is_closed()]:
                self._clients.pop(ended, None)
            client = self._clients[loop] = httpx.AsyncClient(limits=_POOL)
        return await client.send(request)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def call(self, blocking: Callable[[], T]) -> T:
        return await asyncio.to_thread(blocking)

    async def result(self, future: Future[T]) -> T:
        return await asyncio.wrap_future(future)

    def lock(self) -> Lock:
        return asyncio.Lock()

    async def close(self) -> None:
        if client := self._clients.pop(asyncio.get_running_loop(), None):
            await client.aclose()


Waiting = Blocking | Asyncio
