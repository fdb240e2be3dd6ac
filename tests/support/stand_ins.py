"""A loopback HTTP server that answers as a test tells it to, and an environment that cannot reach AWS."""

import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class LoopbackServer(ThreadingHTTPServer):
    """Serves on a free port of the loopback address, in a thread, for the length of a `with` block."""

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


@contextmanager
def http_server(answer):
    """Yields the server's URL. `answer` maps a request's headers and body to a status and a text."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            status, text = answer(self.headers, self.rfile.read(int(self.headers["Content-Length"] or 0)))
            self.send_response(status)
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

        do_GET = do_POST = do_PUT = do_DELETE = respond

        def log_message(self, *_):
            pass

    with LoopbackServer(Handler) as server:
        yield server.url


def use_dummy_aws(monkeypatch, url):
    """Replaces the machine's AWS settings with dummy keys, and points every endpoint at `url`."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "ENDPOINT_URL": url,
        "EC2_METADATA_SERVICE_ENDPOINT": url,
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": os.devnull,
        "SHARED_CREDENTIALS_FILE": os.devnull,
        "ACCESS_KEY_ID": "dummy-id",
        "SECRET_ACCESS_KEY": "dummy-secret",
        "DEFAULT_REGION": "eu-west-1",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
