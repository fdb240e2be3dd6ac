"""Reads how much a tenant stores and writes, and whom it shares its partitions with."""

from treemem_core.store.database import Connection, scalar
from treemem_core.store.queries import query


def content_bytes(connection: Connection, tenant: str) -> int:
    """Returns the size, as JSON, of the content of a tenant's nodes, their past versions and its claims."""
    return int(scalar(connection, "tenant_content_bytes", tenant=tenant))


def peak_writes(connection: Connection, tenant: str) -> int:
    """Returns how many writes the tenant made in its busiest minute of the last hour."""
    return int(scalar(connection, "tenant_peak_writes", tenant=tenant))


def shared_partitions(connection: Connection, tenant: str, partitions: list[int]) -> list[int]:
    """Returns those of the partitions on which another tenant has a space."""
    params = {"tenant": tenant, "partitions": partitions}
    return [number for (number,) in connection.execute(query("partitions_with_neighbours"), params)]


def are_several(connection: Connection) -> bool:
    """Returns whether more than one tenant has a space."""
    return bool(scalar(connection, "several_tenants"))
