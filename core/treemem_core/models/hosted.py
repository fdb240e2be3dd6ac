"""Calls an embedding model or an LLM behind an OpenAI-compatible endpoint.

An error's message names the endpoint's setting. It never quotes the request or the answer, so it is safe to
log. `Unavailable` means that the endpoint is out of reach for now, and `Refused` that this request failed.
"""

import json
import time
from collections.abc import Sequence
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import httpx
import numpy as np

from treemem_core.languages.tokens import count_tokens
from treemem_core.models.calibration import Floats
from treemem_core.settings import Endpoint
from treemem_schemas.errors import TreememError, Unavailable

_TEXTS_PER_REQUEST = 64
_MAX_RESPONSE_BYTES = 32 * 2**20
_MAX_RETRY_AFTER_SECONDS = 3600.0
_QUERY_TIMEOUT_SECONDS = 5.0
_BATCH_TIMEOUT_SECONDS = 60.0
_COOLDOWN_SECONDS = 15.0


class Refused(TreememError):
    """The endpoint is up, but failed on this request or gave an answer that cannot be used."""


class BadRequest(Refused):
    """The endpoint answered 400 or 422, which may mean that it does not know one of the options."""


class Busy(Unavailable):
    """The endpoint is overloaded or down for a while. `retry_after_seconds` is 0 if it named no time."""

    def __init__(self, message: str, retry_after_seconds: float) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class TooSlow(Unavailable):
    """The endpoint took the request, but did not finish its answer in time."""


class Answer(NamedTuple):
    """An LLM's answer."""

    text: str
    tokens: int
    """What the request and the answer cost together, as the endpoint reports it or else estimated."""
    cut_off: bool
    """Whether the LLM stopped at its limit of tokens."""


class _Client:
    """Posts JSON to one endpoint, with a deadline and a bound on the size of the response."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._setting = endpoint.url_variable
        if not endpoint.url:
            raise Unavailable(f"{self._setting} is not set")
        self._cooldown_until = 0.0
        headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        self._http = httpx.Client(base_url=endpoint.url, headers=headers)

    def post(self, route: str, request: dict[str, Any], timeout: float, fail_fast: bool = True) -> Any:
        """Returns the parsed response.

        With `fail_fast`, it raises at once for a while after any time-out. Otherwise every recall would wait
        for an endpoint that hangs.
        """
        if fail_fast and time.monotonic() < self._cooldown_until:
            raise Unavailable(f"{self._setting} timed out a moment ago")
        try:
            body = self._read_response(route, request, timeout)
        except httpx.RequestError as error:
            if isinstance(error, httpx.TimeoutException):
                self._cooldown_until = time.monotonic() + _COOLDOWN_SECONDS
            error_type = TooSlow if isinstance(error, httpx.ReadTimeout) else Unavailable
            raise error_type(f"{self._setting} does not answer: {type(error).__name__}") from None
        try:
            return json.loads(body)
        except (ValueError, RecursionError):
            raise self.malformed_response() from None

    def malformed_response(self) -> Refused:
        """Returns the error for a response that does not have the expected form."""
        return Refused(f"{self._setting} answered, but not as an OpenAI-compatible endpoint does")

    def _read_response(self, route: str, request: dict[str, Any], timeout: float) -> bytearray:
        """Returns the body. httpx times each read by itself, so the deadline for the whole is kept here."""
        deadline = time.monotonic() + timeout
        body = bytearray()
        with self._http.stream("POST", route, json=request, timeout=timeout) as response:
            if not response.is_success:
                raise self._status_error(response)
            for chunk in response.iter_bytes():
                body += chunk
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("too slow")
                if len(body) > _MAX_RESPONSE_BYTES:
                    raise self.malformed_response()
        return body

    def _status_error(self, response: httpx.Response) -> TreememError:
        status = response.status_code
        message = f"{self._setting} answered {status} {httpx.codes.get_reason_phrase(status)}"
        if status in (408, 429, 502, 503, 504):
            return Busy(message, _retry_after_seconds(response.headers.get("Retry-After", "")))
        return BadRequest(message) if status in (400, 422) else Refused(message)


class HostedModel:
    """An `EmbeddingModel` behind an endpoint."""

    def __init__(self, name: str, endpoint: Endpoint) -> None:
        self._name = name
        self._client = _Client(endpoint)

    def encode(self, texts: Sequence[str], queries: bool) -> Floats:
        """Returns the texts' vectors. Queries get a short time-out, because a recall is waiting for them."""
        timeout = _QUERY_TIMEOUT_SECONDS if queries else _BATCH_TIMEOUT_SECONDS
        starts = range(0, len(texts), _TEXTS_PER_REQUEST)
        batches = [list(texts[start : start + _TEXTS_PER_REQUEST]) for start in starts]
        return np.concatenate([self._encode_batch(batch, timeout) for batch in batches])

    def _encode_batch(self, texts: list[str], timeout: float) -> Floats:
        response = self._client.post("embeddings", {"model": self._name, "input": texts}, timeout)
        try:
            items = sorted(response["data"], key=lambda item: item.get("index", 0))
            vectors = np.array([item["embedding"] for item in items], dtype=np.float32)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise self._client.malformed_response() from None
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size:
            raise self._client.malformed_response()
        return vectors


class Llm:
    """A chat model behind an endpoint. Each call sends instructions as the system message, and one text."""

    def __init__(self, name: str, endpoint: Endpoint) -> None:
        self._name = name
        self._client = _Client(endpoint)
        self._accepted_variant = 0

    def ask(self, instructions: str, text: str, timeout: float) -> str:
        """Returns an answer in free text. For a while after a time-out, it raises `Unavailable` at once."""
        return self._complete(instructions, text, {}, timeout, fail_fast=True).text

    def ask_for_json(
        self, schema: dict[str, Any], instructions: str, text: str, max_tokens: int, timeout: float
    ) -> Answer:
        """Asks for JSON that fits `schema`, with the strictest options that the endpoint accepts.

        When the endpoint rejects a request as malformed, the next variant is tried, and later calls start
        from the one that worked. The answer is not checked against the schema.
        """
        strict = {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}}
        variants: list[dict[str, Any]] = [
            {"response_format": strict, "temperature": 0, "max_tokens": max_tokens},
            {"response_format": strict},  # reasoning models accept neither of the other two options
            {"response_format": {"type": "json_object"}, "max_tokens": max_tokens},
            {},
        ]
        variant = self._accepted_variant
        while True:
            try:
                answer = self._complete(instructions, text, variants[variant], timeout, fail_fast=False)
            except BadRequest:
                variant += 1
                if variant == len(variants):
                    raise
            else:
                self._accepted_variant = variant
                return answer

    def _complete(
        self, instructions: str, text: str, options: dict[str, Any], timeout: float, fail_fast: bool
    ) -> Answer:
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": text}]
        request = {"model": self._name, "messages": messages, **options}
        response = self._client.post("chat/completions", request, timeout, fail_fast)
        match response:
            case {"choices": [{"message": {"content": str() | None as content}} as choice, *_]}:
                tokens = _reported_tokens(response) or count_tokens(f"{instructions}{text}{content or ''}")
                return Answer(content or "", tokens, cut_off=choice.get("finish_reason") == "length")
        raise self._client.malformed_response()


def _reported_tokens(response: Any) -> int | None:
    """Returns the tokens that a response says it cost, if that is a plausible number."""
    match response:
        case {"usage": {"total_tokens": int(tokens)}} if 0 < tokens < 2**31:
            return tokens
    return None


def _retry_after_seconds(header: str) -> float:
    """Reads a Retry-After header, which is a number of seconds or a date. Returns 0 if it is neither."""
    try:
        seconds = float(header)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(header).timestamp() - time.time()
        except (ValueError, OverflowError):
            return 0.0
    return min(seconds, _MAX_RETRY_AFTER_SECONDS) if seconds > 0 else 0.0
