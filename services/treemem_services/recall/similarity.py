"""Compares a query's vector with those of a space's passages."""

import numpy as np

from treemem_core.models.reading import is_long_query
from treemem_core.search import tuning
from treemem_core.search.cache import CachedIndex
from treemem_core.search.layout import Array
from treemem_core.search.query import Query
from treemem_core.search.scoring import LexicalScores
from treemem_core.search.top_k import best_places
from treemem_services.recall.state import QueryVector


def z_scores(cached: CachedIndex, query: Query, lexical: LexicalScores, embedded: QueryVector) -> Array:
    """Returns each place's similarity to the query. The caller holds the index's lock.

    With the default model, a long query is compared a second time, after it has been moved towards its best
    passages.
    """
    embedder, size = embedded.embedder, cached.index.layout.size

    def compare(vector: Array) -> Array:
        return embedder.z_scores(cached.cosines(embedder.name, vector), query.subject, vector)

    similarity = compare(embedded.vector)
    if not (embedder.is_tuned and is_long_query(query.subject) and size >= tuning.SAMPLED_PASSAGES):
        return similarity
    places = best_places(cached.index, query, lexical, similarity, tuning.FEEDBACK_PASSAGES)
    if places is None or not len(best := cached.vectors_at(embedder.name, places)):
        return similarity
    sampled = np.linspace(0, size - 1, tuning.SAMPLED_PASSAGES, dtype=np.intp)
    sample = cached.vectors_at(embedder.name, sampled)
    return compare(tuning.with_feedback(embedded.vector, best, sample)) if len(sample) else similarity
