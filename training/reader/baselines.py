"""Measures how close queries are to statements by chance, from which recall decides what is a match."""

from typing import Any

import numpy as np

from reader.conversations import Conversation
from treemem_core.models.reading_model import ReadingModel

# The median absolute deviation of a normal distribution, in standard deviations.
_MEDIAN_DEVIATION = 0.6745
_SAMPLED_TEXTS = 400


def baselines(conversations: list[Conversation], model: ReadingModel) -> dict[str, dict[str, Any]]:
    """Returns each language's mean statement vector, and the spread of a query's cosines with statements."""
    result = {}
    for language in ("en", "zh"):
        own = [one for one in conversations if one.language == language]
        statements = [statement.words for one in own for statement in one.statements.values()]
        probes = [probe["text"] for one in own for probe in one.probes]
        vectors, queries = _unit_vectors(model, statements, False), _unit_vectors(model, probes, True)
        cosines = queries @ vectors.T
        # Medians keep the few related statements from counting.
        deviations = np.median(abs(cosines - np.median(cosines, axis=1, keepdims=True)), axis=1)
        result[language] = {
            "deviation": round(float(deviations.mean()) / _MEDIAN_DEVIATION, 3),
            "center": vectors.mean(axis=0, dtype=float).round(4).tolist(),
        }
    return result


def _unit_vectors(model: ReadingModel, texts: list[str], queries: bool) -> np.ndarray:
    """Embeds an even sample of the texts."""
    vectors = model.encode(texts[:: max(1, len(texts) // _SAMPLED_TEXTS)], queries)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
