"""The hot tier: the indexes of recently searched spaces. Each is brought up to date before it is used."""

import threading
import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import numpy as np

from treemem_core.search.index import Index
from treemem_core.search.layout import Array
from treemem_core.search.loading import changed_nodes
from treemem_core.search.matrix import Matrix
from treemem_core.store import search, vectors
from treemem_core.store.database import Connection, Database
from treemem_core.store.search import Version
from treemem_core.store.tables import space_id

# An index learns of an erasure at its next search, so it must not wait for that for ever.
IDLE_SECONDS = 3600
_CHUNK = 5000


class CachedIndex:
    """Use it only with `lock` held. If `dated`, it also holds what is no longer true."""

    def __init__(self, database: Database, tenant: str, name: str, dated: bool, room: int) -> None:
        self.lock = threading.Lock()
        self.index = Index()
        self.searched = time.monotonic()
        self.misfits = False
        """Whether some stored vectors are of another size than their model now gives."""
        self._database, self._tenant, self._id = database, tenant, space_id(tenant, name)
        self._dated, self._room = dated, room
        self._generation, self._revision = "", 0
        self._matrices: dict[str, Matrix] = {}
        self._changed_to: str | None = None

    @property
    def bytes(self) -> int:
        return self.index.bytes + sum(matrix.bytes for matrix in self._matrices.values())

    def catch_up(self, seen: Version) -> None:
        self.searched = time.monotonic()
        if (seen.generation, seen.revision) == (self._generation, self._revision):
            return
        with self._database.read() as connection:
            now = search.version(connection, self._id)
            if now.generation != self._generation or now.revision < self._revision or self.index.mostly_dead:
                self.index, self._matrices, self._revision = Index(), {}, 0
            self._generation = ""  # if this fails halfway, the next call starts afresh
            changed = changed_nodes(connection, self._id, self._revision, self._dated)
            while nodes := list(islice(changed, _CHUNK)):
                self.index.put(nodes)
            self._generation, self._revision = now.generation, now.revision

    def models(self, configured: str, seen: Version) -> list[str]:
        """Best first. In a change of model, a space keeps to the old until the new has as much of it."""
        others = [model for model in seen.embedders if model != configured]
        if not others or self._changed_to == configured:
            return [configured]
        hashes = [self.index.hashes[row] for row in self.index.layout.row]
        with self._database.read() as connection:
            counts = {m: vectors.count(connection, self._tenant, m, hashes) for m in (configured, *others)}
        best = max(counts, key=counts.__getitem__)
        self._changed_to = configured if counts[configured] == len(hashes) else None
        return list(dict.fromkeys([best, configured]))

    def cosines(self, model: str, vector: Array) -> Array:
        """By place in the layout, and NaN where there is no vector."""
        rows, count = self.index.layout.row, len(self.index.nodes)
        if Matrix.bytes_for(count, len(vector)) > self._room:  # too large to hold, so Postgres scans it
            self._matrices = {}
            with self._database.read() as connection:
                hashes = [self.index.hashes[row] for row in rows]
                return vectors.cosines(connection, self._tenant, model, hashes, vector)
        if model not in self._matrices or self._matrices[model].size != len(vector):
            self._matrices, self.misfits = {model: Matrix(len(vector))}, False
        matrix = self._matrices[model]
        matrix.grow(count)
        if len(awaited := rows[~matrix.dealt_with.take(rows)]):
            with self._database.read() as connection:
                for start in range(0, len(awaited), _CHUNK):
                    self._load(connection, model, matrix, awaited[start : start + _CHUNK])
        return matrix.cosines(vector, count).take(rows)

    def _load(self, connection: Connection, model: str, matrix: Matrix, rows: Array) -> None:
        stored = dict(vectors.load(connection, self._tenant, model, [self.index.hashes[row] for row in rows]))
        made = {number: vector for number, vector in stored.items() if vector is not None}
        if fitting := {number: vector for number, vector in made.items() if len(vector) == matrix.size}:
            matrix.put(rows[[*fitting]], np.array([*fitting.values()], np.float32))
        matrix.dealt_with[rows[[*stored]]] = True
        self.misfits |= len(fitting) < len(made)


class IndexCache:
    """Holds about `room` bytes, and lets go of the spaces that were searched longest ago."""

    def __init__(self, database: Database, room: int) -> None:
        self._database, self._room = database, room
        self._spaces: OrderedDict[tuple[str, str, bool], tuple[CachedIndex, int]] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    @contextmanager
    def space(self, tenant: str, name: str, dated: bool) -> Iterator[CachedIndex]:
        """The space is weighed afterwards, since a search may make its index larger."""
        key = tenant, name, dated
        with self._lock:
            if key not in self._spaces:
                self._spaces[key] = CachedIndex(self._database.of(tenant), *key, self._room // 2), 0
            self._spaces.move_to_end(key)
            space = self._spaces[key][0]
        try:
            yield space
        finally:
            self._weigh(key)

    def speakers(self, tenant: str, name: str, dated: bool) -> frozenset[str] | None:
        """As last seen, or None if nothing of the space is held. It waits for no search."""
        held = self._spaces.get((tenant, name, dated))
        return frozenset(held[0].index.speakers) if held and held[0].index.nodes else None

    def drop_idle(self) -> None:
        with self._lock:
            for key, (space, size) in list(self._spaces.items()):
                if time.monotonic() - space.searched > IDLE_SECONDS:
                    del self._spaces[key]
                    self._bytes -= size

    def _weigh(self, key: tuple[str, str, bool]) -> None:
        with self._lock:
            if held := self._spaces.get(key):
                space, before = held
                self._spaces[key] = space, (size := space.bytes)
                self._bytes += size - before
            while self._bytes > self._room and len(self._spaces) > 1:
                self._bytes -= self._spaces.popitem(last=False)[1][1]
