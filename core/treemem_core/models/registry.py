"""Loads each model once for its process, on first use, and shares it among threads."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from treemem_core.settings import Settings, required
from treemem_schemas.errors import TreememError, Unavailable

if TYPE_CHECKING:
    from treemem_core.models.embedder import Embedder
    from treemem_core.models.hosted import Llm
    from treemem_core.models.reranker import Reranker

T = TypeVar("T")
_RETRY_SECONDS = 10.0


@dataclass
class _Slot:
    """One model, or why it failed to load and when to try again. Whoever loads it holds the lock."""

    model: Any = None
    failure: str = ""
    retry_at: float = 0.0
    lock: threading.Lock = field(default_factory=threading.Lock)


class ModelRegistry:
    """Returns the process's models, loading each on the first call.

    If another thread is loading the model, a call waits for it: for `timeout` seconds, or without limit if
    that is None. It raises `Unavailable` if the wait runs out or the model cannot be loaded. A failed load
    is tried again only after a pause.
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
        from treemem_core.models.hosted import Llm

        name = required(self._settings.llm, "TREEMEM_LLM")
        return self._get(f"llm:{name}", lambda: Llm(name, self._settings.llm_endpoint), None)

    def _get(self, name: str, load: Callable[[], T], timeout: float | None) -> T:
        slot = self._slots.setdefault(name, _Slot())
        if not slot.lock.acquire(timeout=-1 if timeout is None else timeout):
            raise Unavailable(f"the model {name} is still loading")
        try:
            if slot.model is None and time.monotonic() >= slot.retry_at:
                try:
                    slot.model = load()
                except TreememError as error:
                    slot.retry_at, slot.failure = time.monotonic() + _RETRY_SECONDS, str(error)
            if slot.model is None:
                raise Unavailable(slot.failure)
            model: T = slot.model
            return model
        finally:
            slot.lock.release()
