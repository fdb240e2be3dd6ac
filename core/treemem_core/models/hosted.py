"""Embeds texts with a model behind an OpenAI-compatible endpoint, in requests of a size that it can serve."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from treemem_core.models.calibration import Floats, unit
from treemem_core.models.endpoint import BadRequest, Busy, EndpointClient, PartlyEmbedded, TooSlow
from treemem_core.settings import Endpoint
from treemem_schemas.errors import TreememError

_MAX_TEXTS_PER_REQUEST = 64
_SUCCESSES_BEFORE_GROWING = 8
_QUERY_TIMEOUT_SECONDS = 5.0
_BATCH_TIMEOUT_SECONDS = 60.0
# A server may load its model on the first request, and Ollama abandons the load if its client hangs up.
_LOAD_TIMEOUT_SECONDS = 300.0


class _RequestSize:
    """How many texts go into one request. It halves when the endpoint cannot cope, and slowly grows back."""

    def __init__(self) -> None:
        self.texts = _MAX_TEXTS_PER_REQUEST
        self._successes = 0
        self._was_busy = False

    def succeeded(self, texts: int) -> None:
        self._was_busy = False
        if texts >= self.texts:
            self._successes += 1
        if self._successes >= _SUCCESSES_BEFORE_GROWING:
            self.texts, self._successes = min(2 * self.texts, _MAX_TEXTS_PER_REQUEST), 0

    def failed(self, texts: int, error: TreememError) -> None:
        # A quota that is still exceeded after the wait may be smaller than the request.
        is_still_busy = self._was_busy and isinstance(error, Busy)
        self._was_busy = isinstance(error, Busy)
        if texts > 1 and (is_still_busy or isinstance(error, TooSlow | BadRequest)):
            self.texts, self._successes = texts // 2, 0


class HostedModel:
    """An `EmbeddingModel` behind an endpoint."""

    def __init__(self, name: str, endpoint: Endpoint) -> None:
        self._name = name
        self._client = EndpointClient(endpoint, "embeddings")
        self._size = _RequestSize()
        self._has_answered = False
        self._warming_up = threading.Lock()

    def encode(self, texts: Sequence[str], queries: bool) -> Floats:
        """Returns the texts' vectors. Raises `PartlyEmbedded` if a request after the first fails."""
        if queries and len(texts) == 1 and self._has_answered:
            return self._encode_query(texts[0])
        parts: list[Floats] = []
        try:
            self._encode_into(parts, texts)
        except TreememError as error:
            if not parts:
                raise
            raise PartlyEmbedded(error, unit(np.concatenate(parts))) from None
        return np.concatenate(parts)

    def _encode_query(self, text: str) -> Floats:
        """Embeds a query, with a short time-out because a recall is waiting for it."""
        try:
            return self._request([text], _QUERY_TIMEOUT_SECONDS, fail_fast=True)
        except TooSlow:
            if self._warming_up.acquire(blocking=False):
                threading.Thread(target=self._warm_up, name="warm-up", daemon=True).start()
            raise

    def _warm_up(self) -> None:
        """Keeps one request open for long enough that a server which unloaded the model can load it again."""
        try:
            with suppress(TreememError):
                self._request(["."], _LOAD_TIMEOUT_SECONDS)
        finally:
            self._warming_up.release()

    def _encode_into(self, parts: list[Floats], texts: Sequence[str]) -> None:
        """Appends each request's vectors to `parts`. It has a deadline, as a transaction may be open."""
        timeout = _BATCH_TIMEOUT_SECONDS if self._has_answered else _LOAD_TIMEOUT_SECONDS
        deadline, done = time.monotonic() + timeout, 0
        while done < len(texts):
            if parts and time.monotonic() > deadline:
                raise TooSlow(f"{self._client.setting} took over {timeout:g} s for {len(texts)} texts")
            batch = list(texts[done : done + self._size.texts])
            try:
                parts.append(self._request(batch, timeout))
            except TreememError as error:
                self._size.failed(len(batch), error)
                if len(batch) == 1 or not isinstance(error, BadRequest):
                    raise
            else:
                self._size.succeeded(len(batch))
                done += len(batch)

    def _request(self, texts: list[str], timeout: float, fail_fast: bool = False) -> Floats:
        request = self._client.with_extra_fields({"model": self._name, "input": texts})
        response = self._client.post(request, timeout, fail_fast)
        try:
            items = sorted(response["data"], key=lambda item: item.get("index", 0))
            vectors = np.array([item["embedding"] for item in items], dtype=np.float32)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise self._client.malformed_response() from None
        if (
            vectors.ndim != 2
            or len(vectors) != len(texts)
            or not vectors.size
            or not np.isfinite(vectors).all()
        ):
            raise self._client.malformed_response()
        self._has_answered = True
        return vectors
