"""Posts requests to an OpenAI-compatible endpoint, and turns its failures into errors.

An error's message names the endpoint's setting, the status and the provider's error code. It never quotes the
request, the key or the provider's own message, so it is safe to log. `Unavailable` means that the endpoint is
out of reach for now, and `Refused` that this request failed.
"""

import json
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any

import httpx

from treemem_core.settings import Endpoint
from treemem_schemas.errors import TreememError, Unavailable

if TYPE_CHECKING:
    from treemem_core.models.calibration import Floats

_MAX_RESPONSE_BYTES = 32 * 2**20
_MAX_RETRY_AFTER_SECONDS = 3600.0
_COOLDOWN_SECONDS = 15.0
# 529 is not in the HTTP standard. Anthropic and others send it when they are overloaded.
_BUSY_STATUSES = (408, 429, 502, 503, 504, 529)
_BAD_REQUEST_STATUSES = (400, 413, 422)
_ERROR_CODE = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


class Refused(TreememError):
    """The endpoint is up, but failed on this request or gave an answer that cannot be used."""


class BadRequest(Refused):
    """The endpoint rejects the request's form: it may not know one of the fields, or take one so large."""


class Busy(Unavailable):
    """The endpoint is overloaded or down for a while. `retry_after_seconds` is 0 if it named no time."""

    def __init__(self, message: str, retry_after_seconds: float) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class TooSlow(Unavailable):
    """The endpoint took the request, but did not finish its answer in time."""


class PartlyEmbedded(Unavailable):
    """The endpoint failed after it had embedded the first texts, whose vectors need not be paid for again."""

    def __init__(self, error: TreememError, unit_vectors: "Floats") -> None:
        super().__init__(str(error))
        self.error, self.unit_vectors = error, unit_vectors


def retry_after(error: BaseException) -> float:
    """Returns how many seconds the endpoint asked to be left alone for when it failed, or 0."""
    if isinstance(error, PartlyEmbedded):
        error = error.error
    return error.retry_after_seconds if isinstance(error, Busy) else 0.0


class EndpointClient:
    """Posts JSON to one route of an endpoint, with a deadline and a bound on the size of the response."""

    def __init__(self, endpoint: Endpoint, route: str) -> None:
        self.setting = endpoint.url_variable
        if not endpoint.url:
            raise Unavailable(f"{self.setting} is not set")
        self._endpoint = endpoint
        self._cooldown_until = 0.0
        # The route goes before any query. Some providers' consoles give the address with the route in it.
        base = httpx.URL(endpoint.url)
        path, mark, query = base.raw_path.decode().partition("?")
        path = path.rstrip("/").removesuffix(f"/{route}")
        self._url = base.copy_with(raw_path=f"{path}/{route}{mark}{query}".encode())
        headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        if endpoint.key and "api-version" in base.params:  # Azure OpenAI reads its key from this header
            headers["api-key"] = endpoint.key
        self._http = httpx.Client(headers=headers)

    def with_extra_fields(self, request: dict[str, Any]) -> dict[str, Any]:
        """Returns a request with the operator's extra fields in it, and without any field that is null."""
        merged = request | (self._endpoint.extra_body or {})
        return {name: value for name, value in merged.items() if value is not None}

    def post(self, request: dict[str, Any], timeout: float, fail_fast: bool) -> Any:
        """Returns the parsed response.

        With `fail_fast`, it raises at once for a while after a time-out. Otherwise every recall would wait
        for an endpoint that hangs.
        """
        if fail_fast and time.monotonic() < self._cooldown_until:
            raise Unavailable(f"{self.setting} timed out a moment ago")
        try:
            response, body = self._send(request, timeout)
        except httpx.RequestError as error:
            if isinstance(error, httpx.TimeoutException):
                self._cooldown_until = time.monotonic() + _COOLDOWN_SECONDS
            error_type = TooSlow if isinstance(error, httpx.ReadTimeout) else Unavailable
            raise error_type(f"{self.setting} does not answer: {type(error).__name__}") from None
        parsed = None
        with suppress(ValueError, RecursionError):
            parsed = json.loads(body)
        # Gateways report an error with the status 200, if it arose after they had sent the headers.
        if not response.is_success or (isinstance(parsed, dict) and parsed.get("error")):
            raise self._error(response, self._safe_error_code(parsed, request))
        self._cooldown_until = 0.0
        return parsed

    def malformed_response(self) -> Refused:
        """Returns the error for a response that does not have the expected form."""
        return Refused(f"{self.setting} answered, but not as an OpenAI-compatible endpoint does")

    def _send(self, request: dict[str, Any], timeout: float) -> tuple[httpx.Response, bytearray]:
        """Returns the response and its body. httpx times each read, so the whole's deadline is kept here."""
        deadline = time.monotonic() + timeout
        body = bytearray()
        with self._http.stream("POST", self._url, json=request, timeout=timeout) as response:
            for chunk in response.iter_bytes():
                body += chunk
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("too slow")
                if len(body) > _MAX_RESPONSE_BYTES:
                    raise self.malformed_response()
        return response, body

    def _error(self, response: httpx.Response, code: str | None) -> TreememError:
        status = response.status_code
        outcome = (
            "with an error" if response.is_success else f"{status} {httpx.codes.get_reason_phrase(status)}"
        )
        message = f"{self.setting} answered {outcome.strip()}" + (f" ({code})" if code else "")
        seconds = _retry_after_seconds(response.headers.get("Retry-After", ""))
        if status in _BUSY_STATUSES or (seconds and status not in _BAD_REQUEST_STATUSES):
            return Busy(message, seconds)
        return BadRequest(message) if status in _BAD_REQUEST_STATUSES else Refused(message)

    def _safe_error_code(self, body: Any, request: dict[str, Any]) -> str | None:
        """Returns the provider's name for an error, if it is one word that echoes no request and no key."""
        match body:
            case {"error": dict(error)} | [{"error": dict(error)}, *_] | dict(error):
                codes = [str(error[name]) for name in ("code", "type", "status") if error.get(name)]
            case _:
                return None
        key = self._endpoint.key or ""
        sent = f"{json.dumps(request)} {self._endpoint.url} {key}"
        for code in sorted(codes, key=str.isdecimal):  # a name says more than a number
            if _ERROR_CODE.fullmatch(code) and code not in sent and not (key and key in code):
                return code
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
