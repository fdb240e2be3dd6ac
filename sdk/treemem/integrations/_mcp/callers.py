"""Gives each tool call a client with its caller's token, and words its errors for a model."""

from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import jwt
from mcp.server.mcpserver.exceptions import ToolError

from treemem import (
    AsyncMemory,
    Conflict,
    Halted,
    InvalidInput,
    NotFound,
    TreememError,
    Unauthorized,
    Unavailable,
)

DEFAULT_SPACE = "default"
CLIENTS_KEPT = 128
# A write waits twice, for the log and for the fold, and most hosts give a tool a minute.
TIMEOUT_SECONDS = 20.0
_ADVICE = {
    InvalidInput: "Correct the arguments and call again.",
    NotFound: "Take ids from recall or context, and a task's name as it was given to remember or stage.",
    Conflict: "Nothing was changed. Call recall to see what is stored now, and ask the user if it is wrong.",
    Unauthorized: "Calling again will not help. Use a space that the token allows, or tell the user.",
    Halted: "Calling again will not help. Tell the user that treemem's operator has to act.",
    Unavailable: "A write may still have happened. Try once more; if that fails, go on and tell the user.",
}


class Callers:
    """With a `token`, all calls use it. With a `space`, none may name another."""

    def __init__(
        self, url: str, token: str | None, space: str | None, timeout: float = TIMEOUT_SECONDS
    ) -> None:
        self._url, self._token, self._space, self._timeout = url, token, space, timeout
        self._idle: OrderedDict[str, AsyncMemory] = OrderedDict()

    @asynccontextmanager
    async def memory(self, authorization: str, space: str | None) -> AsyncIterator[AsyncMemory]:
        token = self._token or bearer(authorization)
        if self._space and space not in (None, "", self._space):
            raise ToolError(f"this server has only the space {self._space!r}. Leave `space` out.")
        try:
            async with self._lent(token) as client:
                yield client.space(self._space or space or _own_space(token))
        except TreememError as error:
            raise ToolError(f"{error}. {_ADVICE.get(type(error), 'Tell the user.')}") from None

    @asynccontextmanager
    async def _lent(self, token: str) -> AsyncIterator[AsyncMemory]:
        """A client is out of the cache while it is in use, so that none is closed under a call."""
        # Never straight to Kafka, where no token is checked.
        client = self._idle.pop(token, None) or AsyncMemory(
            DEFAULT_SPACE, self._url, token, timeout=self._timeout, kafka=""
        )
        try:
            yield client
        finally:
            if self._idle.setdefault(token, client) is not client:
                await client.close()
            elif len(self._idle) > CLIENTS_KEPT:
                await self._idle.popitem(last=False)[1].close()


def bearer(authorization: str) -> str:
    scheme, _, token = authorization.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _own_space(token: str) -> str:
    """The one space that a token is for, if it is for one. The API checks the signature."""
    with suppress(jwt.InvalidTokenError, ValueError):
        (only,) = jwt.decode(token, options={"verify_signature": False}).get("grants", ())
        if "*" not in only:
            return str(only)
    return DEFAULT_SPACE
