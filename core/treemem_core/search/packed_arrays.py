"""Joins the arrays of many blocks: their rows, their posting lists, and their nodes."""

import re
from typing import Any

import numpy as np

from treemem_core.search import blocks
from treemem_core.search.blocks import Block, packed_ids
from treemem_core.search.index import NodeLinks
from treemem_core.search.layout import Array, joined_ranges

_NODE_ID = re.compile("[0-9a-f]{24}")


class GrowingArray:
    """Holds an array that is appended to in amortised constant time. `values` is a view of what it has."""

    def __init__(self, dtype: Any, capacity: int = 0, *item_shape: int) -> None:
        """Starts with room for `capacity` items. Room takes no memory until it is written to."""
        self._buffer: Array = np.empty((capacity, *item_shape), dtype)
        self.values = self._buffer[:0]

    def __len__(self) -> int:
        return len(self.values)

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
        self._buffer = np.empty((capacity, *self._buffer.shape[1:]), dtype)
        self._buffer[: len(self)] = self.values


class PackedPostings:
    """Holds the posting lists of all blocks, and finds a key's lists in all of them with one search."""

    _ROWS_PER_RUN = 2**16

    def __init__(self, row_capacity: int) -> None:
        # A list's key is the number of its run, and then its hash, so that appending keeps the keys in order.
        self._keys = GrowingArray(np.int64, 2 * row_capacity)
        self._ends = GrowingArray(np.int32, 2 * row_capacity)
        self._ends.extend(np.zeros(1))
        # A run is a block, or a part of a huge one. Its rows count from its first, and so fit in 16 bits.
        self._postings = GrowingArray(np.uint16, 40 * row_capacity)
        self._first_rows = GrowingArray(np.intp)

    @property
    def size_bytes(self) -> int:
        """Returns the memory that the lists take."""
        return sum(array.values.nbytes for array in (self._keys, self._ends, self._postings))

    def add(self, block: Block, first_row: int) -> None:
        """Appends a block's lists."""
        keys, ends = block.posting_lists["key"], block.posting_lists["length"].cumsum()
        for start in range(0, len(block.rows), self._ROWS_PER_RUN):
            own = np.flatnonzero(block.postings // self._ROWS_PER_RUN == start // self._ROWS_PER_RUN)
            self._keys.extend(len(self._first_rows) << blocks.KEY_BITS | keys)
            self._ends.extend(len(self._postings) + np.searchsorted(own, ends))
            self._postings.extend(block.postings[own] - start)
            self._first_rows.extend(np.array([first_row + start]))

    def rows_with(self, key: str) -> Array:
        """Returns the rows of a key's lists, in order."""
        wanted = np.arange(len(self._first_rows)) << blocks.KEY_BITS | blocks.key_hash(key)
        offsets = np.searchsorted(self._keys.values, wanted)
        runs = np.flatnonzero(offsets < len(self._keys))
        runs = runs[self._keys.values[offsets[runs]] == wanted[runs]]
        starts = self._ends.values[offsets[runs]]
        counts = self._ends.values[offsets[runs] + 1] - starts
        rows: Array = self._first_rows.values[runs].repeat(counts)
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
