"""Notices a low-trust node that comes first whatever is asked, as text planted for that purpose would."""

import asyncio
import logging
from collections import OrderedDict
from contextlib import suppress

from treemem_core.store import flags
from treemem_core.store.database import Database
from treemem_schemas.api.search import Hit
from treemem_schemas.errors import TreememError
from treemem_schemas.fields import UNTRUSTED_SOURCES

WINDOW, FEWEST = 40, 20
_SPACES_KEPT, _NOTED_EVERY = 10_000, 10
log = logging.getLogger(__name__)


class DominanceDetector:
    """For the event loop's thread alone. Only different queries count, since a repeat proves nothing."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._firsts: OrderedDict[tuple[str, str], dict[int, str]] = OrderedDict()
        self._quiet_for: dict[tuple[str, str], int] = {}

    def note(self, tenant: str, query: str, first: Hit) -> None:
        key = tenant, first.space
        firsts = self._firsts[key] = self._firsts.pop(key, {})
        firsts[hash(query)] = first.id
        if len(firsts) > WINDOW:
            del firsts[next(iter(firsts))]
        if len(self._firsts) > _SPACES_KEPT:
            self._quiet_for.pop(self._firsts.popitem(last=False)[0], None)
        if first.source not in UNTRUSTED_SOURCES or len(firsts) < FEWEST:
            return
        if 2 * (led := [*firsts.values()].count(first.id)) > len(firsts):
            quiet = self._quiet_for[key] = (self._quiet_for.get(key, -1) + 1) % _NOTED_EVERY
            if not quiet:
                asyncio.get_running_loop().run_in_executor(None, self._flag, *key, first.id, led, len(firsts))

    def _flag(self, tenant: str, space: str, node_id: str, led: int, out_of: int) -> None:
        log.warning(
            "a low-trust node dominates recalls", extra={"tenant": tenant, "space": space, "id": node_id}
        )
        with suppress(TreememError), self._database.of(tenant).write() as connection:
            flags.note_dominant(connection, tenant, space, node_id, led, out_of)
