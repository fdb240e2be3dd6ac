"""Gathers the nodes that reads return, and appends them now and then as `accessed` events."""

import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable

from treemem_core.runtime import Runtime
from treemem_events.codec import encode
from treemem_schemas.errors import TreememError
from treemem_schemas.events import Accessed
from treemem_schemas.writes import make_event

FLUSH_SECONDS = 2.0
_IDS_PER_EVENT = 1000
log = logging.getLogger(__name__)


class AccessRecorder:
    """A touch only nudges a weight, so those that Kafka does not take are logged and dropped."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._counts: dict[tuple[str, str, str | None], Counter[str]] = defaultdict(Counter)
        self._counting, self._flushing = threading.Lock(), threading.Lock()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="touches", daemon=True)
        self._thread.start()

    def add(self, tenant: str, space: str, node_ids: Iterable[str], task: str | None) -> None:
        with self._counting:
            self._counts[tenant, space, task].update(node_ids)

    def flush(self) -> None:
        with self._flushing:
            with self._counting:
                counts, self._counts = self._counts, defaultdict(Counter)
            events = [
                make_event(
                    Accessed,
                    tenant,
                    {"space": space, "task": task, "counts": dict(items[at : at + _IDS_PER_EVENT])},
                )
                for (tenant, space, task), counted in counts.items()
                for items in [list(counted.items())]
                for at in range(0, len(items), _IDS_PER_EVENT)
            ]
            try:
                if events:
                    self._runtime.writer.append([encode(e, self._runtime.settings.limits) for e in events])
            except TreememError as error:
                log.warning("touches were dropped", extra={"spaces": len(counts), "error": str(error)})

    def close(self) -> None:
        self._stop.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stop.wait(FLUSH_SECONDS):
            self.flush()
        self.flush()
