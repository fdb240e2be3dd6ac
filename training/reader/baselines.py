"""Measures the cosines between queries and unrelated turns, from which recall decides what is a match."""

import numpy as np

from reader.conversations import Conversation
from treemem_core.models.reading_model import ReadingModel

# The median absolute deviation of a normal distribution, in standard deviations.
_MEDIAN_DEVIATION = 0.6745


def baselines(conversations: list[Conversation], model: ReadingModel) -> dict[str, tuple[float, float]]:
    """Returns each language's mean and deviation. Medians keep the few related turns from counting."""
    by_language: dict[str, list[tuple[float, float]]] = {}
    for conversation in conversations:
        turns = np.array([vector for vector, _ in model.read([turn["text"] for turn in conversation.turns])])
        queries = model.encode([probe["text"] for probe in conversation.probes], queries=True)
        for cosines in queries / np.linalg.norm(queries, axis=1, keepdims=True) @ turns.T:
            middle = np.median(cosines)
            deviation = np.median(abs(cosines - middle)) / _MEDIAN_DEVIATION
            by_language.setdefault(conversation.language, []).append((middle, deviation))
    means = {language: np.mean(rows, axis=0, dtype=float).round(3) for language, rows in by_language.items()}
    return {language: (mean.item(0), mean.item(1)) for language, mean in means.items()}
