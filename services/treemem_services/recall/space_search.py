"""Searches one space's index for one question: all of its passages, or an excerpt if the index is packed."""

import numpy as np

from treemem_core.models.reading import is_long_query
from treemem_core.search import tuning
from treemem_core.search.cached_index import CachedIndex
from treemem_core.search.cosines import Cosines
from treemem_core.search.filters import passes_filters
from treemem_core.search.layout import Array
from treemem_core.search.packed_index import PackedIndex
from treemem_core.search.query import Query
from treemem_core.search.scoring import LexicalScores, TermMatch, lexical_scores, score, term_matches
from treemem_core.search.shortlist import LEAD_OF_A_MATCH, best_distinct, shortlist
from treemem_core.search.top_k import Candidate, best_places, searchable_places, top_candidates
from treemem_services.recall.state import QueryVector, RecallState

# A context with room for no more lines than this shows a long turn by the fact through which it was found.
_MAX_HITS_OF_A_BRIEF_CONTEXT = 31
# In a packed index, so many rows are scored with their neighbours, so many of those get an exact cosine, and
# so many of those are ranked. A search for many hits takes more.
SHORTLIST_ROWS = 1000
REFINED_ROWS = 150
FINAL_ROWS = 50
_NEIGHBOURS = 4
# Each pass after the first adds the rows that names and successors have led to.
_MAX_PASSES = 4


class SpaceSearch:
    """Runs in two steps: by words, while the query is being embedded, and then `candidates`.

    The caller holds the index's lock during each step.
    """

    def __init__(self, cached: CachedIndex, state: RecallState, query: Query, limit: int) -> None:
        self._cached, self._state, self._query, self._limit = cached, state, query, limit
        self._embedded: QueryVector | None = None
        self._cosines: Cosines | None = None
        self._match_words()

    def candidates(self, embedded: QueryVector | None) -> list[Candidate]:
        """Returns the best candidates, by words alone if the query has no vector."""
        index = self._cached.index
        if index.layout is not self._layout:  # the index took in new nodes while the query was being embedded
            self._match_words()
        if embedded:
            self._compare_with(embedded)
        if isinstance(index, PackedIndex):
            try:
                return self._rank_excerpt(index)
            finally:
                index.widen()
        lexical = lexical_scores(index, self._matches, self._searchable)
        self._add_feedback(lexical)
        return self._rank(lexical)

    @property
    def _is_tuned(self) -> bool:
        return bool(self._embedded and self._embedded.embedder.is_tuned)

    def _compare_with(self, embedded: QueryVector) -> None:
        self._embedded = embedded
        self._cosines = Cosines(self._cached, embedded.embedder.name, embedded.vector)

    def _match_words(self) -> None:
        self._layout = self._cached.index.layout
        self._searchable = self._layout["live"] & searchable_places(
            self._layout, self._state.request, self._state.now
        )
        self._matches = term_matches(self._cached.index, self._query, self._searchable)

    def _rank_excerpt(self, index: PackedIndex) -> list[Candidate]:
        """Narrows the space down, and ranks what is left, with any rows that its links lead to."""
        passes = passes_filters(index, self._state.request)
        rows, marks = shortlist(
            index,
            self._query,
            self._searchable,
            passes,
            self._matches,
            self._z_scores(self._cosines.rough()) if self._cosines else None,
            self._is_tuned,
            max(SHORTLIST_ROWS, 4 * self._limit),
            self._limit,
        )
        index.narrow(np.append(rows, marks), _NEIGHBOURS)
        lexical, eligible = self._lexical_of_excerpt(), (passes & self._searchable)[index.layout.row_at]
        self._refine(lexical, eligible)
        if self._add_feedback(lexical):
            self._refine(lexical, eligible)
        rows = np.append(self._best_rows(lexical, eligible, max(FINAL_ROWS, 2 * self._limit)), marks)
        for _ in range(_MAX_PASSES):
            index.narrow(rows, _NEIGHBOURS)
            if self._cosines:
                self._cosines.refine(index.around(rows, _NEIGHBOURS))
            candidates = self._rank(self._lexical_of_excerpt())
            if not index.missed_rows:
                break
            rows = np.append(rows, list(index.missed_rows))
        return candidates

    def _refine(self, lexical: LexicalScores, eligible: Array) -> None:
        """Gets the exact cosines of the best rows, and of the sample that gives the space's averages."""
        if self._cosines:
            layout = self._cached.index.layout
            best = self._best_rows(lexical, eligible, max(REFINED_ROWS, 3 * self._limit))
            self._cosines.refine(np.append(best, layout.row_at[layout.is_sampled]))

    def _best_rows(self, lexical: LexicalScores, eligible: Array, count: int) -> Array:
        """Returns the rows of the excerpt's best places."""
        layout = self._cached.index.layout
        scores = score(self._cached.index, self._query, lexical, self._similarity(), self._is_tuned)
        total = np.where(eligible, scores.total() + LEAD_OF_A_MATCH * scores.matched, -np.inf)
        rows: Array = layout.row_at[best_distinct(total, layout["fingerprint"], count, self._limit)]
        return rows

    def _lexical_of_excerpt(self) -> LexicalScores:
        """Scores the excerpt's words, with the statistics of the whole space."""
        index, matches = self._cached.index, []
        row_at = index.layout.row_at
        for rows, scores, idf, is_hint in self._matches:
            offsets = np.searchsorted(rows, row_at.astype(rows.dtype)).clip(max=len(rows) - 1)
            places = np.flatnonzero(rows[offsets] == row_at)
            matches.append(TermMatch(places, scores[offsets[places]], idf, is_hint))
        return lexical_scores(index, matches, self._searchable[row_at])

    def _rank(self, lexical: LexicalScores) -> list[Candidate]:
        state, similarity = self._state, self._similarity()
        is_brief = state.prefer_facts and state.request.limit <= _MAX_HITS_OF_A_BRIEF_CONTEXT
        return top_candidates(
            self._cached.index,
            self._query,
            lexical,
            similarity,
            state.request,
            self._limit,
            state.now,
            self._is_tuned,
            is_brief,
        )

    def _add_feedback(self, lexical: LexicalScores) -> bool:
        """With the default model, moves a long query's vector towards its best passages. Returns whether."""
        cached, embedded = self._cached, self._embedded
        if not (embedded and self._is_tuned and is_long_query(self._query.subject)):
            return False
        sampled, similarity = np.flatnonzero(cached.index.layout.is_sampled), self._similarity()
        if similarity is None or len(sampled) < tuning.SAMPLED_PASSAGES:
            return False
        places = best_places(cached.index, self._query, lexical, similarity, tuning.FEEDBACK_PASSAGES)
        spread = np.linspace(0, len(sampled) - 1, tuning.SAMPLED_PASSAGES, dtype=np.intp)
        best, sample = (cached.vectors_at(embedded.embedder.name, p) for p in (places, sampled[spread]))
        if not (len(best) and len(sample)):
            return False
        self._compare_with(embedded._replace(vector=tuning.with_feedback(embedded.vector, best, sample)))
        return True

    def _similarity(self) -> Array | None:
        """Returns each place's z-score, or None if the query has no vector."""
        return self._z_scores(self._cosines.by_place()) if self._cosines else None

    def _z_scores(self, cosines: Array) -> Array:
        assert self._embedded
        return self._embedded.embedder.z_scores(cosines, self._query.subject, self._embedded.vector)
