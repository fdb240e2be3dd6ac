"""A local server that stands in for a hosted OpenAI-compatible endpoint."""

import json
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

from support.stand_ins import LoopbackServer

SYNONYMS = {"feline": "cat", "kitten": "cat"}


def vector(model, text):
    """A bag of words. A model's name ends in its size, and moves every word."""
    values = [0.0] * int(model.rpartition("-")[2])
    for word in text.lower().split():
        values[
            zlib.crc32(f"{SYNONYMS.get(word, word)}{model}".encode()) * 2654435761 % 2**32 % len(values)
        ] += 1
    return values


class Endpoint(LoopbackServer):
    def __init__(self):
        super().__init__(_Handler)
        self.url += "/v1"
        self.requests = []
        self.targets = []  # each request's path with its query, and its headers
        self.says = "[]"  # or a function of the user's message
        self.misbehave = lambda request: None  # or returns a status, a body and perhaps headers


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"authorization": self.headers["Authorization"]})
        self.server.targets.append((self.path, self.headers))
        if self.path.partition("?")[0].endswith("/embeddings"):
            data = [
                {"index": i, "embedding": vector(request["model"], t)} for i, t in enumerate(request["input"])
            ]
            answer = {"data": data[::-1]}
        else:
            says = self.server.says
            content = says(request["messages"][-1]["content"]) if callable(says) else says
            answer = {
                "choices": [{"message": {"role": "assistant", "content": content}}],
                "usage": {"total_tokens": 100},
            }
        status, body, *headers = self.server.misbehave(request) or (200, json.dumps(answer))
        with suppress(ConnectionError):  # the client may have given up
            self.send_response(status)
            for name, value in headers:
                self.send_header(name, value)
            self.end_headers()
            for piece in [body] if isinstance(body, str) else body:
                self.wfile.write(piece.encode())

    def log_message(self, *_):
        pass
