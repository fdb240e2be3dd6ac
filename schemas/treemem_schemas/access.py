"""What a token allows. The API and a client that writes straight to Kafka both check it with this code."""

import time
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from treemem_schemas.errors import Unauthorized
from treemem_schemas.events import Event
from treemem_schemas.events.statements import Remembered, Statement
from treemem_schemas.fields import Many, Model, Name, Tenant

Scope = Literal["read", "append", "write", "erase"]
"""What a token may do in a space. `write` includes `append`, which replaces and removes no memory."""


class Forbidden(Unauthorized):
    """The token is valid, but does not allow this request."""


class Access(Model):
    """The claims of a token. Their names are part of the token's format.

    Attributes:
        jti: The token's id, by which it is revoked.
        tenant: The only tenant that the token can reach.
        grants: The scopes that the token has in the spaces that match each pattern. In a pattern, `*`
            stands for any text, and every other character for itself.
        agent: If set, the only agent that the token can act as.
        rate: If set, the token's own limit of requests a second.
        exp: If set, the Unix time at which the token expires.
    """

    model_config = ConfigDict(extra="ignore")

    jti: Name
    tenant: Tenant
    grants: dict[Name, Many[Scope]]
    agent: Name | None = None
    rate: Annotated[int, Field(ge=1)] | None = None
    exp: float | None = None

    def allows(self, space: str, *any_of: Scope) -> bool:
        """Returns whether the token has at least one of these scopes in the space."""
        wanted = {*any_of, "write"} if "append" in any_of else set(any_of)
        return any(
            fnmatchcase(space, pattern.replace("[", "[[]").replace("?", "[?]"))
            for pattern, scopes in self.grants.items()
            if wanted & set(scopes)
        )

    def require(self, space: str, *any_of: Scope) -> None:
        """Raises `Forbidden` unless the token has at least one of these scopes in the space."""
        if not self.allows(space, *any_of):
            if any_of[0] == "write" and self.allows(space, "append"):
                raise Forbidden(f"this token may only append to the space {space!r}; this needs `write`")
            verb = "write" if any_of[0] == "append" else any_of[0]
            raise Forbidden(f"this token may not {verb} the space {space!r}")

    def require_unexpired(self) -> None:
        """Raises `Unauthorized` if the token has expired."""
        if self.exp is not None and self.exp <= time.time():
            raise Unauthorized("the token has expired")

    def require_may_append(self, event: Event) -> None:
        """Raises `Forbidden` unless the token covers the event's tenant, space, scope and agent."""
        if event.tenant != self.tenant:
            raise Forbidden(f"this token is not of the tenant {event.tenant!r}")
        self.require(event.space, scope_needed(event))
        self.acting_as(event.agent)

    def acting_as(self, agent: str | None) -> str | None:
        """Returns the agent that a request acts as, or raises `Forbidden` if the token is another agent's."""
        if self.agent and agent not in (None, self.agent):
            raise Forbidden(f"this token is the agent {self.agent!r}, and cannot act as {agent!r}")
        return self.agent or agent

    def signed(self, event: Event) -> Event:
        """Returns the event with this token's agent and id on it, whatever id its writer claimed."""
        return replace(event, agent=self.acting_as(event.agent), authid=self.jti)


def scope_needed(event: Event) -> Scope:
    """Returns the scope that a token needs to append an event."""
    if event.erases:
        return "erase"
    data = event.data
    if isinstance(data, Statement) and data.key:  # it may name another's node, which only the fold would know
        return "write"
    if isinstance(data, Remembered) and (data.pinned or data.type == "constraint"):  # it heads every prompt
        return "write"
    return "append" if data and data.SPEC.scope == "append" else "write"
