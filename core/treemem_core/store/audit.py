"""Reads from the journals who wrote, erased and exported, across all of a tenant's spaces."""

from dataclasses import dataclass
from datetime import datetime

from treemem_core.store.database import Connection, scalar
from treemem_core.store.queries import query
from treemem_core.store.tables import space_id
from treemem_schemas import events
from treemem_schemas.fields import Model, Name, Tenant, Time
from treemem_schemas.registry import type_names


class AuditFilter(Model):
    """Chooses entries of the audit trail. A field that is None matches everything."""

    tenant: Tenant
    space: Name | None
    action: Name | None
    token: Name | None
    agent: Name | None
    since: Time | None
    until: Time | None
    limit: int


@dataclass(frozen=True)
class AuditEntry:
    """One thing that was done, and who did it."""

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


def entries(connection: Connection, wanted: AuditFilter) -> list[AuditEntry]:
    """Returns the newest entries that match, oldest first."""
    params = wanted.model_dump() | {
        "erasures": type_names(lambda spec: spec.scope == "erase"),
        "export": events.Exported.TYPE,
        "background": type_names(lambda spec: spec.background),
    }
    return [AuditEntry(*row) for row in connection.execute(query("audit"), params)][::-1]


def has_other_writers(connection: Connection, tenant: str, space: str, token_id: str) -> bool:
    """Returns whether anyone but this token has written to a space. Workers and exports do not count."""
    harmless = [*type_names(lambda spec: spec.background), events.Exported.TYPE]
    params = {"space": space_id(tenant, space), "token": token_id, "harmless": harmless}
    return bool(scalar(connection, "has_other_writers", **params))
