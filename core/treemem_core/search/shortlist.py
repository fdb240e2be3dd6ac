"""Chooses the few rows of a packed index that are worth ranking in full."""

import numpy as np

from treemem_core.search import tuning
from treemem_core.search.layout import Array
from treemem_core.search.packed_index import PackedIndex
from treemem_core.search.query import Query
from treemem_core.search.scoring import (
    FEATURE_WEIGHTS,
    Scores,
    TermMatch,
    own_features,
    related_from,
    words_scale,
)

LEAD_OF_A_MATCH = np.float32(256)
"""Puts every match before any passage that is only noise, and so could not be a hit."""
# The cut-off for the best rows is found in an even sample of them that has about this many above it.
_SAMPLED_ABOVE_CUTOFF = 100


def shortlist(
    index: PackedIndex,
    query: Query,
    searchable: Array,
    passes: Array,
    matches: list[TermMatch],
    similarity: Array | None,
    is_tuned: bool,
    count: int,
    distinct: int,
) -> tuple[Array, Array]:
    """Returns the `best_distinct` rows that pass the filters, by a score that leaves out their neighbours.

    All arrays are by row, and `similarity` is overwritten. The filters are applied first, so none loses a
    hit. It also returns the rows that set the scale of the others' scores, whatever the filters, such as the
    best by words and the latest.
    """
    layout = index.all_rows
    total, matched, marks = layout.zeros(), np.zeros(layout.size, bool), [layout.latest_row]
    for match in matches:
        np.add.at(total, match.places, match.scores)
        matched[match.places] = True
    marks.append(int((total * index.corpus.includes).argmax()))
    total *= FEATURE_WEIGHTS["words"] / words_scale(matches, total.item(marks[-1]))
    if similarity is not None and not query.is_only_about_a_time:
        factor = 1.0
        if is_tuned:
            factor = sum(tuning.meaning_factors(index, query))
            marks.append(int(tuning.term_counts(index, query).argmax()))
        similarity[np.isnan(similarity)] = 0
        matched |= similarity >= related_from(similarity, is_tuned)
        similarity *= FEATURE_WEIGHTS["meaning"] * factor
        total += similarity
    if features := own_features(index, query, matched):
        total += Scores(features, matched).total()
    total += index.constant_scores
    total += LEAD_OF_A_MATCH * matched
    total[~searchable] = -np.inf
    marks.append(int(total.argmax()))
    total[~passes] = -np.inf
    return best_distinct(total, layout["fingerprint"], count, distinct), layout.places(marks)


def best_distinct(scores: Array, fingerprints: Array, count: int, distinct: int) -> Array:
    """Returns the indexes of the best `count` finite scores, and more until `distinct` of them differ.

    It overwrites `scores`.
    """
    found: list[Array] = []
    while len(best := _best(scores, count)):
        found.append(best)
        seen = np.unique(fingerprints[np.concatenate(found)])
        if len(best) < count or len(seen) >= distinct:
            break
        scores[np.isin(fingerprints, seen)] = -np.inf
    return np.concatenate(found or [best])


def _best(scores: Array, count: int) -> Array:
    """Returns the indexes of the best `count` finite scores. Of equal ones, the later are taken."""
    sample, cutoff = scores[:: max(1, count // _SAMPLED_ABOVE_CUTOFF * 2)], -np.inf
    if len(sample) > _SAMPLED_ABOVE_CUTOFF:
        cutoff = np.partition(sample, -_SAMPLED_ABOVE_CUTOFF)[-_SAMPLED_ABOVE_CUTOFF]
    above = np.flatnonzero(scores > cutoff)
    if len(above) < count:
        above = np.flatnonzero(scores > -np.inf)
    return above[np.argsort(scores[above], kind="stable")[-count:]]
