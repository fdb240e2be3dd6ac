"""Issues and checks tokens, which are signed JWTs.

A token names its tenant and what it may do there, so checking one needs no database.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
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
_KNOWN_TOKENS = 1024
_MIN_SECRET_CHARS = 32


class Tokens:
    """Signs and verifies tokens with the deployment's secret, TREEMEM_SECRET.

    It also accepts the tokens of TREEMEM_FALLBACK_SECRET, so that the secret can change without an outage.
    """

    def __init__(self, settings: Settings) -> None:
        self._secret = required(settings.secret, "TREEMEM_SECRET")
        secrets = {"TREEMEM_SECRET": self._secret, "TREEMEM_FALLBACK_SECRET": settings.fallback_secret}
        for variable, secret in secrets.items():
            if secret and len(secret) < _MIN_SECRET_CHARS:
                raise InvalidInput(
                    f"{variable} must have at least {_MIN_SECRET_CHARS} characters; "
                    "try `openssl rand -hex 32`"
                )
        self._accepted_secrets = [secret for secret in secrets.values() if secret]
        self._read_known = lru_cache(_KNOWN_TOKENS)(self.read)  # A token that is refused is not kept.

    def issue(
        self,
        tenant: str,
        grants: Mapping[str, Sequence[str]] = DEFAULT_GRANTS,
        agent: str | None = None,
        lifetime: timedelta | None = None,
        rate: int | None = None,
    ) -> str:
        """Returns a new token. `Access` describes the claims. Without a `lifetime`, it never expires."""
        claims = {"jti": token_hex(8), "tenant": tenant, "grants": grants, "agent": agent, "rate": rate}
        payload = validated(Access, claims).model_dump(exclude_none=True)
        if lifetime is not None:
            payload["exp"] = int((datetime.now(UTC) + lifetime).timestamp())
        return jwt.encode(payload, self._secret, _ALGORITHM)

    def check(self, token: str) -> Access:
        """Returns a token's claims. Raises `Unauthorized` if its signature is wrong or it has expired."""
        access = self._read_known(token)
        access.require_unexpired()
        return access

    def read(self, token: str) -> Access:
        """Returns a token's claims, even if it has expired. Raises `Unauthorized` for a wrong signature."""
        for secret in self._accepted_secrets:
            with suppress(jwt.InvalidTokenError, InvalidInput, UnicodeError):
                return validated(Access, jwt.decode(token, secret, [_ALGORITHM], {"verify_exp": False}))
        raise Unauthorized("the token is damaged, or was not signed with this server's secret")
