"""Serves the `/metrics`, `/healthz` and `/readyz` of a worker or a dispatcher."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import orjson
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from treemem_core import metrics, status
from treemem_core.runtime import Runtime
from treemem_schemas.errors import InvalidInput


class ProbeServer(ThreadingHTTPServer):
    """Binds its port at once, so that a clash shows early, and answers once it has been started."""

    runtime: Runtime

    def __init__(self, host: str, port: int) -> None:
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise InvalidInput(
                f"cannot listen on {host}:{port} ({error.strerror}); choose another --port"
            ) from None
        self.url = f"http://{host}:{self.server_port}/metrics"

    def start(self, runtime: Runtime) -> None:
        """Starts to answer, on a thread of its own."""
        self.runtime = runtime
        threading.Thread(target=self.serve_forever, name="probes", daemon=True).start()

    def close_in_child(self, **_: Any) -> None:
        """Closes the socket in a forked child, which must not keep the port once its parent is gone."""
        self.socket.close()


class _Handler(BaseHTTPRequestHandler):
    """Answers `/metrics`, `/healthz` and `/readyz`."""

    server: ProbeServer
    timeout = 10

    def do_GET(self) -> None:
        runtime = self.server.runtime
        match self.path.partition("?")[0]:
            case "/metrics":
                self._answer(200, metrics.exposition(), CONTENT_TYPE_PLAIN_0_0_4)
            case "/healthz":
                stalled = runtime.liveness.stalled()
                # Celery's loop stands still while it reconnects to Valkey, and a restart would not mend that.
                if stalled and not status.problems(runtime, ["valkey"]):
                    self._answer(503, orjson.dumps({"ok": False, "stalled": stalled}))
                else:
                    self._answer(200, b'{"ok":true}')
            case "/readyz":
                down = sorted(status.problems(runtime, runtime.settings.server_names))
                is_ready = not down and not runtime.liveness.stalled()
                self._answer(200 if is_ready else 503, orjson.dumps({"ok": is_ready, "down": down}))
            case _:
                self._answer(404, b'{"error":"not_found","message":"try /metrics, /healthz or /readyz"}')

    def log_message(self, format: str, *args: Any) -> None:
        """Logs nothing, since scrapes are not worth a line each."""

    def _answer(self, code: int, body: bytes, content_type: str = "application/json") -> None:
        self.send_response(code)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
