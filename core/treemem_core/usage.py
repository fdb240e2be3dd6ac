"""Measures what a tenant uses, whether it wrote through the API or straight to Kafka."""

from dataclasses import dataclass

from treemem_core.runtime import Runtime
from treemem_core.store import tenants
from treemem_events.control import Quota


@dataclass(frozen=True)
class Usage:
    """What a tenant uses, under the names of its quota's fields."""

    stored_bytes: int
    """The size of its nodes' content, of their past versions, of its claims and of its attachments."""
    events_per_second: float
    """Its average rate of writes in its busiest minute of the last hour."""

    def exceeded(self, quota: Quota) -> list[str]:
        """Returns the names of the limits that this is over."""
        return [name for name, limit in vars(quota).items() if limit and getattr(self, name) > limit]


def measure(runtime: Runtime, tenant: str) -> Usage:
    """Returns a tenant's use, as far as it is folded. This takes time in proportion to its nodes."""
    stored = peak = 0
    for home in runtime.on_each_home():
        with home.database.read() as connection:
            stored += tenants.content_bytes(connection, tenant)
            peak += tenants.peak_writes(connection, tenant)
    if runtime.settings.archive:
        stored += sum(
            one.stored_bytes() for one in runtime.archive.spaces_with_blobs() if one.tenant == tenant
        )
    return Usage(stored, round(peak / 60, 1))
