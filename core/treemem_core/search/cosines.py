"""Compares a query's vector with the places of an index's layout, exactly or by estimates."""

import numpy as np

from treemem_core.search.cached_index import CachedIndex
from treemem_core.search.layout import Array, Layout
from treemem_core.search.signs import SignMatrix


class Cosines:
    """Compares one vector with an index. For a packed one, a cosine is an estimate until it is refined."""

    def __init__(self, cached: CachedIndex, model: str, vector: Array) -> None:
        self._cached, self._model, self._vector = cached, model, vector
        self._matrix = cached.matrix(model, len(vector))
        self._exact_rows, self._exact_cosines = np.zeros(0, np.intp), np.zeros(0, np.float32)
        # The latest excerpt with its estimates, since a search scores the same one several times.
        self._estimated: tuple[Layout, Array] | None = None

    def rough(self) -> Array:
        """Returns the cheapest estimate for every row of a packed index."""
        assert isinstance(self._matrix, SignMatrix)
        return self._matrix.estimates(self._vector, 1)

    def refine(self, rows: Array) -> None:
        """Has pgvector work out the exact cosines of these rows, unless the vectors are in memory."""
        if isinstance(self._matrix, SignMatrix) and len(rows := np.setdiff1d(rows, self._exact_rows)):
            cosines = self._cached.stored_cosines(self._model, self._vector, rows)
            self._exact_rows = np.append(self._exact_rows, rows)
            self._exact_cosines = np.append(self._exact_cosines, cosines)

    def by_place(self) -> Array:
        """Returns the cosine with each place's passage, and NaN where that has no vector."""
        index = self._cached.index
        if not isinstance(self._matrix, SignMatrix):
            return self._matrix.cosines(self._vector, index.row_count).take(index.layout.row_at)
        if not self._estimated or self._estimated[0] is not index.layout:
            self._estimated = index.layout, self._matrix.estimates(self._vector, 3, index.layout.row_at)
        cosines = self._estimated[1].copy()
        places = index.layout.place_of[self._exact_rows]
        cosines[places[places >= 0]] = self._exact_cosines[places >= 0]
        return cosines
