"""Asks a chat model behind an OpenAI-compatible endpoint, with the request fields that the endpoint accepts.

No request sets a temperature. Thinking models refuse 0, or repeat themselves without end at it, and each
server's default is the one that suits its model.
"""

import json
import re
import time
from contextlib import suppress
from typing import Any, NamedTuple

from treemem_core.languages.tokens import count_tokens
from treemem_core.models.endpoint import BadRequest, EndpointClient, Refused
from treemem_core.settings import Endpoint
from treemem_schemas.errors import TreememError

# What a chat template adds around the messages, and a margin for error in the estimate of their tokens.
TEMPLATE_TOKENS = 100
_MIN_ANSWER_TOKENS = 256
_CAP_GROWTH = 4
_MAX_CAP = 32_000
_CAP_FIELDS = ("max_tokens", "max_completion_tokens")
_REASONING = re.compile(r"<(think|thinking|thought|reasoning)>.*?(?:</\1>|\Z)", re.DOTALL)


class Answer(NamedTuple):
    """An LLM's answer, without its reasoning."""

    text: str
    tokens: int
    """What the requests and the answers cost together, as the endpoint reports it or else estimated."""
    cut_off: bool
    """Whether the LLM was stopped before it had finished."""

    def whole_text(self) -> str:
        """Returns the text. Raises `Refused` if it was cut off: a part must not be taken for the whole."""
        if self.cut_off:
            raise Refused("the LLM's answer was cut off")
        return self.text


class _Variant(NamedTuple):
    """One way to word a request: the type of its `response_format`, and the field that caps its answer."""

    response_format: str | None
    cap_field: str | None


# OpenAI's reasoning models refuse `max_tokens`, and some other servers silently ignore its newer name.
_TEXT_VARIANTS = (_Variant(None, "max_tokens"), _Variant(None, "max_completion_tokens"), _Variant(None, None))
_JSON_VARIANTS = (
    _Variant("json_schema", "max_tokens"),
    _Variant("json_schema", "max_completion_tokens"),
    _Variant("json_object", "max_tokens"),
    *_TEXT_VARIANTS[:2],
    _Variant("json_schema", None),
    _Variant(None, None),
)


class Llm:
    """A chat model. It remembers which variant of a request works, and how much the model thinks."""

    def __init__(self, name: str, endpoint: Endpoint, context_tokens: int) -> None:
        self._name, self._context_tokens = name, context_tokens
        self._client = EndpointClient(endpoint, "chat/completions")
        self._operator_sets_cap = any((endpoint.extra_body or {}).get(field) for field in _CAP_FIELDS)
        self._accepted = {_TEXT_VARIANTS: 0, _JSON_VARIANTS: 0}
        self._lifted_cap = 0

    def ask(
        self,
        instructions: str,
        text: str,
        *,
        max_tokens: int,
        timeout: float,
        schema: dict[str, Any] | None = None,
        fail_fast: bool = False,
    ) -> Answer:
        """Sends `instructions` as the system message, and `text` as the user's.

        Args:
            max_tokens: The cap on the answer, which is lowered to what the context has room for. Thinking
                counts against it, so an answer that reaches the cap is asked for again with a higher one.
            timeout: The seconds that all the requests may take together.
            schema: Asks for JSON of this schema, as strictly as the endpoint allows. It is not checked.
            fail_fast: Raises `Unavailable` at once if the endpoint timed out a moment ago.

        Raises:
            Refused: The request failed, or the prompt leaves no room for an answer.
            Unavailable: The endpoint is out of reach for now.
        """
        prompt_tokens = count_tokens(instructions) + count_tokens(text)
        room = self._context_tokens - prompt_tokens - TEMPLATE_TOKENS
        if room < _MIN_ANSWER_TOKENS:
            raise Refused(
                f"the prompt does not fit in {self._context_tokens} tokens (TREEMEM_LLM_CONTEXT_TOKENS)"
            )
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": text}]
        deadline = time.monotonic() + timeout
        cap, spent = max(min(max_tokens, room), self._lifted_cap), 0
        while True:
            try:
                response, is_capped = self._post(messages, schema, cap, deadline, fail_fast)
                answer, reached_cap = self._read_answer(response, prompt_tokens)
            except TreememError:
                if not spent:
                    raise
                # The earlier answers must be paid for. The next call starts at this cap, and meets the error.
                self._lifted_cap = cap
                return Answer("", spent, cut_off=True)
            if spent and not answer.cut_off:
                self._lifted_cap = cap
            spent += answer.tokens
            if not (reached_cap and is_capped and cap < _MAX_CAP and time.monotonic() < deadline):
                return answer._replace(tokens=spent)
            cap = min(cap * _CAP_GROWTH, _MAX_CAP)

    def _post(
        self,
        messages: list[dict[str, str]],
        schema: dict[str, Any] | None,
        cap: int,
        deadline: float,
        fail_fast: bool,
    ) -> tuple[Any, bool]:
        """Returns the response to the first variant that is accepted, and whether `cap` was sent in it."""
        variants = _JSON_VARIANTS if schema else _TEXT_VARIANTS
        rejected: list[dict[str, Any]] = []
        errors: list[BadRequest] = []
        first = self._accepted[variants]
        for index, variant in enumerate(variants[first:], first):
            cap_field = None if self._operator_sets_cap else variant.cap_field
            request: dict[str, Any] = {"model": self._name, "messages": messages}
            request["response_format"] = _response_format(variant.response_format, schema)
            if cap_field:
                request[cap_field] = cap
            request = self._client.with_extra_fields(request)
            if request in rejected:  # the extra fields have made two variants equal
                continue
            try:
                response = self._client.post(request, max(deadline - time.monotonic(), 0.1), fail_fast)
            except BadRequest as error:
                rejected.append(request)
                errors.append(error)
            else:
                self._accepted[variants] = index
                return response, cap_field in request
        raise errors[-1]  # the plainest request's error is the one that no variant could avoid

    def _read_answer(self, response: Any, prompt_tokens: int) -> tuple[Answer, bool]:
        """Returns the answer in a response, and whether it stopped at its limit of tokens."""
        match response:
            case {"choices": [{"message": dict(message)} as choice, *_]}:
                content, reason = message.get("content"), choice.get("finish_reason")
            case _:
                raise self._client.malformed_response()
        if isinstance(content, list):
            content = "".join(map(_text_of_part, content))
        if not isinstance(content, str | None):
            raise self._client.malformed_response()
        content = content or ""
        tokens = _reported_tokens(response) or prompt_tokens + count_tokens(content)
        reached_cap = reason in ("length", "max_tokens", "model_length")
        cut_off = reached_cap or reason in ("content_filter", "error")
        return Answer(_without_reasoning(content), tokens, cut_off), reached_cap


def _response_format(kind: str | None, schema: dict[str, Any] | None) -> dict[str, Any] | None:
    if kind == "json_schema":
        return {"type": kind, "json_schema": {"name": "answer", "strict": True, "schema": schema}}
    return {"type": kind} if kind else None


def _text_of_part(part: Any) -> str:
    """Returns the text of one part of a message. A part of another type, such as thinking, has none."""
    match part:
        case str(text) | {"type": "text" | "output_text", "text": str(text)}:
            return text
    return ""


def _without_reasoning(text: str) -> str:
    """Removes a model's reasoning, even if it never ends, or if the chat template held its opening tag."""
    with suppress(ValueError, RecursionError):
        json.loads(text)
        return text.strip()  # a tag within JSON is the user's own text
    return _REASONING.sub("", text).rpartition("</think>")[2].strip()


def _reported_tokens(response: Any) -> int | None:
    """Returns the tokens that a response says it cost, if that is a plausible number."""
    match response:
        case {"usage": {"total_tokens": int(tokens)}} if 0 < tokens < 2**31:
            return tokens
    return None
