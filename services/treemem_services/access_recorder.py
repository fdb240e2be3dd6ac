"""Counts the nodes that reads return, and appends the counts to the log as `accessed` events."""

import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable

from treemem_events.codec import Message, encode
from treemem_events.writer import LogWriter
from treemem_schemas.errors import TreememError
from treemem_schemas.events import Accessed
from treemem_schemas.limits import Limits
from treemem_schemas.writes import make_event

FLUSH_SECONDS = 2.0
_MAX_IDS_PER_EVENT = 1000
log = logging.getLogger(__name__)


class AccessRecorder:
    """Buffers access counts in memory, and appends them from a background thread every `FLUSH_SECONDS`.

    An access changes a node's weight only slightly, so counts that Kafka does not accept are logged and
    dropped, not retried.
    """

    def __init__(self, writer: LogWriter, limits: Limits) -> None:
        self._writer = writer
        self._limits = limits
        # (tenant, space, task) -> node id -> accesses since the last flush
        self._counts: dict[tuple[str, str, str | None], Counter[str]] = defaultdict(Counter)
        self._counts_lock = threading.Lock()
        self._flush_lock = threading.Lock()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="access-recorder", daemon=True)
        self._thread.start()

    def add(self, tenant: str, space: str, node_ids: Iterable[str], task: str | None) -> None:
        """Counts one access to each node, by a reader that is working on `task`."""
        with self._counts_lock:
            self._counts[tenant, space, task].update(node_ids)

    def flush(self) -> None:
        """Appends the buffered counts, after waiting for any flush that is already under way."""
        with self._flush_lock:
            with self._counts_lock:
                counts, self._counts = self._counts, defaultdict(Counter)
            try:
                messages: list[Message] = []
                for (tenant, space, task), by_node in counts.items():
                    pairs = list(by_node.items())
                    for start in range(0, len(pairs), _MAX_IDS_PER_EVENT):
                        chunk = dict(pairs[start : start + _MAX_IDS_PER_EVENT])
                        event = make_event(Accessed, tenant, {"space": space, "task": task, "counts": chunk})
                        messages.append(encode(event, self._limits))
                if messages:
                    self._writer.append(messages)
            except TreememError as error:
                log.warning("access counts were dropped", extra={"spaces": len(counts), "error": str(error)})

    def close(self) -> None:
        """Flushes one last time, and stops the background thread."""
        self._stop.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stop.wait(FLUSH_SECONDS):
            self.flush()
        self.flush()
