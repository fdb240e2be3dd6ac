"""Keeps the indexes of recently searched spaces in memory."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cachetools import TTLCache

from treemem_core import logs
from treemem_core.search.cached_index import CachedIndex
from treemem_core.store.database import Database

# An index learns of an erasure only at its next search, so one that is not searched has to be dropped.
IDLE_SECONDS = 3600
HOT_SEARCHES = 3
"""A space that has been searched this often is worth the time and the memory of an unpacked index."""

_Key = tuple[str, str, bool]
log = logging.getLogger(__name__)


class IndexCache:
    """Holds about `max_bytes` of indexes, and evicts the least recently searched. It is safe for threads."""

    def __init__(self, max_bytes: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._max_bytes = max_bytes
        # An index that is larger than the whole cache counts as filling it, so it is kept, but alone.
        self._indexes: TTLCache[_Key, CachedIndex] = TTLCache(
            max_bytes, IDLE_SECONDS, clock, getsizeof=lambda cached: min(cached.size_bytes, max_bytes)
        )
        self._lock = threading.Lock()
        self._unpacking = threading.Lock()  # one index at a time

    @contextmanager
    def use(self, database: Database, tenant: str, space: str, with_past: bool) -> Iterator[CachedIndex]:
        """Yields a space's index, which may be new and empty, and measures it again after the search."""
        key = tenant, space, with_past
        with self._lock:
            cached = self._indexes.get(key)
            if cached is None or cached.database.name != database.name:
                cached = CachedIndex(database.for_tenant(tenant), *key, self._max_bytes)
                self._indexes[key] = cached
        try:
            yield cached
        finally:
            with self._lock:
                # Storing it again updates its size and its time, unless it was evicted during the search.
                if self._indexes.get(key) is cached:
                    self._indexes[key] = self._indexes.pop(key, cached)
                    cached.searches += 1
                    is_hot = cached.searches >= HOT_SEARCHES
                    if is_hot and cached.could_be_unpacked and self._unpacking.acquire(blocking=False):
                        threading.Thread(target=self._unpack, args=(key, cached), daemon=True).start()

    def speakers(self, tenant: str, space: str, with_past: bool) -> frozenset[str] | None:
        """Returns a space's speakers as last loaded, or None if it is not cached. It waits for no search."""
        with self._lock:
            cached = self._indexes.get((tenant, space, with_past))
        return frozenset(cached.index.speakers) if cached and cached.index.row_count else None

    def drop_idle(self) -> None:
        """Frees the indexes that have not been searched for `IDLE_SECONDS`."""
        with self._lock:
            self._indexes.expire()

    def _unpack(self, key: _Key, packed: CachedIndex) -> None:
        """Replaces a packed index, which serves searches meanwhile, with one that is wholly in memory."""
        try:
            unpacked = packed.unpacked()
            with self._lock:
                if unpacked and self._indexes.get(key) is packed:
                    self._indexes[key] = unpacked
        except Exception as error:
            packed.searches = 0
            log.warning("a search index stays packed for now", extra={"error": logs.describe(error)})
        finally:
            self._unpacking.release()
