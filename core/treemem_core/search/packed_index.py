"""An index of a cold or very large space. It is loaded from blocks, and ranks only an excerpt of its rows."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from cachetools import LRUCache

from treemem_core.search.blocks import PASSAGE_TYPE, Block
from treemem_core.search.document import Passage, SearchDocument
from treemem_core.search.index import (
    CODE_COLUMNS,
    ROW_TYPE,
    STATUS_COLUMNS,
    Index,
    NodeLinks,
    NodeVersion,
    to_days,
)
from treemem_core.search.layout import Array, Excerpt, Layout, RowOrder, Rows, shifted, sorted_live_rows
from treemem_core.search.name_links import MAX_MENTIONS
from treemem_core.search.packed_arrays import Column, GrowingArray, PackedNodes, PackedPostings
from treemem_core.search.scoring import Scores, constant_features

_SAMPLED_ROWS = 128
# Settling takes more memory for a moment than the rows do, so a huge space is settled a part at a time.
_MAX_UNSETTLED_ROWS = 150_000
_SCORED_AT_ONCE = 20_000
_CACHED_PASSAGES = 5000
# For each row's hash, order and constant score, and for the arrays that a search makes.
_OTHER_ROW_BYTES = 70
# Each write since the index was loaded adds a block of a few rows, with posting lists of its own.
_MAX_SMALL_BLOCKS = 1000
_SMALL_BLOCK_ROWS = 100
# These hold small whole numbers, and are stored in the narrowest type that has room for them.
_COUNT_COLUMNS = (*CODE_COLUMNS, "start", "stop", "length", "specifics")
# These are no `Column`: `live` is written to, and every search reads all of them, which is quicker this way.
_PLAIN_COLUMNS = ("live", *STATUS_COLUMNS)
_NO_PASSAGE = Passage(0, 0, "", 0, 0.0, False, [])
_LoadDocuments = Callable[[set[str]], Mapping[tuple[str, int], SearchDocument]]


class AllRows(Layout):
    """Gives each row its own number as its place, so that no column is copied. It knows no neighbours."""

    def __init__(self, columns: dict[str, Array]) -> None:
        self._by_place, self.size = columns, len(columns["live"])
        self.place_of = self.row_at = np.where(columns["live"], np.arange(self.size, dtype=np.int32), -1)

    @cached_property
    def latest_row(self) -> int:
        """Returns the row whose `at` is the latest."""
        return int(self["at"].argmax())

    def __getitem__(self, column: str) -> Array:
        return to_days(self["at"]) if column == "day" else self._by_place[column]


class _Excerpt(Layout):
    """Gives each column in its usual type, however narrowly the index stores it, if at all."""

    def _take(self, column: str) -> Array:
        if column == "day":
            return to_days(self["at"])
        values: Array = self._by_row[column][self.row_at]
        return values.astype(ROW_TYPE[column], copy=False)


class PackedIndex(Index):
    """Holds a space's rows in a fifth of the memory that a `MemoryIndex` takes, and none of its passages.

    Its layout is `all_rows` until `narrow` chooses an excerpt, and again after `widen`.

    Attributes:
        all_rows: The layout of the whole space.
        missed_rows: The rows outside the excerpt that a link has led to since `narrow`.
    """

    def __init__(self, load_documents: _LoadDocuments, capacity: int = 0) -> None:
        """Starts an empty index, with room for `capacity` rows.

        `load_documents` reads the few documents whose passages are asked for, given their nodes' ids, and
        returns them by id and version.
        """
        super().__init__()
        self._load_documents = load_documents
        self._growing_columns: dict[str, GrowingArray] = {
            name: (GrowingArray if name in _PLAIN_COLUMNS else Column)(
                np.uint8 if name in _COUNT_COLUMNS else values.dtype, capacity
            )
            for name, values in self.columns.items()
            if name != "day"
        }
        self._nodes, self._postings = PackedNodes(capacity), PackedPostings(capacity)
        self._hashes = GrowingArray(PASSAGE_TYPE["hash"], capacity)
        self._versions, self._periods = GrowingArray(np.uint8, capacity), GrowingArray(np.int32, 0, 3)
        self._constant_scores = GrowingArray(np.float32, capacity)
        self._branches: dict[str | None, int] = {None: 0}  # `Layout` takes 0 for no branch
        self._small_blocks = self._loaded_rows = 0
        self._cached_passages: LRUCache[int, Passage] = LRUCache(_CACHED_PASSAGES)
        self._order = RowOrder(self.columns, np.zeros(0, np.int32))
        self.settle()

    @property
    def size_bytes(self) -> int:
        names = len(self.codes) + len(self._branches) + len(self.paths) + 2 * len(self.subjects)
        arrays = [column.size_bytes for column in self._growing_columns.values()]
        arrays += [self._nodes.size_bytes, self._postings.size_bytes, _OTHER_ROW_BYTES * self.row_count]
        return 2000 + sum(arrays) + 150 * (names + sum(map(len, self.comparables.values())))

    @property
    def needs_reloading(self) -> bool:
        """Goes only by what has been added since the first load, which a reload would repeat."""
        has_doubled = self.row_count > 2 * self._loaded_rows
        return self._small_blocks > _MAX_SMALL_BLOCKS or (has_doubled and super().needs_reloading)

    @property
    def layout(self) -> Layout:
        return self._layout

    @property
    def extracted_pairs(self) -> tuple[Array, Array]:
        return self._extracted_pairs

    @property
    def mentioned_periods(self) -> Array:
        return self._periods.values

    @property
    def live_count(self) -> int:
        """Returns the number of live rows."""
        return self._order.size

    @property
    def constant_scores(self) -> Array:
        """Returns, for each row, the part of its score that is the same for every query."""
        return self._constant_scores.values

    def add(self, block: Block) -> None:
        """Appends a block, whose nodes replace their earlier selves. Call `settle` after the last one."""
        first_row, names = len(self._hashes), block.names
        for name, column in self._growing_columns.items():
            extend = column.extend_counts if name in _COUNT_COLUMNS else column.extend
            extend(self._codes_in(block, name) if name in CODE_COLUMNS else block.rows[name])
        self._hashes.extend(block.passages["hash"])
        self._versions.extend_counts(block.passages["version"])
        self._periods.extend(block.periods.reshape(-1, 3) + np.array([first_row, 0, 0]))
        self._nodes.add(block)
        self._postings.add(block, first_row)
        self._small_blocks += len(block.rows) < _SMALL_BLOCK_ROWS
        for speaker in names["speakers"]:
            self._add_speaker(speaker)
        for subject in names["subjects"]:
            self._add_subject(subject)
        for field, values in names["comparables"].items():
            self.comparables[field] += [(first_row + row, value) for row, value in values]
        if len(self._hashes) > self.row_count + _MAX_UNSETTLED_ROWS:
            self.settle()

    def settle(self) -> None:
        """Works out what depends on all blocks: the dead rows, the order, and the facts' turns."""
        self.columns = {name: column.values for name, column in self._growing_columns.items()}
        self._postings.sort()
        live = self.columns["live"]
        live[self._nodes.replace_earlier()] = False
        self._order = RowOrder(self.columns, sorted_live_rows(self.columns, self._order))
        branches = self.columns["branch"][self._order.row_at]
        self._branch_starts = np.flatnonzero(branches != shifted(branches, 1))
        facts, turns = self._nodes.citations()
        self._citations = facts[live[facts]], turns[live[facts]]
        self._chain_ends = {}
        self.all_rows = AllRows(self.columns)
        self.widen()
        self._score_new_rows()

    def end_first_load(self) -> None:
        """Notes that the index now has what the store has."""
        self._small_blocks, self._loaded_rows = 0, self.row_count

    def widen(self) -> None:
        """Makes the whole space the layout."""
        self._layout: Layout = self.all_rows
        self._extracted_pairs = self._citations
        self._posting_lists: dict[str, Array] = {}
        self.missed_rows: set[int] = set()

    def narrow(self, rows: Array, reach: int) -> None:
        """Makes an excerpt the layout: these rows, their facts or turns, and all within `reach` places."""
        facts, turns = self._citations
        if len(facts):
            rows = np.concatenate([rows, turns[np.isin(facts, rows, kind="table")]])
        rows = self.around(rows, reach)
        if len(facts):
            own_facts = facts[np.isin(turns, rows, kind="table")]
            cited = turns[np.isin(facts, np.concatenate([rows, own_facts]), kind="table")]
            rows = np.concatenate([rows, own_facts, cited])
        self._layout = self._excerpt(rows)
        facts, turns = self._layout.place_of[facts], self._layout.place_of[turns]
        has_both = (facts >= 0) & (turns >= 0)
        self._extracted_pairs = facts[has_both], turns[has_both]
        self.missed_rows = set()

    def around(self, rows: Array, reach: int) -> Array:
        """Returns some live rows, and those that lie within `reach` places of them. Rows may repeat."""
        places = self._order.place_of[rows][:, None] + np.arange(-reach, reach + 1, dtype=np.int32)
        return self._order.row_at.take(places.ravel(), mode="clip")

    def node_at(self, place: int) -> NodeVersion:
        row = self.layout.row_at.item(place)
        return NodeVersion(self._nodes.id_of_row(row), self._versions.values.item(row))

    def passages_at(self, places: Iterable[int]) -> dict[int, Passage]:
        """Reads passages from the store. That of a version which is not the current one has no terms."""
        rows = {place: self.layout.row_at.item(place) for place in places}
        found = {row: self._cached_passages.get(row) for row in rows.values()}
        if missing := {row: self._nodes.id_of_row(row) for row, passage in found.items() if not passage}:
            documents = self._load_documents(set(missing.values()))
            for row, node_id in missing.items():
                span = self.columns["start"].item(row), self.columns["stop"].item(row)
                document = documents.get((node_id, self._versions.values.item(row)))
                passages = document.passages if document else []
                found[row] = next((one for one in passages if (one.start, one.stop) == span), None)
                self._cached_passages[row] = found[row] or _NO_PASSAGE
        return {place: found[row] or _NO_PASSAGE for place, row in rows.items()}

    def hashes_of(self, rows: Array) -> list[bytes]:
        return list(self._hashes.values[rows].tolist())

    def places_of_nodes(self, node_ids: Iterable[str]) -> Array:
        rows = [row for node_id in node_ids for row in self.rows_of(node_id)]
        self.missed_rows.update(row for row in rows if self.layout.place_of.item(row) < 0)
        return self.layout.places(rows)

    def rows_of(self, node_id: str) -> range:
        return self._nodes.rows_of(node_id)

    def _rows_with(self, key: str) -> Rows:
        if key not in self._posting_lists:
            self._posting_lists[key] = self._postings.rows_with(key)
        return self._posting_lists[key]

    def _ids_starting_with(self, prefix: str) -> list[str]:
        return self._nodes.ids_starting_with(prefix)

    def _links_of(self, node_id: str) -> NodeLinks:
        return self._nodes.links_of(node_id)

    def _linked_places(self, rows: Rows) -> list[int]:
        """Notes the rows that the excerpt lacks. Of many it gives none, or a few would seem rare."""
        live_rows = self.all_rows.places(rows)
        places = self.layout.places(live_rows)
        if len(places) < len(live_rows):
            if len(live_rows) > MAX_MENTIONS:
                return []
            self.missed_rows.update(live_rows.tolist())
        return list(places.tolist())

    def _codes_in(self, block: Block, column: str) -> Array:
        """Returns one of a block's columns of codes, with this index's codes in place of the block's.

        Branches and paths are many, so they are numbered apart. That keeps the other columns' codes small.
        """
        own_codes: dict[str, dict[Any, int]] = {"branch": self._branches, "path": self.paths}
        codes = own_codes.get(column, self.codes)
        used, offsets = np.unique(block.rows[column], return_inverse=True)
        names = (block.names["codes"][code] for code in used)
        return np.array([codes.setdefault(name, len(codes)) for name in names], np.int32)[offsets]

    def _excerpt(self, rows: Array) -> Layout:
        """Lays out these rows, together with an even sample of the space."""
        order = self._order
        step = order.size // _SAMPLED_ROWS | 1  # odd, so that it takes both sides of a dialogue
        sample = order.row_at[::step]
        places = np.sort(order.place_of[np.concatenate([rows, self.around(sample, 1)])])
        places = places[np.diff(places, prepend=-1) > 0]
        branch_starts = self._branch_starts[np.searchsorted(self._branch_starts, places, side="right") - 1]
        row_at = order.row_at[places].astype(np.intp)
        return _Excerpt(self.columns, row_at, Excerpt(places - branch_starts, places % step == 0, order.size))

    def _score_new_rows(self) -> None:
        """Works out the constant scores of the rows that have been added, and of their neighbours again."""
        first_row = len(self._constant_scores)
        self._constant_scores.extend(np.zeros(self.row_count - first_row, np.float32))
        new_rows = self._order.row_at[self._order.row_at >= first_row]
        for start in range(0, len(new_rows), _SCORED_AT_ONCE):
            rows = new_rows[start : start + _SCORED_AT_ONCE]
            layout, changed = self._excerpt(self.around(rows, 2)), self.around(rows, 1)
            scores = Scores(constant_features(layout), layout["live"]).total()
            self._constant_scores.values[changed] = scores[layout.place_of[changed]]
