"""Models that run on torch, through sentence-transformers: an embedder, and the reranker."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from treemem_core.models import calibration
from treemem_core.models.calibration import Floats
from treemem_schemas.errors import Unavailable

_BATCH = 8


def _load(kind: str, name: str, **options: Any) -> Any:
    try:
        import sentence_transformers
        from transformers.utils import logging
    except ImportError:
        raise Unavailable(f"the model {name} needs an extra: pip install '.[server,torch]'") from None
    logging.disable_progress_bar()
    try:
        return getattr(sentence_transformers, kind)(name, **options)
    except Exception as error:
        raise Unavailable(f"cannot load the model {name}: {type(error).__name__}") from error


class TransformerModel:
    def __init__(self, name: str) -> None:
        self._model = _load("SentenceTransformer", name)
        self._lock = threading.Lock()  # its tokenizer is not safe to share

    def encode(self, texts: Sequence[str], queries: bool) -> Floats:
        encode = self._model.encode_query if queries else self._model.encode_document
        with self._lock:
            return np.asarray(encode(list(texts), batch_size=_BATCH, show_progress_bar=False))


class Reranker:
    """A cross-encoder, which reads the query and a text together."""

    def __init__(self, name: str) -> None:
        self._model = _load("CrossEncoder", name, max_length=256)
        self._lock = threading.Lock()
        seconds = [second for _, second in calibration.CHINESE]
        self._multilingual = calibration.pairs_up(
            np.array([self.score(a, seconds) for a, _ in calibration.CHINESE])
        )

    def supports(self, text: str) -> bool:
        return self._multilingual or calibration.is_latin(text)

    def score(self, query: str, texts: Sequence[str]) -> Floats:
        """Logits."""
        pairs = [(query, text) for text in texts]
        with self._lock:
            return np.asarray(
                self._model.predict(pairs, batch_size=_BATCH, activation_fn=_same, show_progress_bar=False)
            )


def _same(logits: Any) -> Any:
    return logits
