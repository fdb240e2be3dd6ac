"""Keeps the indexes of recently searched spaces in memory, and brings each up to date before it is used."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice

import numpy as np
from cachetools import TTLCache

from treemem_core.search.index import Index
from treemem_core.search.layout import Array
from treemem_core.search.loading import changed_nodes
from treemem_core.search.matrix import VectorMatrix
from treemem_core.store import search, vectors
from treemem_core.store.database import Connection, Database
from treemem_core.store.search import Version
from treemem_core.store.tables import space_id

# An index learns of an erasure only at its next search, so one that is not searched has to be dropped.
IDLE_SECONDS = 3600
_BATCH_ROWS = 5000


class CachedIndex:
    """Holds one space's index and vectors, and loads what they lack from the store. Take `lock` to use it."""

    def __init__(
        self, database: Database, tenant: str, space: str, with_past: bool, max_vector_bytes: int
    ) -> None:
        """Starts an empty index. `with_past` adds superseded and archived nodes, and earlier versions."""
        self.lock = threading.Lock()
        self.index = Index()
        self.has_wrong_size_vectors = False
        """Whether some stored vectors have another length than their model gives now."""
        self.database = database
        self._tenant = tenant
        self._space_id = space_id(tenant, space)
        self._with_past = with_past
        self._max_vector_bytes = max_vector_bytes
        self._generation, self._revision = "", 0
        self._matrices: dict[str, VectorMatrix] = {}  # by model, of which there is at most one
        self._fully_embedded_by: str | None = None

    @property
    def size_bytes(self) -> int:
        """Estimates the memory that the index and its vectors take."""
        return self.index.size_bytes + sum(matrix.size_bytes for matrix in self._matrices.values())

    def catch_up(self, required: Version) -> None:
        """Loads the documents that have changed, unless the index is already at the required version."""
        if (required.generation, required.revision) == (self._generation, self._revision):
            return
        with self.database.read() as connection:
            stored = search.version(connection, self._space_id)
            was_replaced = stored.generation != self._generation or stored.revision < self._revision
            if was_replaced or self.index.mostly_dead:
                self.index, self._matrices, self._revision = Index(), {}, 0
            self._generation = ""  # if loading fails halfway, the next call starts afresh
            changed = changed_nodes(connection, self._space_id, self._revision, self._with_past)
            while entries := list(islice(changed, _BATCH_ROWS)):
                self.index.put(entries)
            self._generation, self._revision = stored.generation, stored.revision

    def usable_models(self, configured: str, version: Version) -> list[str]:
        """Returns the embedding models to search with, best first.

        While the model is being changed, a space keeps to the old one until the new one covers as much of it.
        """
        others = [model for model in version.embedders if model != configured]
        if not others or self._fully_embedded_by == configured:
            return [configured]
        hashes = self._hashes(self.index.layout.row_at)
        with self.database.read() as connection:
            counts = {m: vectors.count(connection, self._tenant, m, hashes) for m in (configured, *others)}
        best = max(counts, key=lambda model: counts[model])
        self._fully_embedded_by = configured if counts[configured] == len(hashes) else None
        return list(dict.fromkeys([best, configured]))

    def cosines(self, model: str, vector: Array) -> Array:
        """Returns the cosine of `vector` with each place's passage, and NaN where that has no vector.

        The vectors are scanned in memory. If they are too many to hold, pgvector scans them in Postgres.
        """
        rows, row_count = self.index.layout.row_at, len(self.index.nodes)
        if VectorMatrix.bytes_needed(row_count, len(vector)) > self._max_vector_bytes:
            self._matrices = {}
            with self.database.read() as connection:
                return vectors.cosines(connection, self._tenant, model, self._hashes(rows), vector)
        if model not in self._matrices or self._matrices[model].dimensions != len(vector):
            self._matrices, self.has_wrong_size_vectors = {model: VectorMatrix(len(vector))}, False
        matrix = self._matrices[model]
        matrix.grow(row_count)
        missing_rows = rows[~matrix.loaded.take(rows)]
        if len(missing_rows):
            with self.database.read() as connection:
                for start in range(0, len(missing_rows), _BATCH_ROWS):
                    self._load_vectors(connection, model, matrix, missing_rows[start : start + _BATCH_ROWS])
        return matrix.cosines(vector, row_count).take(rows)

    def vectors_at(self, model: str, places: Array) -> Array:
        """Returns the stored vectors of a few places. It leaves out those that have none."""
        hashes = self._hashes(self.index.layout.row_at[places])
        with self.database.read() as connection:
            stored = dict(vectors.load(connection, self._tenant, model, hashes))
        return np.array([vector for vector in stored.values() if vector is not None], np.float32)

    def _load_vectors(self, connection: Connection, model: str, matrix: VectorMatrix, rows: Array) -> None:
        """Loads the vectors of these rows. One that awaits embedding is asked for at each search."""
        # By index into `rows`. None means that the passage will never get a vector from this model.
        stored = dict(vectors.load(connection, self._tenant, model, self._hashes(rows)))
        embedded = {number: vector for number, vector in stored.items() if vector is not None}
        usable = {number: vector for number, vector in embedded.items() if len(vector) == matrix.dimensions}
        if usable:
            matrix.put(rows[list(usable)], np.array(list(usable.values()), np.float32))
        matrix.loaded[rows[list(stored)]] = True
        self.has_wrong_size_vectors |= len(usable) < len(embedded)

    def _hashes(self, rows: Array) -> list[bytes]:
        return [self.index.hashes[row] for row in rows]


class IndexCache:
    """Holds about `max_bytes` of indexes, and evicts the least recently searched. It is safe for threads."""

    def __init__(self, max_bytes: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._max_bytes = max_bytes
        # An index that is larger than the whole cache counts as filling it, so it is kept, but alone.
        self._indexes: TTLCache[tuple[str, str, bool], CachedIndex] = TTLCache(
            max_bytes, IDLE_SECONDS, clock, getsizeof=lambda cached: min(cached.size_bytes, max_bytes)
        )
        self._lock = threading.Lock()

    @contextmanager
    def use(self, database: Database, tenant: str, space: str, with_past: bool) -> Iterator[CachedIndex]:
        """Yields a space's index, which may be new and empty, and measures it again after the search."""
        key = tenant, space, with_past
        with self._lock:
            cached = self._indexes.get(key)
            if cached is None or cached.database.name != database.name:
                cached = CachedIndex(database.for_tenant(tenant), *key, max_vector_bytes=self._max_bytes // 2)
                self._indexes[key] = cached
        try:
            yield cached
        finally:
            with self._lock:
                # Storing it again updates its size and its time, unless it was evicted during the search.
                if self._indexes.get(key) is cached:
                    self._indexes[key] = self._indexes.pop(key, cached)

    def speakers(self, tenant: str, space: str, with_past: bool) -> frozenset[str] | None:
        """Returns a space's speakers as last loaded, or None if it is not cached. It waits for no search."""
        with self._lock:
            cached = self._indexes.get((tenant, space, with_past))
        return frozenset(cached.index.speakers) if cached and cached.index.nodes else None

    def drop_idle(self) -> None:
        """Frees the indexes that have not been searched for `IDLE_SECONDS`."""
        with self._lock:
            self._indexes.expire()
