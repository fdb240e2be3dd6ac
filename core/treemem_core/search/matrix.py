"""Holds one model's vectors for a space in memory, and scans them all for a query's cosines."""

import numkong
import numpy as np

from treemem_core.search.layout import Array

# From this size on, vectors are stored as int8, not float32, which makes a scan about four times as fast.
QUANTISED_FROM_ROWS = 5000


def _quantise(vectors: Array) -> tuple[Array, Array]:
    """Applies scalar quantisation: returns each vector as int8, and the scale that restores it."""
    scales = np.abs(vectors).max(axis=1).clip(1e-9) / 127
    return np.rint(vectors / scales[:, None]).astype(np.int8), scales


class VectorMatrix:
    """Holds a unit vector for each row of an index, so that a dot product is a cosine.

    Attributes:
        dimensions: The length of each vector.
        loaded: For each row, whether the store has answered for it, with a vector or with a lasting failure.
    """

    def __init__(self, dimensions: int) -> None:
        self.dimensions = dimensions
        self.loaded = np.zeros(0, bool)
        self._values: Array = np.zeros((0, dimensions), np.float32)
        self._scales = np.zeros(0, np.float32)  # 1 until quantised, and NaN for a row with no vector

    @staticmethod
    def bytes_needed(row_count: int, dimensions: int) -> int:
        """Returns the memory that so many vectors would take, as int8 or as float32."""
        return row_count * dimensions * (1 if row_count >= QUANTISED_FROM_ROWS else 4)

    @property
    def size_bytes(self) -> int:
        """Returns the memory that the vectors take."""
        return self._values.nbytes

    def grow(self, row_count: int) -> None:
        """Makes space for this many rows, with an eighth to spare, and quantises once they are many."""
        if row_count >= QUANTISED_FROM_ROWS and self._values.dtype != np.int8:
            self._values, scales = _quantise(self._values)
            self._scales *= scales
        if row_count > len(self._values):
            extra = row_count + row_count // 8 - len(self._values)
            self._values = np.pad(self._values, ((0, extra), (0, 0)))
            self._scales = np.pad(self._scales, (0, extra), constant_values=np.nan)
            self.loaded = np.pad(self.loaded, (0, extra))

    def put(self, rows: Array, vectors: Array) -> None:
        """Stores one vector in each of these rows."""
        if self._values.dtype == np.int8:
            self._values[rows], self._scales[rows] = _quantise(vectors)
        else:
            self._values[rows], self._scales[rows] = vectors, 1

    def cosines(self, vector: Array, row_count: int) -> Array:
        """Returns the cosine of `vector` with each of the first rows, and NaN for a row with no vector."""
        values = self._values[:row_count]
        if values.dtype == np.int8:
            quantised, scale = _quantise(vector[None])
            products = np.asarray(numkong.cdist(quantised, values, "dot"), np.float32)[0] * scale
        else:
            products = values @ vector
        cosines: Array = products * self._scales[:row_count]
        return cosines
