"""A local server that stands in for a hosted OpenAI-compatible endpoint."""

import json
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SYNONYMS = {"feline": "cat", "kitten": "cat"}


def vector(model, text):
    """A bag of words. A model's name ends in its size, and moves every word."""
    values = [0.0] * int(model.rpartition("-")[2])
    for word in text.lower().split():
        values[
            zlib.crc32(f"{SYNONYMS.get(word, word)}{model}".encode()) * 2654435761 % 2**32 % len(values)
        ] += 1
    return values


class Endpoint(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.says = "[]"
        self.misbehave = lambda request: None  # or returns a status and a body

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"authorization": self.headers["Authorization"]})
        if self.path == "/v1/embeddings":
            data = [
                {"index": i, "embedding": vector(request["model"], t)} for i, t in enumerate(request["input"])
            ]
            answer = {"data": data[::-1]}
        else:
            answer = {"choices": [{"message": {"role": "assistant", "content": self.server.says}}]}
        status, body = self.server.misbehave(request) or (200, json.dumps(answer))
        self.send_response(status)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
