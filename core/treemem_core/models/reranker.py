"""Judges a text's relevance to a query with a cross-encoder."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import numpy as np

from treemem_core.models import calibration
from treemem_core.models.calibration import Floats
from treemem_core.models.hub import CONFIG_FILE
from treemem_core.models.network import Network, UnsupportedModel, fetch_network, list_files, loading
from treemem_core.models.transformers import INSTALL_TORCH, TransformerCrossEncoder

_MAX_TOKENS = 256


class CrossEncoder(Protocol):
    """One way of running a reranker's model."""

    def score(self, query: str, texts: Sequence[str]) -> Floats:
        """Returns a logit for each text."""


class OnnxCrossEncoder:
    """A `CrossEncoder` that has an ONNX form, or is a BERT model that can be converted to one."""

    def __init__(self, name: str) -> None:
        with loading(f"the reranker {name}"):
            files = list_files(name)
            architectures = files.read_json(CONFIG_FILE).get("architectures") or []
            if not all(kind.endswith("ForSequenceClassification") for kind in architectures):
                raise ValueError(f"it is a {architectures[0]}, and not a sequence classifier")
            self._network = Network(fetch_network(files, classifier=True), _MAX_TOKENS, threads=0)
            if self.score("query", ["text"]).shape != (1,):
                raise ValueError("it does not give one score for a query and a text")

    def score(self, query: str, texts: Sequence[str]) -> Floats:
        """Returns a logit for each text."""
        return np.array([logits.squeeze() for _, logits in self._network.run(texts, query)], dtype=np.float32)


def _load_model(name: str) -> CrossEncoder:
    """Loads a model with ONNX Runtime, or with torch if only that can run it."""
    if find_spec("sentence_transformers") and "/" not in name and not Path(name).is_dir():
        return TransformerCrossEncoder(name, _MAX_TOKENS)  # that library completes a name that has no owner
    try:
        return OnnxCrossEncoder(name)
    except UnsupportedModel as error:
        if not find_spec("sentence_transformers"):
            raise UnsupportedModel(f"{error}; to run it on torch, {INSTALL_TORCH}") from error
    return TransformerCrossEncoder(name, _MAX_TOKENS)


class Reranker:
    """A cross-encoder, which judges a text's relevance by reading it together with the query."""

    def __init__(self, name: str) -> None:
        """Loads the model in a folder or on the Hugging Face Hub, or raises `Unavailable`."""
        self._model = _load_model(name)
        texts = [second for _, second in calibration.CHINESE_PAIRS]
        scores = np.array([self.score(first, texts) for first, _ in calibration.CHINESE_PAIRS])
        self._multilingual = calibration.matches_pairs(scores)

    def supports(self, text: str) -> bool:
        """Returns whether the model understands a text's script."""
        return self._multilingual or calibration.is_latin(text)

    def score(self, query: str, texts: Sequence[str]) -> Floats:
        """Returns each text's relevance to the query as a logit, with no sigmoid applied."""
        return self._model.score(query, texts)
