"""Signed tokens. One names its tenant and what it may do there, so checking it needs no database."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from functools import lru_cache
from secrets import token_hex
from typing import Annotated, Literal

import jwt
from pydantic import ConfigDict, Field

from treemem_core.settings import Settings, required
from treemem_schemas.errors import InvalidInput, Unauthorized
from treemem_schemas.events import Event
from treemem_schemas.fields import Many, Model, Name, Tenant, validated

Scope = Literal["read", "write", "erase"]
DEFAULT_GRANTS = {"*": ["read", "write"]}
_ALGORITHM = "HS256"
_SHORTEST_SECRET = 32


class Forbidden(Unauthorized):
    """The token is good, but not for this."""


class Access(Model):
    """A token's claims. In a grant's pattern, `*` stands for any text, and all else for itself."""

    model_config = ConfigDict(extra="ignore")

    jti: Name
    tenant: Tenant
    grants: dict[Name, Many[Scope]]
    agent: Name | None = None
    rate: Annotated[int, Field(ge=1)] | None = None
    exp: float | None = None

    def allows(self, space: str, *any_of: Scope) -> bool:
        return any(
            fnmatchcase(space, pattern.replace("[", "[[]").replace("?", "[?]"))
            for pattern, scopes in self.grants.items()
            if set(any_of) & set(scopes)
        )

    def require(self, space: str, *any_of: Scope) -> None:
        if not self.allows(space, *any_of):
            raise Forbidden(f"this token may not {any_of[0]} the space {space!r}")

    def acting_as(self, agent: str | None) -> str | None:
        if self.agent and agent not in (None, self.agent):
            raise Forbidden(f"this token is the agent {self.agent!r}, and cannot act as {agent!r}")
        return self.agent or agent

    def signed(self, event: Event) -> Event:
        """The event as this token's, whatever its writer claims."""
        return replace(event, agent=self.acting_as(event.agent), authid=self.jti)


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
        if access.exp is not None and access.exp <= time.time():
            raise Unauthorized("the token has expired")
        return access

    def _read(self, token: str) -> Access:
        """Whether or not it has expired."""
        try:
            return validated(Access, jwt.decode(token, self._secret, [_ALGORITHM], {"verify_exp": False}))
        except (jwt.InvalidTokenError, InvalidInput, UnicodeError):
            raise Unauthorized("the token is damaged, or was not signed with this server's secret") from None
