"""Calls treemem's HTTP API with the standard library alone."""

import json
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen


class ApiError(Exception):
    """A request has failed. `status` is the HTTP status, or `None` if there was no answer."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_transient(self) -> bool:
        """Whether the same request may succeed later."""
        return self.status is None or self.status == 429 or self.status >= 500


class Api:
    """A client of the API at `url`."""

    def __init__(self, url: str, token: str) -> None:
        self._url, self._token = url.rstrip("/"), token

    def post(self, route: str, body: dict[str, Any], timeout: float) -> Any:
        """Posts to `/v1/<route>` once, and returns the JSON reply or raises `ApiError`."""
        try:
            request = Request(f"{self._url}/v1/{route}", to_json(body), {"Content-Type": "application/json"})
            request.add_unredirected_header("Authorization", f"Bearer {self._token}")
            with urlopen(request, timeout=timeout) as response:
                return json.load(response)
        except HTTPError as error:
            with error:
                raise ApiError(_error_message(error), error.code) from None
        except (OSError, HTTPException) as error:
            raise ApiError(f"treemem does not answer at TREEMEM_URL: {error}") from None
        except ValueError:  # Its message is dropped, because it could quote the token.
            raise ApiError("TREEMEM_URL is not that of treemem's API, or TREEMEM_TOKEN is no token") from None


def to_json(value: Any) -> bytes:
    """Returns a value as JSON in UTF-8, with "?" for each lone surrogate.

    A terminal can leave half of an emoji in a text, for which the API would refuse the whole text.
    """
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def _error_message(error: HTTPError) -> str:
    """Returns the message in the body of an error response."""
    try:
        return str(json.load(error)["message"])
    except (OSError, HTTPException, ValueError, LookupError, TypeError):
        return f"TREEMEM_URL answered {error.code}, and not as treemem does"
