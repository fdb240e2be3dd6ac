"""Flags a low-trust node that is the top hit whatever is asked, as text planted for that purpose would be."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field

from cachetools import LRUCache

from treemem_core.runtime import Runtime
from treemem_core.store import flags
from treemem_schemas.api import Hit
from treemem_schemas.errors import TreememError
from treemem_schemas.fields import UNTRUSTED_SOURCES

WINDOW_QUERIES = 40
MIN_QUERIES = 20
_MAX_SPACES = 10_000
# While a node dominates, its flag is written again only once in this many recalls.
_FLAG_EVERY_RECALLS = 10
log = logging.getLogger(__name__)


@dataclass
class _Window:
    """Holds the top hit of each of a space's latest distinct queries."""

    top_hit_by_query: dict[int, str] = field(default_factory=dict)
    dominated_recalls: int = 0


class DominanceDetector:
    """Flags a node from a tool or the web that tops more than half of a space's latest distinct queries.

    A repeated query counts once, since it proves nothing. Use it only from the event loop's thread.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._windows: LRUCache[tuple[str, str], _Window] = LRUCache(_MAX_SPACES)

    def note(self, tenant: str, query: str, top_hit: Hit) -> None:
        """Records a query's top hit. If that node dominates its space, flags it on another thread."""
        window = self._windows.setdefault((tenant, top_hit.space), _Window())
        top_hits = window.top_hit_by_query
        top_hits[hash(query)] = top_hit.id
        if len(top_hits) > WINDOW_QUERIES:
            del top_hits[next(iter(top_hits))]  # the oldest
        if top_hit.source not in UNTRUSTED_SOURCES or len(top_hits) < MIN_QUERIES:
            return
        wins = list(top_hits.values()).count(top_hit.id)
        if 2 * wins <= len(top_hits):
            return
        if window.dominated_recalls % _FLAG_EVERY_RECALLS == 0:
            loop = asyncio.get_running_loop()
            loop.run_in_executor(None, self._flag, tenant, top_hit.space, top_hit.id, wins, len(top_hits))
        window.dominated_recalls += 1

    def _flag(self, tenant: str, space: str, node_id: str, wins: int, queries: int) -> None:
        """Logs a warning, and stores the flag if Postgres answers."""
        log.warning(
            "a low-trust node dominates recalls", extra={"tenant": tenant, "space": space, "id": node_id}
        )
        with suppress(TreememError):
            database = self._runtime.home_of_space(tenant, space).database
            with database.for_tenant(tenant).write() as connection:
                flags.note_dominant(connection, tenant, space, node_id, wins, queries)
