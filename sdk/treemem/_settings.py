"""Works out where a client connects, and as whom, from its arguments and the environment."""

import os
from functools import cached_property
from typing import Annotated, Any

import httpx
import jwt
from pydantic import AfterValidator, InstanceOf

from treemem_events.encryption.cipher import Key
from treemem_events.settings import KafkaSettings
from treemem_schemas.access import Access
from treemem_schemas.errors import InvalidInput, Unauthorized
from treemem_schemas.fields import DEFAULT_TENANT, Model, Name, Seconds, Tenant, validated
from treemem_schemas.limits import Limits

_ENV_HINT = 'for the local stack, run: eval "$(treemem env)"'
_NOT_A_TOKEN = "that is not a treemem token; `treemem token create` makes one"


def _check_url(text: str) -> str:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise ValueError("must look like http://host:port")
    return text.rstrip("/")


class _Arguments(Model):
    """The arguments of the client's constructor, after the environment has filled in the missing ones."""

    url: Annotated[str, AfterValidator(_check_url)] | None
    token: str | None
    agent: Name | None
    release: Name | None
    timeout: Seconds
    kafka: InstanceOf[KafkaSettings] | None
    tenant: Tenant | None
    tenant_key: str | None


class Settings:
    """A client's settings. An argument that is `None` is taken from its `TREEMEM_*` variable.

    A client that writes straight to Kafka needs neither a URL nor a token, so a missing one is reported
    only when a call needs it.
    """

    def __init__(self, **arguments: Any) -> None:
        for name in ("url", "token", "agent", "release", "kafka", "tenant", "tenant_key"):
            if arguments.get(name) is None:
                arguments[name] = os.environ.get(f"TREEMEM_{name.upper()}", "").strip() or None
        kafka = arguments["kafka"] or None
        arguments["kafka"] = KafkaSettings.from_env(kafka) if isinstance(kafka, str) else kafka
        self._arguments = checked = validated(_Arguments, arguments)
        if not (checked.url or checked.kafka):
            raise InvalidInput(f"give url=, or set TREEMEM_URL; {_ENV_HINT}")
        self.release, self.timeout, self.kafka = checked.release, checked.timeout, checked.kafka
        self.limits = Limits.from_env()
        # The API seals what it is sent, so only a client that writes straight to Kafka uses a key.
        self.tenant_key = None
        if checked.kafka and checked.tenant_key:
            self.tenant_key = Key.parse(checked.tenant_key, "the tenant key")

    @property
    def url(self) -> str:
        """The API's base URL. Raises `InvalidInput` if the client has none."""
        if not self._arguments.url:
            raise InvalidInput(f"reads go through the API: give url=, or set TREEMEM_URL; {_ENV_HINT}")
        return self._arguments.url

    @cached_property
    def headers(self) -> dict[str, str]:
        """The headers of a request to the API. Raises `Unauthorized` if the token is missing or malformed."""
        if not self._arguments.token:
            raise Unauthorized(f"the API needs a token: give token=, or set TREEMEM_TOKEN; {_ENV_HINT}")
        _ = self._claims  # Refuses text that is not a token, before it is put in a header.
        bearer = f"Bearer {self._arguments.token.strip()}"
        return {"Authorization": bearer, "Content-Type": "application/json", "User-Agent": "treemem"}

    @cached_property
    def tenant(self) -> str:
        """The tenant of every write. It is the token's, so that direct writes land where reads will look."""
        return self._claims.get("tenant") or self._arguments.tenant or DEFAULT_TENANT

    @property
    def agent(self) -> str | None:
        """The agent that the client acts as, if any."""
        return self._arguments.agent or self._claims.get("agent")

    @cached_property
    def access(self) -> Access | None:
        """What the token says that it allows, or `None` if the client has no token."""
        try:
            return validated(Access, self._claims) if self._arguments.token else None
        except InvalidInput:
            raise Unauthorized(_NOT_A_TOKEN) from None

    @cached_property
    def _claims(self) -> dict[str, Any]:
        """The token's claims. Its signature is not verified, because only the API has the secret."""
        if not self._arguments.token:
            return {}
        try:
            claims = jwt.decode(self._arguments.token.strip(), options={"verify_signature": False})
        except (jwt.InvalidTokenError, UnicodeError):
            raise Unauthorized(_NOT_A_TOKEN) from None
        for name, requested in (("tenant", self._arguments.tenant), ("agent", self._arguments.agent)):
            if requested and claims.get(name, requested) != requested:
                raise Unauthorized(f"this token is of the {name} {claims[name]!r}, not {requested!r}")
        return claims
