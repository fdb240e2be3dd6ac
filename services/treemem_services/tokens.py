"""Signed tokens. One names its tenant and what it may do there, so checking it needs no database."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from secrets import token_hex

import jwt

from treemem_core.settings import Settings, required
from treemem_schemas.access import Access
from treemem_schemas.errors import InvalidInput, Unauthorized
from treemem_schemas.fields import validated

DEFAULT_GRANTS = {"*": ["read", "write"]}
_ALGORITHM = "HS256"
_SHORTEST_SECRET = 32


class Tokens:
    def __init__(self, settings: Settings) -> None:
        self._secret = required(settings.secret, "TREEMEM_SECRET")
        if len(self._secret) < _SHORTEST_SECRET:
            raise InvalidInput(
                f"TREEMEM_SECRET must have at least {_SHORTEST_SECRET} characters; try `openssl rand -hex 32`"
            )
        self.read = lru_cache(maxsize=4096)(self._read)

    def issue(
        self,
        tenant: str,
        grants: Mapping[str, Sequence[str]] = DEFAULT_GRANTS,
        agent: str | None = None,
        lifetime: timedelta | None = None,
        rate: int | None = None,
    ) -> str:
        claims = {"jti": token_hex(8), "tenant": tenant, "grants": grants, "agent": agent, "rate": rate}
        expiry = {} if lifetime is None else {"exp": int((datetime.now(UTC) + lifetime).timestamp())}
        return jwt.encode(
            validated(Access, claims).model_dump(exclude_none=True) | expiry, self._secret, _ALGORITHM
        )

    def check(self, token: str) -> Access:
        access = self.read(token)
        access.require_unexpired()
        return access

    def _read(self, token: str) -> Access:
        """Whether or not it has expired."""
        try:
            return validated(Access, jwt.decode(token, self._secret, [_ALGORITHM], {"verify_exp": False}))
        except (jwt.InvalidTokenError, InvalidInput, UnicodeError):
            raise Unauthorized("the token is damaged, or was not signed with this server's secret") from None
