"""Turns texts into vectors with treemem's own model, an ONNX or torch model, or a hosted endpoint."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from treemem_core.model_names import ENDPOINT_PREFIX, TORCH_PREFIX
from treemem_core.models import calibration
from treemem_core.models.calibration import Floats
from treemem_core.models.prefixes import Prefixes, prefixes_from_name
from treemem_core.models.reading import Reading, base_model_of
from treemem_core.settings import Endpoint


class EmbeddingModel(Protocol):
    """One way of running a model."""

    def encode(self, texts: Sequence[str], queries: bool) -> Floats:
        """Returns one vector for each text, of any norm. Some models encode `queries` differently."""


class Embedding(NamedTuple):
    """A passage's unit vector. Only treemem's own model gives a reading too."""

    vector: Floats
    reading: Reading | None = None


def _load_model(name: str, endpoint: Endpoint, threads: int) -> tuple[EmbeddingModel, bool]:
    """Loads the kind of model that the name's prefix selects, importing only the libraries of that kind.

    Returns the model, and whether it has prompts of its own for queries and passages.
    """
    if base_model := base_model_of(name):
        from treemem_core.models.reading_model import ReadingModel

        return ReadingModel(base_model, threads), True
    if name.startswith(ENDPOINT_PREFIX):
        from treemem_core.models.hosted import HostedModel

        return HostedModel(name.removeprefix(ENDPOINT_PREFIX), endpoint), False
    if name.startswith(TORCH_PREFIX):
        from treemem_core.models.transformers import TransformerModel

        torch_model = TransformerModel(name.removeprefix(TORCH_PREFIX))
        return torch_model, torch_model.has_prompts
    from treemem_core.models.onnx import OnnxModel

    model = OnnxModel(name, threads)
    return model, model.has_prompts


def prefetch(name: str) -> None:
    """Downloads and converts a model that runs on ONNX Runtime, without loading it. Raises `Unavailable`."""
    if not name.startswith((TORCH_PREFIX, ENDPOINT_PREFIX)):
        from treemem_core.models.onnx import fetch_model
        from treemem_core.models.reading_model import WEIGHTS_FILE

        base_model = base_model_of(name)
        fetch_model(base_model or name, WEIGHTS_FILE if base_model else None)


class Embedder:
    """An embedding model, calibrated when it is loaded so that ranking works alike with any model."""

    def __init__(self, name: str, endpoint: Endpoint, threads: int = 0) -> None:
        """Loads the model. `endpoint` matters only to a hosted one, and `threads` only to an `OnnxModel`."""
        self.name = name
        self._model, has_prompts = _load_model(name, endpoint, threads)
        self._prefixes = Prefixes() if has_prompts else prefixes_from_name(name)
        self._latin_baseline = calibration.baseline(self._pair_cosines(calibration.ENGLISH_PAIRS))
        chinese_cosines = self._pair_cosines(calibration.CHINESE_PAIRS)
        self._other_baseline = calibration.baseline(chinese_cosines)
        self._multilingual = calibration.matches_pairs(chinese_cosines)
        self.is_tuned = bool(base_model_of(name))
        """Whether it is treemem's own model."""

    def supports(self, text: str) -> bool:
        """Returns whether the model understands a text's script.

        An English-only model gives Chinese a vector too, but one that would spoil the ranking.
        """
        return self._multilingual or calibration.is_latin(text)

    def embed(self, texts: Sequence[str], queries: bool = False) -> Floats:
        """Returns a unit vector for each text, in order. Raises `ValueError` if one is not finite."""
        prefixed = self._prefixes.add_to(texts, queries)
        vectors = np.asarray(self._model.encode(prefixed, queries), dtype=np.float32)
        if not np.isfinite(vectors).all():
            raise ValueError("the model gave a vector that is not finite")
        return calibration.unit(vectors)

    def embed_passages(self, texts: Sequence[str]) -> list[Embedding]:
        """Embeds texts as `embed` does, and also reads them if the model can."""
        if read := getattr(self._model, "read", None):
            return [Embedding(vector, reading) for vector, reading in read(texts)]
        return [Embedding(vector) for vector in self.embed(texts)]

    def z_scores(self, cosines: Floats, query: str, vector: Floats) -> Floats:
        """Converts a query's cosines to standard deviations above unrelated texts, a scale for all models."""
        baseline = self._latin_baseline if calibration.is_latin(query) else self._other_baseline
        if self.is_tuned:
            from treemem_core.models import reading_model

            baseline = reading_model.baseline(vector, calibration.is_latin(query))
        z_scores = cosines - np.float32(baseline.mean)
        z_scores /= np.float32(baseline.deviation)
        return z_scores

    def _pair_cosines(self, pairs: list[tuple[str, str]]) -> Floats:
        queries = self.embed([first for first, _ in pairs], queries=True)
        return queries @ self.embed([second for _, second in pairs]).T
