"""Adapts ranking to the default model, whose cosines say more than an untuned model's.

It was tuned to find the statement that a short question or request needs, often with no word in common. How
far ranking relies on it therefore depends on the query. docs/recall.md gives the figures.
"""

from treemem_core.models.calibration import unit
from treemem_core.models.reading import is_long_query
from treemem_core.search.index import Index
from treemem_core.search.layout import Array
from treemem_core.search.name_links import has_rare_name
from treemem_core.search.query import Query

# How many times as much the feature `meaning` counts as with another model.
_FACTOR = 2.0
_FACTOR_FOR_A_SPEAKER = 1.2
_FACTOR_FOR_A_LONG_QUERY = 2.75
_FACTOR_FOR_MISSING_WORDS = 13.0
# The model hardly tells one person's name from another's, so a name must not be drowned by meaning.
_FACTOR_FOR_MISSING_WORDS_BESIDE_A_NAME = 3.0
NEIGHBOURS_FACTOR = 2.0
# A passage matches by its meaning from this z-score, and from this share of the highest one.
_MIN_Z_SCORE = 0.5
_MIN_SHARE_OF_BEST = 0.3
FEEDBACK_PASSAGES = 3
_FEEDBACK_SHARE = 0.5
SAMPLED_PASSAGES = 64


def meaning_factors(index: Index, query: Query) -> tuple[float, float]:
    """Returns how much meaning counts in any case, and how much more because the query's words are missing.

    Words are left to decide if the query names a speaker or a past time, or is long: they then say more.
    """
    if query.speakers:
        return _FACTOR_FOR_A_SPEAKER, 0.0
    if is_long_query(query.subject):
        return _FACTOR_FOR_A_LONG_QUERY, 0.0
    wanted = _wanted_terms(query)
    if not wanted or (query.periods and not query.looks_ahead):
        return _FACTOR, 0.0
    # Squared, because in a large space some passage has a part of any query's words by chance.
    coverage = int(term_counts(index, query).max()) / len(wanted)
    factor = (
        _FACTOR_FOR_MISSING_WORDS_BESIDE_A_NAME if has_rare_name(index, query) else _FACTOR_FOR_MISSING_WORDS
    )
    return _FACTOR, factor * (1 - coverage**2)


def term_counts(index: Index, query: Query) -> Array:
    """Returns, for each place, how many of the query's terms it has, leaving out those that are hints."""
    return index.count_terms(_wanted_terms(query), query.other_forms)


def _wanted_terms(query: Query) -> list[str]:
    return [term for term, weight in query.terms.items() if weight >= 1]


def related_from(best_z_score: float) -> float:
    """Returns the least z-score that is a match. What a request needs may be far below the best match."""
    return max(_MIN_Z_SCORE, _MIN_SHARE_OF_BEST * best_z_score)


def with_feedback(vector: Array, best: Array, sample: Array) -> Array:
    """Moves a query's vector towards its best passages, and away from a sample of all (Rocchio's method).

    A long query, such as a whole conversation, is about many things. Its best passages show which of them
    the space knows of.
    """
    return unit(vector + _FEEDBACK_SHARE * (best.mean(axis=0) - sample.mean(axis=0)))
