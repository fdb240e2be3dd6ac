"""Models behind an OpenAI-compatible endpoint. An error quotes neither the text nor the answer."""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import httpx
import numpy as np

from treemem_core.languages.tokens import count_tokens
from treemem_core.models.calibration import Floats
from treemem_core.settings import Endpoint
from treemem_schemas.errors import TreememError, Unavailable

_BATCH = 64
_LARGEST_ANSWER, _LONGEST_RETRY_AFTER = 32 * 2**20, 3600.0
_QUERY_SECONDS, _BATCH_SECONDS, _REST_SECONDS = 5.0, 60.0, 15.0


class Refused(TreememError):
    """The endpoint is there, but failed on this request."""


class Misread(Refused):
    """It does not take the request as it was put."""


class Busy(Unavailable):
    """It asked to be left alone for `seconds`."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class TooSlow(Unavailable):
    """It took the request, but did not answer in time."""


class Answer(NamedTuple):
    text: str
    tokens: int
    cut_off: bool


class _Client:
    def __init__(self, endpoint: Endpoint) -> None:
        self._setting = endpoint.url_variable
        if not endpoint.url:
            raise Unavailable(f"{self._setting} is not set")
        self._resting_until = 0.0
        headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        self._http = httpx.Client(base_url=endpoint.url, headers=headers)

    def post(self, route: str, request: dict[str, Any], seconds: float, rests: bool = True) -> Any:
        """After a time-out, a caller that `rests` fails at once for a while, or every recall would wait."""
        if rests and time.monotonic() < self._resting_until:
            raise Unavailable(f"{self._setting} timed out a moment ago")
        try:
            body = self._fetch(route, request, seconds)
        except httpx.RequestError as error:
            if isinstance(error, httpx.TimeoutException):
                self._resting_until = time.monotonic() + _REST_SECONDS
            kind = TooSlow if isinstance(error, httpx.ReadTimeout) else Unavailable
            raise kind(f"{self._setting} does not answer: {type(error).__name__}") from None
        try:
            return json.loads(body)
        except (ValueError, RecursionError):
            raise self.garbled() from None

    def _fetch(self, route: str, request: dict[str, Any], seconds: float) -> bytearray:
        """httpx times each read alone, so an answer that trickles in is held to the deadline here."""
        deadline, body = time.monotonic() + seconds, bytearray()
        with self._http.stream("POST", route, json=request, timeout=seconds) as response:
            if not response.is_success:
                raise self._failure(response)
            for chunk in response.iter_bytes():
                body += chunk
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("too slow")
                if len(body) > _LARGEST_ANSWER:
                    raise self.garbled()
        return body

    def _failure(self, response: httpx.Response) -> TreememError:
        status = response.status_code
        message = f"{self._setting} answered {status} {httpx.codes.get_reason_phrase(status)}"
        if status in (408, 429, 502, 503, 504):
            return Busy(message, _retry_after(response.headers.get("Retry-After", "")))
        return Misread(message) if status in (400, 422) else Refused(message)

    def garbled(self) -> Refused:
        return Refused(f"{self._setting} answered, but not as an OpenAI-compatible endpoint does")


class HostedModel:
    def __init__(self, name: str, endpoint: Endpoint) -> None:
        self._name, self._client = name, _Client(endpoint)

    def encode(self, texts: Sequence[str], queries: bool) -> Floats:
        batches = [list(texts[start : start + _BATCH]) for start in range(0, len(texts), _BATCH)]
        return np.concatenate([self._ask(batch, queries) for batch in batches])

    def _ask(self, texts: list[str], queries: bool) -> Floats:
        request = {"model": self._name, "input": texts}
        answer = self._client.post("embeddings", request, _QUERY_SECONDS if queries else _BATCH_SECONDS)
        try:
            items = sorted(answer["data"], key=lambda item: item.get("index", 0))
            vectors = np.array([item["embedding"] for item in items], dtype=np.float32)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise self._client.garbled() from None
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size:
            raise self._client.garbled()
        return vectors


class Llm:
    def __init__(self, name: str, endpoint: Endpoint) -> None:
        self._name, self._client = name, _Client(endpoint)
        self._dialect = 0

    def ask(self, instructions: str, text: str, seconds: float) -> str:
        return self._complete(instructions, text, {}, seconds, rests=True).text

    def ask_for(
        self, schema: dict[str, Any], instructions: str, text: str, most: int, seconds: float
    ) -> Answer:
        """Asks for JSON of at most `most` tokens, in the strictest way that the endpoint takes."""
        shaped = {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}}
        dialects: list[dict[str, Any]] = [
            {"response_format": shaped, "temperature": 0, "max_tokens": most},
            {"response_format": shaped},  # reasoning models take neither of the others
            {"response_format": {"type": "json_object"}, "max_tokens": most},
            {},
        ]
        for number in range(self._dialect, len(dialects) - 1):
            with suppress(Misread):
                answer = self._complete(instructions, text, dialects[number], seconds, rests=False)
                self._dialect = number
                return answer
        answer = self._complete(instructions, text, dialects[-1], seconds, rests=False)
        self._dialect = len(dialects) - 1
        return answer

    def _complete(
        self, system: str, text: str, options: dict[str, Any], seconds: float, rests: bool
    ) -> Answer:
        messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
        request = {"model": self._name, "messages": messages, **options}
        match answer := self._client.post("chat/completions", request, seconds, rests):
            case {"choices": [{"message": {"content": str() | None as content}} as choice, *_]}:
                estimate = count_tokens(f"{system}{text}{content or ''}")
                return Answer(
                    content or "", _spent(answer) or estimate, choice.get("finish_reason") == "length"
                )
        raise self._client.garbled()


def _spent(answer: Any) -> int:
    match answer:
        case {"usage": {"total_tokens": int(tokens)}} if 0 < tokens < 2**31:
            return tokens
    return 0


def _retry_after(header: str) -> float:
    """It is a number of seconds, or a date."""
    try:
        seconds = float(header)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(header).timestamp() - time.time()
        except (ValueError, OverflowError):
            return 0.0
    return min(seconds, _LONGEST_RETRY_AFTER) if seconds > 0 else 0.0
