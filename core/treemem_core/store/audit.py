"""Who wrote, erased and exported, across a tenant's spaces. A rebuild makes it again from the log."""

from dataclasses import dataclass
from datetime import datetime

from treemem_core.store.database import Connection, scalar
from treemem_core.store.queries import query
from treemem_core.store.tables import space_id
from treemem_schemas import events
from treemem_schemas.fields import Model, Name, Tenant, Time
from treemem_schemas.registry import type_names


class Question(Model):
    tenant: Tenant
    space: Name | None
    action: Name | None
    token: Name | None
    agent: Name | None
    since: Time | None
    until: Time | None
    limit: int


@dataclass(frozen=True)
class Act:
    time: datetime
    action: str
    type: str
    outcome: str
    space: str | None
    token_id: str | None
    agent: str | None
    release: str | None = None
    subject: str | None = None
    position: str | None = None


def acts(connection: Connection, question: Question) -> list[Act]:
    """The newest that match, oldest first."""
    erasures, background = (
        type_names(lambda spec: spec.scope == "erase"),
        type_names(lambda spec: spec.background),
    )
    kinds = {"erasures": erasures, "export": events.Exported.TYPE, "nobodys": background}
    return [Act(*row) for row in connection.execute(query("audit"), vars(question) | kinds)][::-1]


def has_other_writers(connection: Connection, tenant: str, space: str, token_id: str) -> bool:
    harmless = [*type_names(lambda spec: spec.background), events.Exported.TYPE]
    given = {"space": space_id(tenant, space), "token": token_id, "harmless": harmless}
    return bool(scalar(connection, "has_other_writers", **given))
