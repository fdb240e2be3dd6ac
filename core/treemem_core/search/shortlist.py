"""Chooses the few rows of a packed index that are worth ranking in full."""

import numpy as np

from treemem_core.search import tuning
from treemem_core.search.layout import Array, parts_of
from treemem_core.search.packed_index import PackedIndex
from treemem_core.search.query import Query
from treemem_core.search.scoring import (
    FEATURE_WEIGHTS,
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
    matched, marks = np.zeros(layout.size, bool), [layout.latest_row]
    # A space may have millions of rows, so the scores are summed in place.
    if similarity is None or query.is_only_about_a_time:
        total = layout.zeros()
    else:
        total = similarity
        factor = 1.0
        if is_tuned:
            factor = sum(tuning.meaning_factors(index, query))
            marks.append(int(tuning.term_counts(index, query).argmax()))
        total[np.isnan(total)] = 0
        matched |= total >= related_from(total, is_tuned)
        total *= FEATURE_WEIGHTS["meaning"] * factor
    marks.append(_add_words(index, matches, total, matched))
    for name, values in own_features(index, query, matched).items():
        values *= FEATURE_WEIGHTS[name]
        total += values
    for part in parts_of(layout.size):
        total[part] += index.constant_scores[part] + LEAD_OF_A_MATCH * matched[part]
    total[~searchable] = -np.inf
    marks.append(int(total.argmax()))
    total[~passes] = -np.inf
    return best_distinct(total, layout["fingerprint"], count, distinct), layout.places(marks)


def _add_words(index: PackedIndex, matches: list[TermMatch], total: Array, matched: Array) -> int:
    """Adds each row's match by words to `total` and to `matched`, and returns the row that matches best."""
    words = index.all_rows.zeros()
    for match in matches:
        np.add.at(words, match.places, match.scores)
        matched[match.places] = True
    best = int((words * index.corpus.includes).argmax())
    words *= FEATURE_WEIGHTS["words"] / words_scale(matches, words.item(best))
    total += words
    return best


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
