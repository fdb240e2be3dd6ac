"""Gives each tool call a client with its caller's token, and turns errors into advice for a model."""

from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import jwt
from mcp.server.mcpserver.exceptions import ToolError

from treemem import AsyncMemory, TreememError
from treemem_schemas.errors import Conflict, Halted, InvalidInput, NotFound, Unauthorized, Unavailable

DEFAULT_SPACE = "default"
MAX_IDLE_CLIENTS = 128
# A write waits twice, for the log and for the fold, and most hosts give a tool a minute.
TIMEOUT_SECONDS = 20.0
_ADVICE_BY_ERROR = {
    InvalidInput: "Correct the arguments and call again.",
    NotFound: "Take ids from recall or context, and a task's name as it was given to remember or stage.",
    Conflict: "Nothing was changed. Call recall to see what is stored now, and ask the user if it is wrong.",
    Unauthorized: "Calling again will not help. Use a space that the token allows, or tell the user.",
    Halted: "Calling again will not help. Tell the user that treemem's operator has to act.",
    Unavailable: "A write may still have happened. Try once more; if that fails, go on and tell the user.",
}


class ClientPool:
    """Keeps one idle client for each of the tokens that were used last.

    Args:
        url: The API's URL.
        token: If given, every call uses it. Otherwise each call brings its own.
        space: If given, no call may name another space.
        timeout: The clients' timeout in seconds.
    """

    def __init__(
        self, url: str, token: str | None, space: str | None, timeout: float = TIMEOUT_SECONDS
    ) -> None:
        self._url, self._token, self._space, self._timeout = url, token, space, timeout
        self.has_one_space = bool(space)
        self._idle: OrderedDict[str, AsyncMemory] = OrderedDict()

    @asynccontextmanager
    async def memory(self, authorization: str, space: str | None) -> AsyncIterator[AsyncMemory]:
        """Lends a client for one tool call, and turns a `TreememError` of the block into a `ToolError`."""
        token = self._token or bearer_token(authorization)
        if self._space and space not in (None, "", self._space):
            raise ToolError(f"this server has only the space {self._space!r}. Leave `space` out.")
        try:
            async with self._borrow(token) as client:
                yield client.space(self._space or space or _default_space(token))
        except TreememError as error:
            raise ToolError(f"{error}. {_ADVICE_BY_ERROR.get(type(error), 'Tell the user.')}") from None

    @asynccontextmanager
    async def _borrow(self, token: str) -> AsyncIterator[AsyncMemory]:
        """Takes the token's client out of the pool while it is in use, so that eviction cannot close it."""
        # Writes always go through the API, because only it can verify a token's signature.
        client = self._idle.pop(token, None) or AsyncMemory(
            DEFAULT_SPACE, self._url, token, timeout=self._timeout, kafka=""
        )
        try:
            yield client
        finally:
            if self._idle.setdefault(token, client) is not client:
                await client.close()
            elif len(self._idle) > MAX_IDLE_CLIENTS:
                await self._idle.popitem(last=False)[1].close()


def bearer_token(authorization: str) -> str:
    """Returns the token in an `Authorization` header, or an empty text if it has none."""
    scheme, _, token = authorization.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _default_space(token: str) -> str:
    """Returns the token's space if it grants exactly one, or else `default`. The API verifies the token."""
    with suppress(jwt.InvalidTokenError, ValueError):
        (pattern,) = jwt.decode(token, options={"verify_signature": False}).get("grants", ())
        if "*" not in pattern:
            return str(pattern)
    return DEFAULT_SPACE
