"""Finds nodes by their words and by their meaning."""

import heapq
import logging
import math
from collections import Counter

from treemem_core import metrics
from treemem_core.runtime import Runtime
from treemem_core.store import vectors
from treemem_core.store.reads import SpaceReader
from treemem_core.store.search import Search
from treemem_core.text.terms import terms
from treemem_core.tree.views import Viewpoint
from treemem_schemas.errors import Unavailable
from treemem_schemas.reads import Recall
from treemem_schemas.results import Hit, Page

CANDIDATES = 50
WEIGHT_SHARE = 0.1
_K1, _B = 1.2, 0.75
_MODEL_PATIENCE_SECONDS = 5
log = logging.getLogger(__name__)


def query_vector(runtime: Runtime, query: str) -> str | None:
    """None when there is no model to ask, and then recall goes by words alone."""
    if not runtime.settings.embedder:
        return None
    try:
        embedder = runtime.embedder(threads=1, patience=_MODEL_PATIENCE_SECONDS)
    except Unavailable as error:
        log.warning("recall goes by words alone", extra={"error": str(error)})
        return None
    return vectors.literal(embedder.embed([query])[0])


def recall(space: SpaceReader, request: Recall, model: str | None, vector: str | None) -> Page[Hit]:
    search = Search(space.connection, space.tree.space.tenant, request)
    most = request.limit + CANDIDATES
    words = _bm25(search, request.query)
    by_words = heapq.nlargest(most, words, key=words.__getitem__)
    meaning = search.similarities(model, vector, most, by_words) if model and vector else {}
    nearest = max([0.0, *meaning.values()])

    view = Viewpoint(space.tree, request.agent)
    scored = []
    for node in space.nodes({*by_words, *meaning}):
        said = words.get(node.id, 0.0)
        why = {
            "words": said,
            # A node that awaits its vector must not lose to older ones for that alone.
            "meaning": max(0.0, meaning.get(node.id, said * nearest)),
            "weight": WEIGHT_SHARE * view.weight(node),
        }
        scored.append((sum(why.values()), why, node))
    best = heapq.nlargest(request.limit, scored, key=lambda item: (item[0], item[2].position))
    metrics.RECALLED_NODES.inc(len(best))
    return Page(
        items=[
            Hit(**view.fields(node), score=score, why=why, space=request.space) for score, why, node in best
        ]
    )


def _bm25(search: Search, query: str) -> dict[str, float]:
    """Scores as shares of the best, with statistics of the searched nodes alone."""
    if not (matches := search.matches(sorted(set(terms(query))))):
        return {}
    count, usual_length = search.statistics()
    spread = Counter(term for match in matches for term in set(match.terms))
    rarity = {term: math.log(1 + (count - n + 0.5) / (n + 0.5)) for term, n in spread.items()}
    scores = {}
    for match in matches:
        damping = _K1 * (1 - _B + _B * match.length / usual_length)
        scores[match.id] = sum(rarity[term] * n / (n + damping) for term, n in Counter(match.terms).items())
    top = max(scores.values())
    return {node_id: score / top for node_id, score in scores.items()}
