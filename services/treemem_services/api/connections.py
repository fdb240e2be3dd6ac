"""Closes the connections that uvicorn would wait on for good: a stalled request, and an endless reply."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

REQUEST_SECONDS = 20.0
"""How long the API waits for all of a request's headers, and for each further piece of its body."""


class DeadlineProtocol(HttpToolsProtocol):
    """uvicorn's HTTP protocol, with a timer that runs while a request is incomplete."""

    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._restart_timer()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._restart_timer()

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        self._restart_timer()

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self._stop_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_timer()

    def shutdown(self) -> None:
        """Ends a watcher's stream at once when the server stops. Its client resumes it elsewhere."""
        if self.cycle and self.cycle.scope["path"] == "/v1/watch":
            self.transport.abort()
        else:
            super().shutdown()

    def _restart_timer(self) -> None:
        self._stop_timer()
        self._timer = self.loop.call_later(REQUEST_SECONDS, self.transport.abort)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
