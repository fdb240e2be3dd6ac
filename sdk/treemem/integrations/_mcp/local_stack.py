"""Starts or joins the embedded stack behind the MCP handshake, which a slow first start must not hold up."""

import asyncio
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future, wait
from contextlib import asynccontextmanager

from mcp.server.mcpserver.exceptions import ToolError

from treemem import AsyncMemory, Unavailable
from treemem._embedded import ensure_stack
from treemem.integrations._mcp.clients import TIMEOUT_SECONDS, ClientPool


class LocalClientPool(ClientPool):
    """Lends clients of the local stack in `folder`, which it begins to start at once, on a thread.

    After a failure or an outage, the next call starts or joins the stack again.
    """

    def __init__(self, folder: str | None, space: str, timeout: float = TIMEOUT_SECONDS) -> None:
        super().__init__("", None, space, timeout)
        self._folder = folder
        self._starting: Future[dict[str, str]] | None = self._start()

    @asynccontextmanager
    async def memory(self, authorization: str, space: str | None) -> AsyncIterator[AsyncMemory]:
        """Lends a client once the stack is ready. Raises `ToolError` if it is not ready in time."""
        starting = self._starting = self._starting or self._start()
        if not starting.done():
            await asyncio.to_thread(wait, [starting], self._timeout)
        if not starting.done():
            raise ToolError(
                "treemem is still starting, so nothing was done. Go on, and try again in a minute."
            )
        if error := starting.exception():
            self._starting = None
            raise ToolError(f"{error}. Nothing was done. Tell the user.")
        self._url, self._token = starting.result()["url"], starting.result()["token"]
        async with super().memory(authorization, space) as memory:
            try:
                yield memory
            except Unavailable:
                self._starting = None
                raise

    def _start(self) -> Future[dict[str, str]]:
        starting: Future[dict[str, str]] = Future()

        def run() -> None:
            try:
                starting.set_result(ensure_stack(self._folder))
            except Exception as error:
                starting.set_exception(error)

        # An executor's thread would keep the server alive after its host has gone.
        threading.Thread(target=run, name="treemem-start", daemon=True).start()
        return starting
