"""Puts a streamed reply together from its events, so that it reads as the same reply would without a stream.

A stream may end early. Its reply then has the text so far, and only those tool calls that are complete.
"""

import json
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

Json = dict[str, Any]


def as_json(value: Any) -> Any:
    """Returns a deep copy of a value, with an SDK's objects as dicts.

    An integer of more than 64 bits becomes text. treemem would refuse it, and so every later history too.
    """
    if isinstance(value, BaseModel):
        return as_json(value.model_dump(exclude_none=True, warnings=False))
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        return str(value)
    if isinstance(value, Mapping):
        return {name: as_json(item) for name, item in value.items()}
    return [as_json(item) for item in value] if isinstance(value, list | tuple) else value


class StreamedReply(ABC):
    """A reply that arrives as events. `is_complete` is true once the model has finished it."""

    is_complete = False

    @abstractmethod
    def add(self, event: Any) -> None:
        """Takes the next event, as JSON. It ignores an event of an unknown shape."""

    @abstractmethod
    def messages(self) -> list[Json]:
        """Returns the reply so far, as the application would send it back."""


class StreamedCompletion(StreamedReply):
    """The first choice of a chat completion."""

    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = {"content": [], "refusal": []}
        self._calls: dict[Any, Json] = {}

    def add(self, event: Any) -> None:
        match event:
            case {"choices": list(choices)}:
                for choice in choices:
                    if not choice.get("index"):
                        self._add_delta(choice.get("delta", {}))
                        self.is_complete |= bool(choice.get("finish_reason"))

    def _add_delta(self, delta: Json) -> None:
        for field, pieces in self._texts.items():
            if isinstance(piece := delta.get(field), str):
                pieces.append(piece)
        older_call = [{"function": delta["function_call"]}] if "function_call" in delta else []
        for part in delta.get("tool_calls", older_call):
            # Some compatible servers send each call whole, with no index.
            call = self._calls.setdefault(part.get("index", part.get("id")), {"arguments": ""})
            function = part.get("function") or part.get("custom") or {}
            call["id"] = call.get("id") or part.get("id")
            call["name"] = call.get("name") or function.get("name")
            call["arguments"] += function.get("arguments") or function.get("input") or ""

    def messages(self) -> list[Json]:
        texts = {field: "".join(pieces) for field, pieces in self._texts.items()}
        calls = list(self._calls.values()) if self.is_complete else []
        return [{"role": "assistant", **texts, "tool_calls": calls}] if calls or any(texts.values()) else []


class StreamedResponse(StreamedReply):
    """The output of a response of OpenAI's Responses API."""

    def __init__(self) -> None:
        self._items: dict[int, Json] = {}
        self._texts: dict[int, list[str]] = defaultdict(list)

    def add(self, event: Any) -> None:
        match event:
            case {"type": "response.output_text.delta", "output_index": int(index), "delta": str(text)}:
                self._texts[index].append(text)
            case {"type": "response.output_item.done", "output_index": int(index), "item": dict(item)}:
                self._items[index] = item
            case {"type": "response.completed" | "response.incomplete", "response": dict(response)}:
                self._items |= dict(enumerate(response.get("output", [])))
                self.is_complete = True

    def messages(self) -> list[Json]:
        begun = {
            index: {"role": "assistant", "content": "".join(text)} for index, text in self._texts.items()
        }
        return [item for _, item in sorted((begun | self._items).items())]


class StreamedMessage(StreamedReply):
    """A message of Anthropic's Messages API."""

    def __init__(self) -> None:
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[int, list[str]] = defaultdict(list)
        self._stopped: set[int] = set()

    def add(self, event: Any) -> None:
        match event:
            case {"type": "content_block_start", "index": int(index), "content_block": dict(block)}:
                self._blocks[index] = block
            case {"index": int(index), "delta": {"text": str(piece)} | {"partial_json": str(piece)}}:
                self._pieces[index].append(piece)
            case {"type": "content_block_stop", "index": int(index)}:
                self._stopped.add(index)
            case {"type": "message_stop"}:
                self.is_complete = True

    def messages(self) -> list[Json]:
        content = []
        for index, block in self._blocks.items():
            streamed = "".join(self._pieces[index])
            if block.get("type") == "text":
                if text := block.get("text", "") + streamed:
                    content.append(block | {"text": text})
            elif index in self._stopped:
                with suppress(ValueError):  # The limit on tokens can cut a call's input short.
                    content.append(block | {"input": json.loads(streamed)} if streamed else block)
        return [{"role": "assistant", "content": content}] if content else []
