"""Turns text into vectors, with whichever kind of model is named."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from treemem_core.models import calibration
from treemem_core.models.calibration import Floats
from treemem_core.settings import ENDPOINT_PREFIX, TORCH_PREFIX, Endpoint


class Model(Protocol):
    def encode(self, texts: Sequence[str], queries: bool) -> Floats: ...


def _load(name: str, endpoint: Endpoint, threads: int) -> Model:
    if name.startswith(ENDPOINT_PREFIX):
        from treemem_core.models.hosted import HostedModel

        return HostedModel(name.removeprefix(ENDPOINT_PREFIX), endpoint)
    if name.startswith(TORCH_PREFIX):
        from treemem_core.models.transformers import TransformerModel

        return TransformerModel(name.removeprefix(TORCH_PREFIX))
    from treemem_core.models.onnx import OnnxModel

    return OnnxModel(name, threads)


class Embedder:
    def __init__(self, name: str, endpoint: Endpoint, threads: int = 0) -> None:
        self.name = name
        self._model = _load(name, endpoint, threads)
        english, chinese = (self._try(pairs) for pairs in (calibration.ENGLISH, calibration.CHINESE))
        self._noise = {True: calibration.noise(english), False: calibration.noise(chinese)}
        self._multilingual = calibration.pairs_up(chinese)

    def supports(self, text: str) -> bool:
        """An English-only model gives Chinese a vector too, but one that would spoil the ranking."""
        return self._multilingual or calibration.is_latin(text)

    def embed(self, texts: Sequence[str], queries: bool = False) -> Floats:
        """Unit vectors, in the order of the texts."""
        vectors = np.asarray(self._model.encode(texts, queries), dtype=np.float32)
        if not np.isfinite(vectors).all():
            raise ValueError("the model gave a vector that is not finite")
        unit: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
        return unit

    def z_scores(self, cosines: Floats, query: str) -> Floats:
        """Cosines on a scale that all models share: standard deviations above those of unrelated texts."""
        mean, spread = self._noise[calibration.is_latin(query)]
        return (cosines - np.float32(mean)) / np.float32(spread)

    def _try(self, pairs: list[tuple[str, str]]) -> Floats:
        return self.embed([first for first, _ in pairs], queries=True) @ self.embed([b for _, b in pairs]).T
