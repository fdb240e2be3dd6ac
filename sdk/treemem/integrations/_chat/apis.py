"""Reads the request of each chat API, and adds memories to a copy of it.

The profile seldom changes, so it follows the application's system prompt. The context changes with every
message, so it follows the user's latest words. A provider can then cache all that comes before those.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from io import IOBase
from typing import Any, ClassVar

from treemem import InvalidInput
from treemem.integrations._chat.replies import (
    Json,
    StreamedCompletion,
    StreamedMessage,
    StreamedReply,
    StreamedResponse,
    as_json,
)
from treemem_schemas.messages.turns import read_turns
from treemem_schemas.messages.values import as_mapping

_PROMPT_ROLES = ("system", "developer")
_INLINE_DATA = re.compile(r"data:[^\s,]{0,200};base64,\S*")


class ChatRequest(ABC):
    """One request to a chat API. Nothing that the application passed is changed.

    Attributes:
        query: The text of the user's latest message, or "" if there is none.
        is_tool_round: Whether other messages, such as tools' results, follow the user's latest one.
        is_whole_history: False if the provider holds the earlier turns.

    Raises:
        InvalidInput: The messages cannot be read.
    """

    streamed_reply_type: ClassVar[type[StreamedReply]]
    _MESSAGES_FIELD: ClassVar[str] = "messages"
    _TEXT_TYPE: ClassVar[str] = "text"

    def __init__(self, body: Json) -> None:
        self.body = body
        self.is_whole_history = not (body.get("previous_response_id") or body.get("conversation"))
        given = body.get(self._MESSAGES_FIELD) or []
        if not isinstance(given, Iterable):
            raise InvalidInput(f"{self._MESSAGES_FIELD}: expected a list")
        self._messages: list[Any]
        if isinstance(given, str):
            self._messages = [{"role": "user", "content": given}]
        else:
            self._messages = _without_iterators(list(given))
        if self._messages and not isinstance(given, str):
            # The SDK made this body for one request. It must not keep an iterator that is used up.
            body[self._MESSAGES_FIELD] = self._messages
        self._snapshot: list[Json] = as_json(self._messages)
        if not all(isinstance(message, dict) for message in self._snapshot):
            raise InvalidInput(f"{self._MESSAGES_FIELD}: expected a list of objects")
        self._history = [message for message in self._snapshot if message.get("role") not in _PROMPT_ROLES]
        self._query_index, self.query = _latest_words(self._snapshot)
        self.is_tool_round = bool(self.query) and self._snapshot[self._query_index] is not self._history[-1]

    def body_with(self, profile: str, context: str) -> Json:
        """Returns the body to send, with each of the two texts that is not empty."""
        body = dict(self.body)
        if context:
            body[self._MESSAGES_FIELD] = list(self._messages)
            self._add_context(body, context)
        if profile:
            self._add_profile(body, profile)
        return body

    def messages_to_store(self, reply: list[Json]) -> list[Json]:
        """Returns the messages as they were when the call began, without the system prompt, and the reply."""
        return [*self._history, *reply]

    @staticmethod
    @abstractmethod
    def reply_messages(reply: Any) -> list[Json]:
        """Returns the messages in a reply that was not streamed, as the application would send them back."""

    @abstractmethod
    def _add_profile(self, body: Json, profile: str) -> None: ...

    def _add_context(self, body: Json, context: str) -> None:
        messages = body[self._MESSAGES_FIELD]
        messages[self._query_index] = self._message_with(self._query_index, context)

    def _message_with(self, index: int, text: str) -> Json:
        message = dict(as_mapping(self._messages[index]))
        return message | {"content": self._content_with(message.get("content"), text)}

    def _content_with(self, content: Any, text: str) -> Any:
        """Returns a string or a list of blocks, with a text after it."""
        if not content:
            return text
        if isinstance(content, str):
            return f"{content}\n\n{text}"
        return [*content, {"type": self._TEXT_TYPE, "text": text}]


class CompletionRequest(ChatRequest):
    """A request to OpenAI's Chat Completions."""

    streamed_reply_type = StreamedCompletion

    @staticmethod
    def reply_messages(reply: Any) -> list[Json]:
        match reply:
            case {"choices": [{"message": dict(message)}, *_]}:
                return [message | {"role": "assistant"}]
        return []

    def _add_profile(self, body: Json, profile: str) -> None:
        # Many compatible servers take only one system message, so the profile joins the one that is there.
        messages = body["messages"] = list(body.get("messages") or [])
        roles = [message.get("role") for message in self._snapshot]
        prompts = next((index for index, role in enumerate(roles) if role not in _PROMPT_ROLES), len(roles))
        if prompts:
            messages[prompts - 1] = self._message_with(prompts - 1, profile)
        else:
            messages.insert(0, {"role": "system", "content": profile})


class ResponseRequest(ChatRequest):
    """A request to OpenAI's Responses API."""

    streamed_reply_type = StreamedResponse
    _MESSAGES_FIELD = "input"
    _TEXT_TYPE = "input_text"

    @staticmethod
    def reply_messages(reply: Any) -> list[Json]:
        match reply:
            case {"output": list(items)}:
                return items
        return []

    def _add_profile(self, body: Json, profile: str) -> None:
        # OpenAI carries `input` over to the next response of a chain, where a profile would grow stale.
        body["instructions"] = self._content_with(body.get("instructions"), profile)


class MessageRequest(ChatRequest):
    """A request to Anthropic's Messages API."""

    streamed_reply_type = StreamedMessage

    def messages_to_store(self, reply: list[Json]) -> list[Json]:
        # If the request ends with the assistant's words, the model has gone on from there in the same turn.
        match self._history[-1:], reply:
            case (
                [{"role": "assistant", "content": str(start) | [{"type": "text", "text": str(start)}]}],
                [{"content": [{"type": "text", "text": str(rest)} as block, *others]} as message],
            ):
                return [*self._history[:-1], message | {"content": [block | {"text": start + rest}, *others]}]
        return super().messages_to_store(reply)

    @staticmethod
    def reply_messages(reply: Any) -> list[Json]:
        match reply:
            case {"content": [_, *_] as content}:
                return [{"role": "assistant", "content": content}]
        return []

    def _add_profile(self, body: Json, profile: str) -> None:
        body["system"] = self._content_with(body.get("system"), profile)

    def _add_context(self, body: Json, context: str) -> None:
        if not body.get("cache_control") or self.is_tool_round:
            super()._add_context(body, context)
            return
        # The request's `cache_control` marks its last block. That would be the context, which the next
        # request lacks, so the cache would never be read. The mark goes on the user's words instead.
        message = dict(as_mapping(self._messages[self._query_index]))
        content = message["content"]
        *blocks, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
        blocks.append({"cache_control": body.pop("cache_control"), **as_mapping(last)})
        body["messages"][self._query_index] = message | {"content": self._content_with(blocks, context)}


REQUEST_TYPES: dict[str, type[ChatRequest]] = {
    "/chat/completions": CompletionRequest,
    "/responses": ResponseRequest,
    "/v1/messages": MessageRequest,
}


def _latest_words(messages: list[Json]) -> tuple[int, str]:
    """Returns the index and the text of the user's latest message. A tool's result is not such a message."""
    for index in reversed(range(len(messages))):
        if messages[index].get("role") != "user":
            continue
        if turns := [turn for turn in read_turns(messages[index]) if turn.role == "user"]:
            texts = [part for turn in turns for part in turn.content if isinstance(part, str)]
            return index, _INLINE_DATA.sub("", "\n".join(texts)).strip()
    return 0, ""


def _without_iterators(value: Any) -> Any:
    """Returns a copy of messages that can be read twice. Anthropic's SDK takes generators for its lists."""
    if isinstance(value, Mapping):
        return {name: _without_iterators(item) for name, item in value.items()}
    if isinstance(value, list | tuple | Iterator) and not isinstance(value, IOBase):
        return [_without_iterators(item) for item in value]
    return value
