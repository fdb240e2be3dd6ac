"""Where a client connects, and as whom: its arguments, or else the environment."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Self

import httpx
import jwt
from pydantic import AfterValidator, InstanceOf

from treemem_events.settings import KafkaSettings
from treemem_schemas.errors import InvalidInput, Unauthorized
from treemem_schemas.fields import DEFAULT_TENANT, Model, Name, Seconds, Tenant, validated
from treemem_schemas.limits import Limits

_HINT = 'for the local stack, run: eval "$(treemem env)"'


def _url(text: str) -> str:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise ValueError("must look like http://host:port")
    return text.rstrip("/")


class Arguments(Model):
    url: Annotated[str, AfterValidator(_url)] | None
    token: str | None
    agent: Name | None
    release: Name | None
    timeout: Seconds
    kafka: InstanceOf[KafkaSettings] | None
    tenant: Tenant | None


@dataclass(frozen=True)
class Settings:
    given: Arguments = field(repr=False)
    limits: Limits

    @classmethod
    def resolve(cls, **given: Any) -> Self:
        for name in ("url", "token", "agent", "release", "kafka", "tenant"):
            if given[name] is None:
                given[name] = os.environ.get(f"TREEMEM_{name.upper()}", "").strip() or None
        kafka = given["kafka"] or None
        given["kafka"] = KafkaSettings.from_env(kafka) if isinstance(kafka, str) else kafka
        arguments = validated(Arguments, given)
        if not (arguments.url or arguments.kafka):
            raise InvalidInput(f"give url=, or set TREEMEM_URL; {_HINT}")
        return cls(arguments, Limits.from_env())

    @property
    def url(self) -> str:
        if not self.given.url:
            raise InvalidInput(f"reads go through the API: give url=, or set TREEMEM_URL; {_HINT}")
        return self.given.url

    @cached_property
    def headers(self) -> dict[str, str]:
        if not self.given.token:
            raise Unauthorized(f"the API needs a token: give token=, or set TREEMEM_TOKEN; {_HINT}")
        self._claims  # noqa: B018  (refuses what is no token, before it is put in a header)
        bearer = f"Bearer {self.given.token.strip()}"
        return {"Authorization": bearer, "Content-Type": "application/json", "User-Agent": "treemem"}

    @cached_property
    def tenant(self) -> str:
        return self._claims.get("tenant") or self.given.tenant or DEFAULT_TENANT

    @property
    def agent(self) -> str | None:
        return self.given.agent or self._claims.get("agent")

    @cached_property
    def _claims(self) -> dict[str, Any]:
        """Read unverified, so that writes straight to Kafka land where this token's reads will look."""
        if not self.given.token:
            return {}
        try:
            claims = jwt.decode(self.given.token.strip(), options={"verify_signature": False})
        except (jwt.InvalidTokenError, UnicodeError):
            raise Unauthorized("that is not a treemem token; `treemem token create` makes one") from None
        for name in ("tenant", "agent"):
            if (given := getattr(self.given, name)) and claims.get(name, given) != given:
                raise Unauthorized(f"this token is of the {name} {claims[name]!r}, not {given!r}")
        return claims
