"""Models behind an OpenAI-compatible endpoint. An error quotes neither the text nor the answer."""

import time
from collections.abc import Sequence
from typing import Any

import httpx
import numpy as np

from treemem_core.settings import Endpoint
from treemem_core.text.models.probe import Floats
from treemem_schemas.errors import TreememError, Unavailable

_BATCH = 64
_QUERY_SECONDS, _BATCH_SECONDS, _REST_SECONDS = 5.0, 60.0, 15.0


class Refused(TreememError):
    """The endpoint is there, but failed on this request."""


class _Client:
    def __init__(self, endpoint: Endpoint) -> None:
        self._setting = endpoint.setting
        if not endpoint.url:
            raise Unavailable(f"{self._setting} is not set")
        self._resting_until = 0.0
        headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        self._http = httpx.Client(base_url=endpoint.url, headers=headers)

    def post(self, route: str, request: dict[str, Any], seconds: float) -> Any:
        if time.monotonic() < self._resting_until:
            raise Unavailable(f"{self._setting} timed out a moment ago")
        try:
            response = self._http.post(route, json=request, timeout=seconds)
        except httpx.RequestError as error:
            if isinstance(error, httpx.TimeoutException):  # or every recall would wait as long
                self._resting_until = time.monotonic() + _REST_SECONDS
            raise Unavailable(f"{self._setting} does not answer: {type(error).__name__}") from None
        if not response.is_success:
            kind = Unavailable if response.status_code in (408, 429, 502, 503, 504) else Refused
            raise kind(f"{self._setting} answered {response.status_code} {response.reason_phrase}")
        try:
            return response.json()
        except ValueError:
            raise self.garbled() from None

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

    def ask(self, instructions: str, text: str, seconds: float) -> str:
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": text}]
        answer = self._client.post("chat/completions", {"model": self._name, "messages": messages}, seconds)
        match answer:
            case {"choices": [{"message": {"content": str(content)}}, *_]}:
                return content
        raise self._client.garbled()
