"""Limits a tenant's events a second, with one count that all API processes share in Valkey.

Each event books the tenant for a share of a second. A request is admitted while the tenant is booked for at
most a second ahead. So a batch of any size can pass, and the tenant then waits until it is paid for.
"""

import logging
import threading
import time

import redis

from treemem_core.queues.valkey import connection_url
from treemem_core.settings import Settings

_BURST_SECONDS = 1.0
_SOCKET_SECONDS = 0.5
_PAUSE_AFTER_FAILURE_SECONDS = 5.0
# Takes the seconds to book and the most that may be booked already, and returns the seconds to wait.
_BOOK = """
    local time = redis.call('TIME')
    local now = time[1] + time[2] / 1e6
    local booked = math.max(0, (redis.call('GET', KEYS[1]) or now) - now)
    if booked > tonumber(ARGV[2]) then return tostring(booked - ARGV[2]) end
    booked = booked + ARGV[1]
    redis.call('SET', KEYS[1], string.format('%.6f', now + booked), 'PX', math.ceil(booked * 1000) + 1)
    return '0'
"""
log = logging.getLogger(__name__)


class RateLimiter:
    """Books time in Valkey. Without Valkey, or while it fails, each process counts by itself."""

    def __init__(self, settings: Settings) -> None:
        self._prefix = f"{settings.schema}.quota"
        self._valkey = None
        if settings.valkey_url:
            timeouts = {"socket_timeout": _SOCKET_SECONDS, "socket_connect_timeout": _SOCKET_SECONDS}
            self._valkey = redis.Redis.from_url(connection_url(settings.valkey_url), retry=None, **timeouts)
        self._try_valkey_at = 0.0
        self._booked_until: dict[str, float] = {}
        self._lock = threading.Lock()

    def book(self, tenant: str, rate: int, events: int, force: bool = False) -> float:
        """Counts some events and returns 0, or counts none and returns the seconds to wait first.

        With `force`, they are counted in any case. A new rate starts with nothing booked.
        """
        key, seconds, burst = (
            f"{self._prefix}:{tenant}:{rate}",
            events / rate,
            1e9 if force else _BURST_SECONDS,
        )
        if self._valkey and time.monotonic() >= self._try_valkey_at:
            try:
                return float(self._valkey.eval(_BOOK, 1, key, seconds, burst))
            except redis.RedisError as error:
                log.warning("quotas are counted by each API alone for now", extra={"error": str(error)})
                self._try_valkey_at = time.monotonic() + _PAUSE_AFTER_FAILURE_SECONDS
        with self._lock:
            now = time.monotonic()
            booked = max(0.0, self._booked_until.get(key, now) - now)
            if booked > burst:
                return booked - burst
            self._booked_until[key] = now + booked + seconds
            return 0.0

    def close(self) -> None:
        """Closes the connections to Valkey."""
        if self._valkey:
            self._valkey.close()
