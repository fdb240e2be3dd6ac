"""treemem's HTTP API."""

import json
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen


class Failure(Exception):
    """`status` is None if there was no answer."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_passing(self) -> bool:
        return self.status is None or self.status == 429 or self.status >= 500


class Api:
    def __init__(self, url: str, token: str) -> None:
        self._url, self._token = url.rstrip("/"), token

    def post(self, route: str, body: dict[str, Any], seconds: float) -> Any:
        try:
            request = Request(f"{self._url}/v1/{route}", encoded(body), {"Content-Type": "application/json"})
            request.add_unredirected_header("Authorization", f"Bearer {self._token}")
            with urlopen(request, timeout=seconds) as response:
                return json.load(response)
        except HTTPError as error:
            with error:
                raise Failure(_cause(error), error.code) from None
        except (OSError, HTTPException) as error:
            raise Failure(f"treemem does not answer at TREEMEM_URL: {error}") from None
        except ValueError:  # its message could quote the token
            raise Failure("TREEMEM_URL is not that of treemem's API, or TREEMEM_TOKEN is no token") from None


def encoded(value: Any) -> bytes:
    """A terminal can leave half of an emoji in a text, for which the API would refuse all of it."""
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def _cause(error: HTTPError) -> str:
    try:
        return str(json.load(error)["message"])
    except (OSError, HTTPException, ValueError, LookupError, TypeError):
        return f"TREEMEM_URL answered {error.code}, and not as treemem does"
