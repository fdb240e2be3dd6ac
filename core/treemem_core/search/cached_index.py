"""Holds one space's index and vectors in the API, and loads what they lack from the store."""

import threading
from itertools import islice

import numpy as np

from treemem_core.search.blocks import BLOCK_PASSAGES, BLOCK_VERSION
from treemem_core.search.document import SearchDocument
from treemem_core.search.layout import Array
from treemem_core.search.loading import changed_blocks, changed_nodes
from treemem_core.search.matrix import VectorMatrix
from treemem_core.search.memory_index import ROW_BYTES, MemoryIndex
from treemem_core.search.packed_index import PackedIndex
from treemem_core.search.signs import SignMatrix
from treemem_core.store import search, search_blocks, vectors
from treemem_core.store.database import Connection, Database
from treemem_core.store.search import Version
from treemem_core.store.search_blocks import Revisions, StoredBlock
from treemem_core.store.tables import space_id

_BATCH_ROWS = 5000
_MAX_COUNTED_VECTORS = 20_000


class CachedIndex:
    """Holds a space's index, which is packed if the space has blocks or is too large for `max_bytes`.

    Take `lock` to use it.

    Attributes:
        has_wrong_size_vectors: Whether some stored vectors have another length than their model gives now.
        searches: How many searches have used it.
    """

    def __init__(self, database: Database, tenant: str, space: str, with_past: bool, max_bytes: int) -> None:
        """Starts an empty index. `with_past` adds superseded and archived nodes, and earlier versions."""
        self.lock = threading.Lock()
        self.index: MemoryIndex | PackedIndex = MemoryIndex()
        self.has_wrong_size_vectors = False
        self.searches = 0
        self.database = database
        self._tenant, self._space = tenant, space
        self._space_id = space_id(tenant, space)
        self._with_past = with_past
        self._max_bytes = max_bytes
        self._generation, self._revision = "", 0
        self._capacity = 0
        self._is_too_large = False  # for a `MemoryIndex`, as one has shown
        self._model = ""
        self._matrix: VectorMatrix | SignMatrix | None = None
        self._fully_embedded_by: str | None = None

    @property
    def size_bytes(self) -> int:
        """Estimates the memory that the index and its vectors take."""
        return self.index.size_bytes + (self._matrix.size_bytes if self._matrix else 0)

    @property
    def is_empty(self) -> bool:
        """Returns whether the index has no live row."""
        return not self.index.columns["live"].any()

    @property
    def could_be_unpacked(self) -> bool:
        """Returns whether the index is packed, although a `MemoryIndex` would fit with room to grow."""
        if self._is_too_large or not isinstance(self.index, PackedIndex):
            return False
        rows, dimensions = self.index.live_count, self._matrix.dimensions if self._matrix else 0
        return 1.5 * (ROW_BYTES * rows + VectorMatrix.bytes_needed(rows, dimensions)) < self._max_bytes

    def unpacked(self) -> "CachedIndex | None":
        """Loads the space into a `MemoryIndex`, or returns None if that is too large. It needs no lock."""
        other = CachedIndex(self.database, self._tenant, self._space, self._with_past, self._max_bytes)
        with self.database.read() as connection:
            other._load(connection, search.version(connection, self._space_id))
        if matrix := self._matrix:
            other.matrix(self._model, matrix.dimensions)
        self._is_too_large = other.size_bytes > self._max_bytes
        return None if self._is_too_large else other

    def catch_up(self, required: Version) -> None:
        """Loads the documents that have changed, unless the index is already at the required version."""
        has_outgrown = isinstance(self.index, MemoryIndex) and self.size_bytes > self._max_bytes
        if (required.generation, required.revision) == (
            self._generation,
            self._revision,
        ) and not has_outgrown:
            return
        with self.database.read() as connection:
            stored = search.version(connection, self._space_id)
            was_replaced = stored.generation != self._generation or stored.revision < self._revision
            if was_replaced or has_outgrown or self.index.needs_reloading:
                self._is_too_large |= has_outgrown
                self._capacity = self._packed_capacity(connection, stored, has_outgrown)
                self.index = PackedIndex(self._documents, self._capacity) if self._capacity else MemoryIndex()
                self._matrix, self._revision, self.searches = None, 0, 0
            self._load(connection, stored)

    def usable_models(self, configured: str, version: Version) -> list[str]:
        """Returns the embedding models to search with, best first.

        While the model is being changed, a space keeps to the old one until the new one covers as much of it.
        """
        others = [model for model in version.embedders if model != configured]
        if not others or self._fully_embedded_by == configured:
            return [configured]
        rows = np.flatnonzero(self.index.columns["live"])
        hashes = self.index.hashes_of(rows[:: 1 + len(rows) // _MAX_COUNTED_VECTORS])
        with self.database.read() as connection:
            counts = {m: vectors.count(connection, self._tenant, m, hashes) for m in (configured, *others)}
        best = max(counts, key=lambda model: counts[model])
        self._fully_embedded_by = configured if counts[configured] == len(hashes) else None
        return list(dict.fromkeys([best, configured]))

    def matrix(self, model: str, dimensions: int) -> VectorMatrix | SignMatrix:
        """Returns the rows' vectors, or their signs if the index is packed, with any new ones loaded."""
        if not self._matrix or (self._model, self._matrix.dimensions) != (model, dimensions):
            kind = SignMatrix if isinstance(self.index, PackedIndex) else VectorMatrix
            self._model, self._matrix, self.has_wrong_size_vectors = model, kind(dimensions), False
        matrix, live = self._matrix, self.index.columns["live"]
        matrix.grow(len(live))
        if len(missing_rows := np.flatnonzero(live & ~matrix.loaded[: len(live)])):
            with self.database.read() as connection:
                for start in range(0, len(missing_rows), _BATCH_ROWS):
                    self._load_vectors(connection, matrix, missing_rows[start : start + _BATCH_ROWS])
        return matrix

    def stored_cosines(self, model: str, vector: Array, rows: Array) -> Array:
        """Has pgvector compare a vector with those of some rows. A row that has none gives NaN."""
        with self.database.read() as connection:
            return vectors.cosines(connection, self._tenant, model, self.index.hashes_of(rows), vector)

    def vectors_at(self, model: str, places: Array) -> Array:
        """Returns the stored vectors of a few places. It leaves out those that have none."""
        hashes = self.index.hashes_of(self.index.layout.row_at[places])
        with self.database.read() as connection:
            stored = dict(vectors.load(connection, self._tenant, model, hashes))
        return np.array([vector for vector in stored.values() if vector is not None], np.float32)

    def _packed_capacity(self, connection: Connection, stored: Version, has_outgrown: bool) -> int:
        """Returns how many rows a packed index should have room for, or 0 if the space needs none."""
        blocks = {} if self._with_past else search_blocks.ranges(connection, self._space_id, BLOCK_VERSION)
        if blocks:
            return 2 * sum(blocks.values()) + BLOCK_PASSAGES
        room, everything = self._max_bytes // ROW_BYTES, Revisions(0, stored.revision)
        _, passages = search_blocks.next_revisions(connection, self._space_id, everything, room)
        return 2 * room if has_outgrown or passages >= room else 0

    def _load(self, connection: Connection, stored: Version) -> None:
        """Loads what has changed up to the version that the connection sees."""
        self._generation = ""  # if loading fails halfway, the next call starts afresh
        changes = connection, self._space_id, Revisions(self._revision, stored.revision), self._with_past
        if isinstance(self.index, PackedIndex):
            first_row = self.index.row_count
            for block, row in changed_blocks(*changes):
                self.index.add(block)
                if row:
                    self._adopt_signs(row, first_row)
                first_row += len(block.rows)
            self.index.settle()
            if not self._revision:
                self.index.end_first_load()
        else:
            changed = changed_nodes(*changes)
            while entries := list(islice(changed, _BATCH_ROWS)):
                self.index.put(entries)
        self._generation, self._revision = stored.generation, stored.revision

    def _adopt_signs(self, block: StoredBlock, first_row: int) -> None:
        """Takes over a stored block's signs, if they are comparable with those of the other rows."""
        if not (block.model and block.centre and block.signs):
            return
        centre = np.frombuffer(block.centre, np.float32)
        if self._matrix is None:
            self._model, self._matrix = block.model, SignMatrix(len(centre), centre, self._capacity)
        matrix = self._matrix
        if isinstance(matrix, SignMatrix) and self._model == block.model and matrix.has_centre(centre):
            matrix.grow(first_row)
            matrix.append_dumped(block.signs)

    def _load_vectors(self, connection: Connection, matrix: VectorMatrix | SignMatrix, rows: Array) -> None:
        """Loads the vectors of these rows. One that awaits embedding is asked for at each search."""
        # By index into `rows`. None means that the passage will never get a vector from this model.
        stored = dict(vectors.load(connection, self._tenant, self._model, self.index.hashes_of(rows)))
        embedded = {number: vector for number, vector in stored.items() if vector is not None}
        usable = {number: vector for number, vector in embedded.items() if len(vector) == matrix.dimensions}
        if usable:
            matrix.put(rows[list(usable)], np.array(list(usable.values()), np.float32))
        matrix.loaded[rows[list(stored)]] = True
        self.has_wrong_size_vectors |= len(usable) < len(embedded)

    def _documents(self, node_ids: set[str]) -> dict[tuple[str, int], SearchDocument]:
        with self.database.read() as connection:
            found = search.documents(connection, self._space_id, node_ids)
        return {node: SearchDocument.loads(document) for node, document in found.items()}
