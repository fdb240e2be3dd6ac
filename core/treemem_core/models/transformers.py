"""Runs an embedding model or the reranker with sentence-transformers, which needs the `torch` extra."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from treemem_core.models.calibration import Floats
from treemem_core.models.hub import DownloadError, list_hub_files
from treemem_core.models.prefixes import prefixes_from_prompts
from treemem_schemas.errors import Unavailable

INSTALL_TORCH = "pip install '.[server,torch]'"
_TEXTS_PER_BATCH = 8
# A model that is set to read fewer tokens than this is made to read this many, if it has the positions.
_PASSAGE_TOKENS = 512


def _hub_failure(name: str) -> DownloadError | None:
    """Returns why the Hub cannot serve a model now. sentence-transformers would keep trying for minutes."""
    if "/" not in name or Path(name).is_dir():  # the library completes a name that has no owner
        return None
    try:
        list_hub_files(name)
    except DownloadError as error:
        return error
    return None


def _load(class_name: str, name: str, **options: Any) -> Any:
    """Loads a model with one of sentence-transformers' classes, or raises `Unavailable`."""
    try:
        import sentence_transformers
        from transformers.utils import logging
    except ImportError:
        raise Unavailable(f"the model {name} needs an extra: {INSTALL_TORCH}") from None
    logging.disable_progress_bar()
    failure = _hub_failure(name)
    try:
        return getattr(sentence_transformers, class_name)(name, local_files_only=bool(failure), **options)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise failure or Unavailable(f"cannot load the model {name}: {cause}") from error


class TransformerModel:
    """An `EmbeddingModel` that runs on torch."""

    def __init__(self, name: str) -> None:
        self._model = _load("SentenceTransformer", name)
        self._lock = threading.Lock()  # the tokenizer is not thread-safe
        self.has_prompts = prefixes_from_prompts(self._model.prompts) is not None
        config = getattr(self._model.transformers_model, "config", None)
        limit = min(_PASSAGE_TOKENS, getattr(config, "max_position_embeddings", 0))
        if limit > (self._model.max_seq_length or limit):
            self._model.max_seq_length = limit

    def encode(self, texts: Sequence[str], queries: bool) -> Floats:
        """Returns the texts' vectors, using the model's own prompt for queries or for documents."""
        encode = self._model.encode_query if queries else self._model.encode_document
        with self._lock:
            return np.asarray(encode(list(texts), batch_size=_TEXTS_PER_BATCH, show_progress_bar=False))


class TransformerCrossEncoder:
    """A `CrossEncoder` that runs on torch."""

    def __init__(self, name: str, max_tokens: int) -> None:
        self._model = _load("CrossEncoder", name, max_length=max_tokens)
        self._lock = threading.Lock()  # the tokenizer is not thread-safe

    def score(self, query: str, texts: Sequence[str]) -> Floats:
        """Returns a logit for each text."""
        pairs = [(query, text) for text in texts]
        with self._lock:
            logits = self._model.predict(
                pairs, batch_size=_TEXTS_PER_BATCH, activation_fn=lambda raw: raw, show_progress_bar=False
            )
        return np.asarray(logits)
