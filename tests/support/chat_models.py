"""A local server that stands in for the chat APIs of OpenAI and Anthropic, with and without streaming."""

import json
import re
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

from support.stand_ins import LoopbackServer

ARGUMENTS = '{"city": "Tartu"}'


class ChatModels(LoopbackServer):
    def __init__(self):
        super().__init__(_Handler)
        self.requests = []
        self.says = "Very well then."  # A stream sends it word by word.
        self.calls_tool = False
        self.failures = []  # the statuses of the next replies
        self.breaks_at = None  # A stream sends an error in place of the event that has this text.


def _completion(words, calls_tool):
    call = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": ARGUMENTS}}
    message = {"role": "assistant", "content": "".join(words)}
    deltas = [{"role": "assistant"}, *({"content": word} for word in words)]
    if calls_tool:
        message["tool_calls"] = [call]
        deltas += [
            {
                "tool_calls": [
                    call | {"index": 0, "function": {"name": "weather", "arguments": ARGUMENTS[:5]}}
                ]
            },
            {"tool_calls": [{"index": 0, "function": {"arguments": ARGUMENTS[5:]}}]},
        ]
    end = {"index": 0, "finish_reason": "tool_calls" if calls_tool else "stop"}
    choices = [*([{"index": 0, "delta": delta}] for delta in deltas), [end | {"delta": {}}], []]
    head = {"id": "r1", "model": "m", "created": 0}
    events = [head | {"object": "chat.completion.chunk", "choices": each} for each in choices]
    return head | {"object": "chat.completion", "choices": [end | {"message": message}]}, events


def _response(words, calls_tool):
    part = {"type": "output_text", "text": "".join(words), "annotations": []}
    message = {"type": "message", "id": "m1", "role": "assistant", "status": "completed", "content": [part]}
    call = {"type": "function_call", "id": "f1", "call_id": "c1", "name": "weather", "arguments": ARGUMENTS}
    whole = {"id": "r1", "object": "response", "output": [message, call] if calls_tool else [message]}
    place = {"output_index": 0, "content_index": 0, "item_id": "m1"}
    events = [
        {"type": "response.created", "response": whole | {"output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": message | {"content": []}},
        {"type": "response.content_part.added", **place, "part": part | {"text": ""}},
        *({"type": "response.output_text.delta", **place, "delta": word, "logprobs": []} for word in words),
        {"type": "response.output_item.done", "output_index": 0, "item": message},
    ]
    if calls_tool:
        events += [
            {"type": "response.output_item.added", "output_index": 1, "item": call | {"arguments": ""}},
            {"type": "response.output_item.done", "output_index": 1, "item": call},
        ]
    return whole, [*events, {"type": "response.completed", "response": whole}]


def _message(words, calls_tool):
    def block(index, start, deltas):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}

    usage = {"input_tokens": 1, "output_tokens": 1}
    head = {"id": "r1", "type": "message", "role": "assistant", "model": "m", "usage": usage}
    content = [{"type": "text", "text": "".join(words)}]
    events = [{"type": "message_start", "message": head | {"content": []}}]
    events += block(0, {"type": "text", "text": ""}, [{"type": "text_delta", "text": word} for word in words])
    if calls_tool:
        call = {"type": "tool_use", "id": "c1", "name": "weather", "input": {}}
        content.append(call | {"input": json.loads(ARGUMENTS)})
        halves = (ARGUMENTS[:5], ARGUMENTS[5:])
        events += block(1, call, [{"type": "input_json_delta", "partial_json": half} for half in halves])
    end = {"stop_reason": "tool_use" if calls_tool else "end_turn"}
    events += [
        {"type": "message_delta", "delta": end, "usage": usage},
        {"type": "message_stop"},
    ]
    return head | end | {"content": content}, events


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(request)
        routes = {"completions": _completion, "responses": _response, "messages": _message}
        reply = routes.get(self.path.partition("?")[0].rpartition("/")[2], lambda *_: ({}, []))
        whole, events = reply(re.findall(r"\S+\s*", server.says), server.calls_tool)
        status = server.failures.pop(0) if server.failures else 200
        with suppress(ConnectionError):  # the client may have closed its stream
            self.send_response(status)
            self.send_header(
                "Content-Type", "text/event-stream" if request.get("stream") else "application/json"
            )
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            if not request.get("stream"):
                self.wfile.write(json.dumps(whole).encode())
                return
            for event in events:
                if server.breaks_at and server.breaks_at in json.dumps(event):
                    self.wfile.write(b'event: error\ndata: {"error": {"message": "overloaded"}}\n\n')
                    return
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass
