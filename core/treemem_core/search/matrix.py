"""One model's vectors of a space, by row of the index."""

from typing import Any

import numkong
import numpy as np

from treemem_core.search.layout import Array

# From here on a number takes one byte and not four, which makes the scan about four times as fast.
QUANTISED_FROM_ROWS = 5000


def _quantised(vectors: Array) -> tuple[Array, Array]:
    """Each vector as whole numbers, and what one of those stands for."""
    scales = np.abs(vectors).max(axis=1).clip(1e-9) / 127
    return np.rint(vectors / scales[:, None]).astype(np.int8), scales


class Matrix:
    def __init__(self, size: int) -> None:
        self.size = size
        self.dealt_with = np.zeros(0, bool)
        self._values: Array = np.zeros((0, size), np.float32)
        self._scales = np.zeros(0, np.float32)  # NaN where there is no vector

    @staticmethod
    def bytes_for(rows: int, size: int) -> int:
        return rows * size * (1 if rows >= QUANTISED_FROM_ROWS else 4)

    @property
    def bytes(self) -> int:
        return self._values.nbytes

    def grow(self, rows: int) -> None:
        if rows >= QUANTISED_FROM_ROWS and self._values.dtype != np.int8:
            self._values, scales = _quantised(self._values)
            self._scales *= scales
        if rows > len(self._values):
            more = rows + rows // 8 - len(self._values)
            self._values = np.pad(self._values, ((0, more), (0, 0)))
            self._scales = np.pad(self._scales, (0, more), constant_values=np.nan)
            self.dealt_with = np.pad(self.dealt_with, (0, more))

    def put(self, rows: Array, vectors: Array) -> None:
        as_stored: Any = _quantised(vectors) if self._values.dtype == np.int8 else (vectors, 1)
        self._values[rows], self._scales[rows] = as_stored

    def cosines(self, vector: Array, rows: int) -> Array:
        """With the first so many rows. NaN where there is no vector."""
        if self._values.dtype != np.int8:
            products = self._values[:rows] @ vector
        else:
            whole, scale = _quantised(vector[None])
            products = np.asarray(numkong.cdist(whole, self._values[:rows], "dot"), np.float32)[0] * scale
        cosines: Array = products * self._scales[:rows]
        return cosines
