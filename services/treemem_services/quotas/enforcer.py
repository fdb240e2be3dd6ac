"""Refuses a write that would take its tenant over a quota."""

import math
from collections.abc import Sequence

from treemem_core.runtime import Runtime
from treemem_schemas.errors import InvalidInput, Unavailable
from treemem_schemas.events import ClaimEnded, Event, Exported
from treemem_services.quotas.meter import UsageMeter
from treemem_services.quotas.rates import RateLimiter

_FREE_RESULT_BYTES = 1024


class OverRate(Unavailable):
    """The tenant is over its events a second. The API answers 429, and says how long to wait."""

    def __init__(self, message: str, retry_after_seconds: int) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class QuotaEnforcer:
    """Checks writes against their tenants' quotas. Its methods block."""

    def __init__(self, runtime: Runtime) -> None:
        self._control = runtime.reader.control
        self._meter = UsageMeter(runtime)
        self._rates = RateLimiter(runtime.settings)

    def admit(self, tenant: str, events: Sequence[Event], is_continuation: bool = False) -> None:
        """Counts events against the tenant's quota. An erasure or an export is never refused.

        A request that appends in several steps passes `is_continuation` after the first, so that its rate
        does not stop it halfway.

        Raises:
            InvalidInput: Their content would take the tenant over its stored bytes.
            OverRate: The tenant has to wait first.
        """
        if not (quota := self._control.state().quotas.get(tenant)):
            return
        counted = [event for event in events if not (event.erases or isinstance(event.data, Exported))]
        size = sum(map(_content_bytes, counted)) if quota.stored_bytes else 0
        self._require_space(tenant, size, quota.stored_bytes)
        rate = quota.events_per_second if counted else None
        if rate and (seconds := math.ceil(self._rates.book(tenant, rate, len(counted), is_continuation))):
            cause = f"the tenant {tenant!r} is over its quota of {rate:,} events a second"
            raise OverRate(f"{cause}; try again in {seconds} s", seconds)
        self._meter.add(tenant, size)

    def admit_attachment(self, tenant: str, size: int) -> None:
        """Counts an attachment's bytes against the tenant's quota, or raises `InvalidInput`."""
        if quota := self._control.state().quotas.get(tenant):
            self._require_space(tenant, size, quota.stored_bytes)
            self._meter.add(tenant, size)

    def tenants_over_quota(self) -> dict[str, int]:
        """Returns how many tenants are over each kind of quota."""
        quotas = self._control.state().quotas
        usages = self._meter.usage(quotas)
        exceeded = [name for tenant, usage in usages.items() for name in usage.exceeded(quotas[tenant])]
        return {name: exceeded.count(name) for name in ("stored_bytes", "events_per_second")}

    def close(self) -> None:
        """Closes the meter and the rate limiter."""
        self._meter.close()
        self._rates.close()

    def _require_space(self, tenant: str, size: int, limit: int | None) -> None:
        if size and limit:
            usage = self._meter.usage([tenant]).get(tenant)
            if (stored := usage.stored_bytes if usage else 0) + size > limit:
                raise InvalidInput(
                    f"the tenant {tenant!r} stores {stored:,} bytes, and {size:,} more would be over its "
                    f"quota of {limit:,}; erase something, or have an operator raise it with `treemem quota`"
                )


def _content_bytes(event: Event) -> int:
    """Returns about how many bytes an event adds. A claim's short result is free, so that it can be ended."""
    if (content := getattr(event.data, "content", None)) is None:
        return 0
    size = len(content.model_dump_json(exclude_unset=True).encode())
    return 0 if isinstance(event.data, ClaimEnded) and size <= _FREE_RESULT_BYTES else size
