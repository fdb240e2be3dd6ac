"""Runs an embedding model or the reranker with sentence-transformers, which needs the `torch` extra."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from treemem_core.models import calibration
from treemem_core.models.calibration import Floats
from treemem_schemas.errors import Unavailable

_TEXTS_PER_BATCH = 8
_MAX_RERANKER_TOKENS = 256


def _load(class_name: str, name: str, **options: Any) -> Any:
    """Loads a model with one of sentence-transformers' classes, or raises `Unavailable`."""
    try:
        import sentence_transformers
        from transformers.utils import logging
    except ImportError:
        raise Unavailable(f"the model {name} needs an extra: pip install '.[server,torch]'") from None
    logging.disable_progress_bar()
    try:
        return getattr(sentence_transformers, class_name)(name, **options)
    except Exception as error:
        raise Unavailable(f"cannot load the model {name}: {type(error).__name__}") from error


class TransformerModel:
    """An `EmbeddingModel` that runs on torch."""

    def __init__(self, name: str) -> None:
        self._model = _load("SentenceTransformer", name)
        self._lock = threading.Lock()  # the tokenizer is not thread-safe

    def encode(self, texts: Sequence[str], queries: bool) -> Floats:
        """Returns the texts' vectors, using the model's own prompt for queries or for documents."""
        encode = self._model.encode_query if queries else self._model.encode_document
        with self._lock:
            return np.asarray(encode(list(texts), batch_size=_TEXTS_PER_BATCH, show_progress_bar=False))


class Reranker:
    """A cross-encoder, which judges a text's relevance by reading it together with the query."""

    def __init__(self, name: str) -> None:
        self._model = _load("CrossEncoder", name, max_length=_MAX_RERANKER_TOKENS)
        self._lock = threading.Lock()  # the tokenizer is not thread-safe
        texts = [second for _, second in calibration.CHINESE_PAIRS]
        scores = np.array([self.score(first, texts) for first, _ in calibration.CHINESE_PAIRS])
        self._multilingual = calibration.matches_pairs(scores)

    def supports(self, text: str) -> bool:
        """Returns whether the model understands a text's script."""
        return self._multilingual or calibration.is_latin(text)

    def score(self, query: str, texts: Sequence[str]) -> Floats:
        """Returns each text's relevance to the query as a logit, with no sigmoid applied."""
        pairs = [(query, text) for text in texts]
        with self._lock:
            logits = self._model.predict(
                pairs, batch_size=_TEXTS_PER_BATCH, activation_fn=lambda raw: raw, show_progress_bar=False
            )
        return np.asarray(logits)
