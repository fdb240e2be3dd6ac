"""Keeps a recent measurement of each tenant's use, without ever making a request wait long for one."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace

from treemem_core import logs
from treemem_core.runtime import Runtime
from treemem_core.usage import Usage, measure

REFRESH_SECONDS = 2.0
# A tenant that is slow to measure is measured for at most one part in this many of the time.
_PAUSE_FACTOR = 20
_WAIT_SECONDS = 0.5
log = logging.getLogger(__name__)


@dataclass
class _Measuring:
    """The state of one tenant's measurements."""

    running: Future[None] | None = None
    wait_until: float = 0
    next_at: float = 0
    usage: Usage | None = None
    admitted_before: int = 0
    """How many bytes this process had admitted when the measurement of `usage` began."""


class UsageMeter:
    """Measures tenants on a thread of its own. While a server is down, the last figures stay."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._tenants: dict[str, _Measuring] = {}
        self._admitted_bytes: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._thread = ThreadPoolExecutor(1, "usage")

    def usage(self, tenants: Iterable[str]) -> dict[str, Usage]:
        """Returns the use of each tenant that has been measured, with the bytes admitted since then."""
        with self._lock:
            states = {tenant: self._refreshed(tenant) for tenant in tenants}
        for state in states.values():
            wait([state.running] if state.running else [], max(0, state.wait_until - time.monotonic()))
        with self._lock:
            return {
                tenant: replace(
                    state.usage,
                    stored_bytes=state.usage.stored_bytes
                    + self._admitted_bytes[tenant]
                    - state.admitted_before,
                )
                for tenant, state in states.items()
                if state.usage
            }

    def add(self, tenant: str, size: int) -> None:
        """Counts bytes that are about to be written, until a later measurement includes them."""
        with self._lock:
            self._admitted_bytes[tenant] += size

    def close(self) -> None:
        """Cancels the measurements that have not begun."""
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _refreshed(self, tenant: str) -> _Measuring:
        """Returns a tenant's state, after starting a measurement if one is due."""
        state, now = self._tenants.setdefault(tenant, _Measuring()), time.monotonic()
        if now >= state.next_at and (not state.running or state.running.done()):
            state.wait_until = now + _WAIT_SECONDS
            state.running = self._thread.submit(self._measure, tenant, state)
        return state

    def _measure(self, tenant: str, state: _Measuring) -> None:
        started, admitted = time.monotonic(), self._admitted_bytes[tenant]
        try:
            usage = measure(self._runtime, tenant)
        except Exception as error:
            log.warning(
                "a tenant's use could not be measured",
                extra={"tenant": tenant, "error": logs.describe(error)},
            )
            state.next_at = time.monotonic() + REFRESH_SECONDS
            return
        with self._lock:
            state.usage, state.admitted_before = usage, admitted
            state.next_at = started + max(REFRESH_SECONDS, _PAUSE_FACTOR * (time.monotonic() - started))
