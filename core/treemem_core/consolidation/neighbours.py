"""Finds, for each changed remark, a bounded number of others to compare it with."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from treemem_core.consolidation.remarks import LATEST_KEY, Remark, load_remarks
from treemem_core.consolidation.store import Store
from treemem_core.models.calibration import Floats

_NEWEST_PER_KEY = 20
# A remark is compared by meaning with this many of the latest, and by its words with remarks of any age.
_LATEST_BY_MEANING = 2000
_CLOSEST = 8
_MIN_COSINE = 0.6


class Neighbours:
    """Holds one pass's changed remarks, and reads their neighbours as they are needed."""

    def __init__(self, store: Store, changed: list[Remark]) -> None:
        """The keys of the `changed` remarks must have been stored."""
        self.changed = changed
        self._store = store
        self._remarks: dict[str, Remark | None] = {remark.node.id: remark for remark in changed}
        keys = {key for remark in changed for key in remark.keys} - {LATEST_KEY}
        self._ids_by_key = store.ids_with_keys(keys, _NEWEST_PER_KEY) if keys else {}
        self._vectors: dict[str, Floats] = store.vectors([one.node.id for one in changed if one.word_keys])
        self._ids_by_meaning = self._closest_by_meaning() if self._vectors else {}

    def load(self, node_ids: Iterable[str]) -> list[Remark]:
        """Returns those of the nodes that are remarks, in the order given."""
        wanted = list(dict.fromkeys(node_ids))
        if missing := [node_id for node_id in wanted if node_id not in self._remarks]:
            loaded = load_remarks(self._store, missing)
            self._remarks |= {node_id: loaded.get(node_id) for node_id in missing}
            self._vectors |= self._store.vectors(loaded.keys() - self._vectors.keys())
        return [remark for node_id in wanted if (remark := self._remarks[node_id])]

    def reload(self) -> None:
        """Forgets the nodes that have been read, because events have changed some of them."""
        self._remarks.clear()
        self.changed = self.load(remark.node.id for remark in self.changed)

    def with_keys(self, remark: Remark, keys: set[int]) -> list[Remark]:
        """Returns the newest other remarks that have one of these keys of a changed remark."""
        node_ids = (node_id for key in sorted(keys) for node_id in self._ids_by_key.get(key, ()))
        return [other for other in self.load(node_ids) if other is not remark]

    def closest(self, remark: Remark) -> list[Remark]:
        """Returns the remarks closest to a changed one in meaning, and those that share most of its words."""
        return [other for other in self.load(self._close_ids(remark)) if other.word_keys]

    def all_closest(self) -> list[Remark]:
        """Returns the `closest` of every changed remark, which takes fewer queries than asking for each."""
        return self.load(node_id for remark in self.changed for node_id in self._close_ids(remark))

    def cosine(self, first: Remark, second: Remark) -> float | None:
        """Returns the cosine of two remarks, or None if one has no vector."""
        one, other = self._vectors.get(first.node.id), self._vectors.get(second.node.id)
        return None if one is None or other is None else float(one @ other)

    def _close_ids(self, remark: Remark) -> list[str]:
        shared: Counter[str] = Counter()
        for key in sorted(remark.word_keys):
            node_ids = self._ids_by_key.get(key, [])
            for node_id in node_ids:
                shared[node_id] += _NEWEST_PER_KEY // len(node_ids)  # a rare word counts for more
        shared.pop(remark.node.id, None)
        by_words = [node_id for node_id, _ in shared.most_common(_CLOSEST)]
        return [*self._ids_by_meaning.get(remark.node.id, ()), *by_words]

    def _closest_by_meaning(self) -> dict[str, list[str]]:
        changed_ids = list(self._vectors)
        latest = self._store.ids_with_keys([LATEST_KEY], _LATEST_BY_MEANING).get(LATEST_KEY, [])
        self._vectors |= self._store.vectors(set(latest) - self._vectors.keys())
        all_ids = sorted(self._vectors)
        matrix = np.array([self._vectors[node_id] for node_id in all_ids])
        closest = {}
        for node_id in changed_ids:
            cosines = matrix @ self._vectors[node_id]
            best = np.argsort(-cosines, kind="stable")[: _CLOSEST + 1]
            closest[node_id] = [
                all_ids[i] for i in best if cosines[i] >= _MIN_COSINE and all_ids[i] != node_id
            ]
        return closest
