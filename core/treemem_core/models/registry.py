"""Loads each model once for its process, on first use, and shares it among threads."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from treemem_core import logs
from treemem_core.models.endpoint import Busy, retry_after
from treemem_core.settings import Endpoint, Settings, required
from treemem_schemas.errors import TreememError, Unavailable

if TYPE_CHECKING:
    from treemem_core.models.embedder import Embedder
    from treemem_core.models.llm import Llm
    from treemem_core.models.reranker import Reranker

T = TypeVar("T")
_RETRY_SECONDS = 10.0
log = logging.getLogger(__name__)


@dataclass
class _Slot:
    """One model, or why it failed to load and when to try again. Whoever loads it holds the lock."""

    model: Any = None
    failure: str = ""
    retry_at: float = 0.0
    busy_until: float = 0.0
    """Until when a hosted model's endpoint asked not to be called."""
    is_overdue: bool = False
    """Whether a caller has already given up on the load that is under way."""
    lock: threading.Lock = field(default_factory=threading.Lock)

    def load(self, load: Callable[[], Any]) -> None:
        """Loads the model or records why it cannot, unless it is loaded or failed a moment ago."""
        with self.lock:
            try:
                if self.model is None and time.monotonic() >= self.retry_at:
                    self.model = load()
            except Exception as error:
                if not isinstance(error, TreememError):
                    log.exception("a model failed to load")
                self.failure, self.busy_until = logs.describe(error), time.monotonic() + retry_after(error)
                self.retry_at = max(self.busy_until, time.monotonic() + _RETRY_SECONDS)
            finally:
                self.is_overdue = False

    def load_in_background(self, load: Callable[[], Any], timeout: float) -> bool:
        """Returns whether the load ended in time. If it did not it goes on, and nobody else waits for it."""
        if self.is_overdue and self.lock.locked():
            return False
        thread = threading.Thread(target=self.load, args=(load,), name="load", daemon=True)
        thread.start()
        thread.join(timeout)
        self.is_overdue = is_late = thread.is_alive()
        return not is_late


class ModelRegistry:
    """Returns the process's models, loading each on the first call.

    A call waits for the load: for `timeout` seconds, or without limit if that is None. It raises
    `Unavailable` if the wait runs out or the model cannot be loaded. A failed load is tried again only after
    a pause.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._slots: dict[str, _Slot] = {}

    def embedder(self, name: str, threads: int = 0, timeout: float | None = None) -> "Embedder":
        """Returns the embedder with this name. `threads` counts only in the call that loads it."""
        from treemem_core.models.embedder import Embedder

        return self._get(name, lambda: Embedder(name, self._settings.embedder_endpoint, threads), timeout)

    def reranker(self, timeout: float | None = None) -> "Reranker":
        """Returns the reranker that TREEMEM_RERANKER names."""
        from treemem_core.models.reranker import Reranker

        name = required(self._settings.reranker, "TREEMEM_RERANKER")
        return self._get(name, lambda: Reranker(name), timeout)

    def llm(self) -> "Llm":
        """Returns the client of the LLM that TREEMEM_LLM names."""
        return self._chat_model(required(self._settings.llm, "TREEMEM_LLM"), self._settings.llm_endpoint)

    def verifier(self) -> "Llm":
        """Returns the client of the second LLM, which TREEMEM_VERIFIER names."""
        name = required(self._settings.verifier, "TREEMEM_VERIFIER")
        return self._chat_model(name, self._settings.verifier_endpoint)

    def _chat_model(self, name: str, endpoint: Endpoint) -> "Llm":
        from treemem_core.models.llm import Llm

        context_tokens = self._settings.llm_context_tokens
        return self._get(f"{endpoint.url_variable}:{name}", lambda: Llm(name, endpoint, context_tokens), None)

    def _get(self, name: str, load: Callable[[], T], timeout: float | None) -> T:
        slot = self._slots.setdefault(name, _Slot())
        if slot.model is None:
            if timeout is None:
                slot.load(load)
            elif not slot.load_in_background(load, timeout):
                raise Unavailable(f"the model {name} is still loading")
        if slot.model is None:
            raise Busy(slot.failure, max(0.0, slot.busy_until - time.monotonic()))
        model: T = slot.model
        return model
