"""Tells OpenAI's client something, and has Anthropic's client know it. Needs `openai` and `anthropic`.

    eval "$(treemem env)"; python examples/chat_clients.py [OPENAI_MODEL ANTHROPIC_MODEL]

With no models, a local server stands in for both, and nothing leaves the machine. As Anthropic, it answers
with the system prompt that it was sent.
"""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from anthropic import Anthropic
from openai import OpenAI

from treemem import Memory
from treemem.integrations.chat import with_memory


def chat(openai, openai_model, anthropic, anthropic_model):
    with Memory("chat-example") as memory:
        client = with_memory(openai, memory, session="monday")
        messages = [{"role": "user", "content": "I live in Lima"}]
        print(
            client.chat.completions.create(model=openai_model, messages=messages).choices[0].message.content
        )

        memory.settle()  # Facts are extracted in the background. An app need not wait for that.

        client = with_memory(anthropic, memory, session="tuesday")
        messages = [{"role": "user", "content": "Where do I live?"}]
        print(
            client.messages.create(model=anthropic_model, max_tokens=200, messages=messages).content[0].text
        )


class StandIn(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/messages"):
            reply = {"role": "assistant", "content": [{"type": "text", "text": request.get("system", "")}]}
        else:
            reply = {"choices": [{"message": {"role": "assistant", "content": "Noted."}}]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


if sys.argv[1:]:
    chat(OpenAI(), sys.argv[1], Anthropic(), sys.argv[2])
else:
    server = HTTPServer(("127.0.0.1", 0), StandIn)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    local = {"base_url": f"http://127.0.0.1:{server.server_port}", "api_key": "none"}
    chat(OpenAI(**local), "stand-in", Anthropic(**local), "stand-in")
