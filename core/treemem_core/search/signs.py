"""Holds one bit for each dimension of a large space's vectors, and estimates cosines from those."""

from functools import reduce

import numpy as np

from treemem_core.search.layout import Array, parts_of
from treemem_core.search.packed_arrays import GrowingArray

_WORDS_PER_BYTE_SUM = 3  # The bits of more words might not add up within one byte.


class SignMatrix:
    """Holds, for each row of an index, on which side of a centre its vector lies in each dimension.

    A vector is the centre plus a residual. The residual is taken to be its signs times one scale, which
    gives an unbiased estimate of a dot product, as in RaBitQ (Gao and Long, 2024). Without the centre, a
    model whose vectors all point much the same way would give every row the same bits.

    Attributes:
        dimensions: The length of each vector.
        centre: The mean of the first vectors that were stored, or None before that.
    """

    def __init__(self, dimensions: int, centre: Array | None = None, capacity: int = 0) -> None:
        self.dimensions = dimensions
        self.centre = centre
        # One array for each 64 dimensions, which numpy counts four times as fast as rows of bytes.
        self._words = [GrowingArray("<u8", capacity) for _ in range(0, dimensions, 64)]
        self._scales = GrowingArray(np.float32, capacity)  # NaN for a row with no vector
        self._offsets = GrowingArray(np.float32, capacity)  # the residual's dot product with the centre
        self._loaded = GrowingArray(bool, capacity)

    @property
    def loaded(self) -> Array:
        """Returns, for each row, whether the store has answered for it, with a vector or with a failure."""
        return self._loaded.values

    @property
    def size_bytes(self) -> int:
        """Returns the memory that the rows take."""
        return (8 * len(self._words) + 9) * len(self._loaded)

    def has_centre(self, centre: Array) -> bool:
        """Returns whether the signs are taken from exactly this centre."""
        return self.centre is not None and np.array_equal(self.centre, centre)

    def grow(self, row_count: int) -> None:
        """Adds rows without a vector, up to this many."""
        extra = row_count - len(self._loaded)
        for array in (*self._words, self._offsets, self._loaded):
            array.extend(np.zeros(extra, np.uint8))
        self._scales.extend(np.full(extra, np.nan))

    def put(self, rows: Array, vectors: Array) -> None:
        """Stores one vector in each of these rows."""
        if self.centre is None:
            self.centre = vectors.mean(axis=0)
        residuals = vectors - self.centre
        for word, signs in zip(self._words, _sign_words(residuals).T, strict=True):
            word.values[rows] = signs
        self._scales.values[rows] = np.square(residuals).sum(axis=1) / np.abs(residuals).sum(axis=1).clip(
            1e-9
        )
        self._offsets.values[rows] = residuals @ self.centre

    def dumps(self) -> list[bytes]:
        """Returns all rows, without the centre."""
        return [array.values.tobytes() for array in (*self._words, self._scales, self._offsets)]

    def append_dumped(self, parts: list[bytes]) -> None:
        """Appends the rows that `dumps` gave for a matrix with the same centre."""
        for array, part in zip((*self._words, self._scales, self._offsets), parts, strict=True):
            array.extend(np.frombuffer(part, array.values.dtype))
        self._loaded.extend(np.ones(len(self._scales) - len(self._loaded), bool))

    def estimates(self, vector: Array, query_bits: int, rows: Array | slice = slice(None)) -> Array:
        """Estimates a vector's cosine with some rows, and gives NaN for a row with no vector.

        The vector is written as a sum of `query_bits` scaled vectors of signs. Each takes one pass.
        """
        words = [word.values[rows] for word in self._words]
        scales, offsets = self._scales.values[rows], self._offsets.values[rows]
        centre = np.zeros_like(vector) if self.centre is None else self.centre
        terms, rest = [], vector - centre
        for _ in range(query_bits):
            scale = np.abs(rest).mean()
            terms.append((scale, _sign_words(rest[None])[0]))
            rest = rest - np.where(rest > 0, scale, -scale)
        products = np.zeros(len(scales), np.float32)
        for part in parts_of(len(products)):
            for scale, query_words in terms:
                differences = _count_differences([word[part] for word in words], query_words)
                products[part] += scale * (self.dimensions - 2 * differences)
            products[part] *= scales[part]
            products[part] += offsets[part] + vector @ centre
        return products


def _count_differences(words: list[Array], query_words: Array) -> Array:
    """Returns, for each row, in how many bits its words differ from the query's."""
    counts = np.zeros(len(words[0]), np.int16)
    for start in range(0, len(words), _WORDS_PER_BYTE_SUM):
        group = slice(start, start + _WORDS_PER_BYTE_SUM)
        pairs = zip(words[group], query_words[group], strict=True)
        counts += reduce(np.add, (np.bitwise_count(word ^ signs) for word, signs in pairs))
    return counts


def _sign_words(vectors: Array) -> Array:
    """Returns each vector's signs, as words of 64 bits."""
    is_positive = np.pad(vectors > 0, ((0, 0), (0, -vectors.shape[1] % 64)))
    return np.packbits(is_positive, axis=1).view("<u8")
