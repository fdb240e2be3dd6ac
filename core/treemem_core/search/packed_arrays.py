"""Joins the arrays of many blocks: their rows, their posting lists, and their nodes."""

import math
import mmap
import re
from typing import Any

import numpy as np

from treemem_core.search import blocks
from treemem_core.search.blocks import Block, packed_ids
from treemem_core.search.index import NodeLinks
from treemem_core.search.layout import Array, joined_ranges

_NODE_ID = re.compile("[0-9a-f]{24}")


def _reserve(shape: tuple[int, ...], dtype: Any) -> Array:
    """Returns an empty array in pages of its own, which take memory only once they are written to.

    numpy's would lie in the heap, or in huge pages, and so waste a fifth of what a large index needs.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, mmap.mmap(-1, size or 1, mmap.MAP_PRIVATE))


class GrowingArray:
    """Holds an array that is appended to in amortised constant time. `values` is a view of what it has."""

    def __init__(self, dtype: Any, capacity: int = 0, *item_shape: int) -> None:
        """Starts with room for `capacity` items. Room takes no memory until it is written to."""
        self._buffer = _reserve((capacity, *item_shape), dtype)
        self.values = self._buffer[:0]

    def __len__(self) -> int:
        return len(self.values)

    @property
    def size_bytes(self) -> int:
        """Returns the memory that the values take."""
        return int(self.values.strides[0] * len(self))

    def extend(self, more: Array) -> None:
        """Appends values, which must fit the array's type."""
        start, stop = len(self), len(self) + len(more)
        if stop > len(self._buffer):
            self._move(stop + stop // 2, self._buffer.dtype)
        self._buffer[start:stop] = more
        self.values = self._buffer[:stop]

    def extend_counts(self, more: Array) -> None:
        """Appends whole numbers that are not negative, and widens the array's type if they need that."""
        dtype = np.promote_types(self._buffer.dtype, np.min_scalar_type(int(more.max(initial=0))))
        if dtype != self._buffer.dtype:
            self._move(len(self._buffer), dtype)
        self.extend(more)

    def _move(self, capacity: int, dtype: Any) -> None:
        self._buffer = _reserve((max(capacity, len(self)), *self._buffer.shape[1:]), dtype)
        self._buffer[: len(self)] = self.values


class Column(GrowingArray):
    """Holds one value for each row, and takes no memory while they are all equal, as in many columns.

    While they are equal, `values` is read-only. Index it with brackets, since `take` would first copy it all.
    """

    _is_uniform = True

    def extend(self, more: Array) -> None:
        if not len(more):
            return
        if self._is_uniform:
            first = np.array(self.values[0] if len(self) else more[0], self._buffer.dtype)
            if (more == first).all():
                self.values = np.broadcast_to(first, len(self) + len(more))
                return
            self._is_uniform = False
            self._move(len(self._buffer), self._buffer.dtype)
        super().extend(more)


class PackedPostings:
    """Holds the posting lists of all blocks, sorted so that the lists of one key lie together."""

    # A run is a block, or a part of a huge one. Its rows count from its first, and so fit in 16 bits.
    _ROWS_PER_RUN = 2**16
    _RUN_BITS = 64 - blocks.KEY_BITS

    def __init__(self, row_capacity: int) -> None:
        # For each list: its key's hash followed by the number of its run, and where it lies in `_postings`.
        self._keys, self._spans = np.zeros(0, np.uint64), np.zeros((0, 2), np.int32)
        self._unsorted: list[tuple[Array, Array]] = []
        self._postings = GrowingArray(np.uint16, 40 * row_capacity)
        self._first_rows = GrowingArray(np.intp)

    @property
    def size_bytes(self) -> int:
        """Returns the memory that the lists take."""
        return self._keys.nbytes + self._spans.nbytes + self._postings.size_bytes

    def add(self, block: Block, first_row: int) -> None:
        """Appends a block's lists. They are not found until `sort` has been called."""
        keys, ends = block.posting_lists["key"], block.posting_lists["length"].cumsum()
        for start in range(0, len(block.rows), self._ROWS_PER_RUN):
            own = np.flatnonzero(block.postings // self._ROWS_PER_RUN == start // self._ROWS_PER_RUN)
            bounds = (len(self._postings) + np.searchsorted(own, np.append(0, ends))).astype(np.int32)
            run_keys = keys.astype(np.uint64) << self._RUN_BITS | len(self._first_rows)
            self._unsorted.append((run_keys, np.column_stack([bounds[:-1], np.diff(bounds)])))
            self._postings.extend(block.postings[own] - start)
            self._first_rows.extend(np.array([first_row + start]))

    def sort(self) -> None:
        """Merges the lists that have been added into the others."""
        if self._unsorted:
            keys, spans = map(np.concatenate, zip(*self._unsorted, strict=True))
            self._unsorted, order = [], np.argsort(keys)
            offsets = np.searchsorted(self._keys, keys[order])
            self._keys = np.insert(self._keys, offsets, keys[order])
            self._spans = np.insert(self._spans, offsets, spans[order], axis=0)

    def rows_with(self, key: str) -> Array:
        """Returns the rows of a key's lists, in order."""
        first, last_run = blocks.key_hash(key) << self._RUN_BITS, 2**self._RUN_BITS - 1
        lists = slice(*np.searchsorted(self._keys, np.array([first, first | last_run], np.uint64)))
        starts, counts = self._spans[lists].T
        rows: Array = self._first_rows.values[self._keys[lists] & last_run].repeat(counts)
        rows += self._postings.values.take(joined_ranges(starts, counts))
        return rows


class PackedNodes:
    """Numbers the nodes of all blocks. A node that has changed has several numbers, and the last counts."""

    def __init__(self, capacity: int) -> None:
        self._ids = GrowingArray(blocks.ID_TYPE, capacity)
        self._row_ends = GrowingArray(np.int32, capacity)
        self._row_ends.extend(np.zeros(1))
        self._links = GrowingArray(blocks.LINK_TYPE)
        self._linking_nodes = GrowingArray(np.int32)
        # The heads of the ids in order, and the number that counts for each.
        self._heads, self._numbers = np.zeros(0, np.int64), np.zeros(0, np.int32)
        self._sorted_count = 0

    @property
    def size_bytes(self) -> int:
        """Estimates the memory that the nodes and their links take."""
        return 28 * len(self._ids) + 21 * len(self._links)

    def add(self, block: Block) -> None:
        """Appends a block's nodes. They are not found until `replace_earlier` has been called."""
        self._linking_nodes.extend(len(self._ids) + block.links["node"])
        self._links.extend(block.links)
        self._ids.extend(block.nodes["id"])
        self._row_ends.extend(self._row_ends.values[-1] + block.nodes["row_count"].cumsum())

    def replace_earlier(self) -> Array:
        """Lets the nodes that have been added replace their earlier selves, and returns the rows of those."""
        added = self._ids.values["head"][self._sorted_count :].astype(np.int64)
        by_head = np.argsort(added).astype(np.int32)
        added = added[by_head]
        starts = np.flatnonzero(np.append(True, added[1:] != added[:-1])[: len(added)])
        heads, numbers = added[starts], self._sorted_count + np.maximum.reduceat(by_head, starts)
        is_replaced = np.ones(len(added), bool)
        is_replaced[numbers - self._sorted_count] = False
        offsets, is_known = self._find(heads)
        replaced = np.append(
            self._sorted_count + np.flatnonzero(is_replaced), self._numbers[offsets[is_known]]
        )
        self._numbers[offsets[is_known]] = numbers[is_known]
        self._heads = np.insert(self._heads, offsets[~is_known], heads[~is_known])
        self._numbers = np.insert(self._numbers, offsets[~is_known], numbers[~is_known])
        self._sorted_count = len(self._ids)
        return joined_ranges(*self._row_ranges(replaced))

    def id_of_row(self, row: int) -> str:
        """Returns the id of the node that a row belongs to."""
        return self._id_of(int(np.searchsorted(self._row_ends.values, np.int32(row), side="right")) - 1)

    def rows_of(self, node_id: str) -> range:
        """Returns a node's live rows."""
        number = self._number_of(node_id)
        return range(0) if number is None else range(*self._row_ends.values[number : number + 2].tolist())

    def ids_starting_with(self, prefix: str) -> list[str]:
        """Returns the ids that begin with some hexadecimal digits."""
        low, high = packed_ids(prefix.ljust(24, digit) for digit in "0f")["head"].tolist()
        numbers = self._numbers[
            np.searchsorted(self._heads, low) : np.searchsorted(self._heads, high, "right")
        ]
        return [node_id for node_id in map(self._id_of, numbers) if node_id.startswith(prefix)]

    def links_of(self, node_id: str) -> NodeLinks:
        """Returns a node's links."""
        if (number := self._number_of(node_id)) is None:
            return NodeLinks()
        start, stop = np.searchsorted(self._linking_nodes.values, np.array([number, number + 1], np.int32))
        links = [(link["kind"], link["to"].tobytes().hex()) for link in self._links.values[start:stop]]
        by_kind = dict(links)
        sources = tuple(to for kind, to in links if kind == blocks.SOURCE)
        return NodeLinks(by_kind.get(blocks.SUPERSEDED_BY), by_kind.get(blocks.CHANGED_BY), sources)

    def citations(self) -> tuple[Array, Array]:
        """Returns two parallel arrays: a fact's first row, which may be dead, and a live row of its turns."""
        is_source = self._links.values["kind"] == blocks.SOURCE
        offsets, is_known = self._find(self._links.values["to"]["head"][is_source].astype(np.int64))
        facts, fact_counts = self._row_ranges(self._linking_nodes.values[is_source][is_known])
        turns, counts = self._row_ranges(self._numbers[offsets[is_known]])
        counts = counts * (fact_counts > 0)
        return facts.repeat(counts), joined_ranges(turns, counts)

    def _find(self, heads: Array) -> tuple[Array, Array]:
        """Returns where each head stands or would stand among the sorted ones, and whether it is there."""
        offsets = np.searchsorted(self._heads, heads)
        is_known = offsets < len(self._heads)
        is_known[is_known] = self._heads[offsets[is_known]] == heads[is_known]
        return offsets, is_known

    def _number_of(self, node_id: str) -> int | None:
        if not _NODE_ID.fullmatch(node_id):
            return None
        offsets, is_known = self._find(packed_ids([node_id])["head"].astype(np.int64))
        number = int(self._numbers[offsets[0]]) if is_known[0] else None
        return number if number is not None and self._id_of(number) == node_id else None

    def _id_of(self, number: int) -> str:
        return self._ids.values[number : number + 1].tobytes().hex()

    def _row_ranges(self, numbers: Array) -> tuple[Array, Array]:
        """Returns the first row of each of these nodes, and its number of rows."""
        starts = self._row_ends.values[numbers]
        return starts, self._row_ends.values[numbers + 1] - starts
