"""The models of one process, each loaded once."""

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
    from treemem_core.models.transformers import Reranker

T = TypeVar("T")
RETRY_SECONDS = 10.0


@dataclass
class _Slot:
    model: Any = None
    retry_at: float = 0.0
    failure: str = ""
    loading: threading.Lock = field(default_factory=threading.Lock)


class ModelRegistry:
    """A call loads its model, or waits `timeout` seconds for the thread that is doing so."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._slots: dict[str, _Slot] = {}

    def embedder(self, name: str, threads: int = 0, timeout: float = -1) -> "Embedder":
        from treemem_core.models.embedder import Embedder

        return self._get(name, lambda: Embedder(name, self._settings.embedder_endpoint, threads), timeout)

    def reranker(self, timeout: float = -1) -> "Reranker":
        from treemem_core.models.transformers import Reranker

        name = required(self._settings.reranker, "TREEMEM_RERANKER")
        return self._get(name, lambda: Reranker(name), timeout)

    def llm(self) -> "Llm":
        from treemem_core.models.hosted import Llm

        name = required(self._settings.llm, "TREEMEM_LLM")
        return self._get(f"llm:{name}", lambda: Llm(name, self._settings.llm_endpoint), -1)

    def _get(self, name: str, load: Callable[[], T], timeout: float) -> T:
        slot = self._slots.setdefault(name, _Slot())
        if not slot.loading.acquire(timeout=timeout):
            raise Unavailable(f"the model {name} is still loading")
        try:
            if slot.model is None and time.monotonic() >= slot.retry_at:
                try:
                    slot.model = load()
                except TreememError as error:
                    slot.retry_at, slot.failure = time.monotonic() + RETRY_SECONDS, str(error)
            if slot.model is None:
                raise Unavailable(slot.failure)
            model: T = slot.model
            return model
        finally:
            slot.loading.release()
