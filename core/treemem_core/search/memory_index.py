"""An index that has all of a space's terms and passages in memory, and ranks every one of them."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from typing import Any
from zlib import crc32

import numpy as np

from treemem_core.languages.terms import normalize
from treemem_core.search.document import Passage, SearchDocument
from treemem_core.search.index import (
    ROW_TYPE,
    Index,
    IndexEntry,
    NodeLinks,
    NodeVersion,
    facet_key,
    key_facet,
    subject_key,
    to_day,
    to_microseconds,
)
from treemem_core.search.layout import Array, Layout, Rows, joined_ranges, sorted_live_rows
from treemem_core.tree.episodes import is_episode_or_page, shown_type
from treemem_schemas import ids

ROW_BYTES = 1500
"""About how much memory a row takes, without its postings and its vector."""
# Of the turns that a fact was extracted from, the index links it to the latest few.
_MAX_SOURCES = 3
_NO_LINKS = NodeLinks()


class MemoryIndex(Index):
    """Takes in nodes one by one, as they change.

    Attributes:
        nodes: For each row, its node.
        hashes: For each row, the hash of its passage.
        posting_lists: The rows that have each term, facet and subject.
        links: The links of each node that has any.
    """

    def __init__(self) -> None:
        super().__init__()
        self.nodes: list[NodeVersion] = []
        self.hashes: list[bytes] = []
        self.posting_lists: dict[str, array[int]] = defaultdict(lambda: array("i"))
        self.links: dict[str, NodeLinks] = {}
        self._passages: list[Passage] = []
        self._periods = array("q")
        self._rows_of_node: dict[str, range] = {}
        self._posting_count = 0
        self._comparable_count = 0
        # The links from extracted facts to their sources, kept flat so numpy can follow them all at once.
        self._source_numbers: dict[str, int] = {}
        self._source_rows = array("i")  # for each source's number: its first row, and its count of rows
        self._citations = array("i")  # pairs of a fact's first row and a source's number
        # These are worked out on first use after each `put`.
        self._layout: Layout | None = None
        self._layout_is_stale = False
        self._extracted_pairs: tuple[Array, Array] | None = None

    @property
    def size_bytes(self) -> int:
        postings = 5 * self._posting_count + 200 * len(self.posting_lists)
        return 2000 + ROW_BYTES * len(self.nodes) + postings + 150 * self._comparable_count

    @property
    def layout(self) -> Layout:
        if self._layout is None or self._layout_is_stale:
            self._layout = Layout(self.columns, sorted_live_rows(self.columns, self._layout))
            self._layout_is_stale = False
        return self._layout

    @property
    def extracted_pairs(self) -> tuple[Array, Array]:
        if self._extracted_pairs is None:
            facts, sources = np.array(self._citations, np.intp).reshape(-1, 2).T
            firsts, counts = np.array(self._source_rows, np.intp).reshape(-1, 2)[sources].T
            counts = counts * self.columns["live"][facts]
            place_of = self.layout.place_of
            self._extracted_pairs = place_of[facts.repeat(counts)], place_of[joined_ranges(firsts, counts)]
        return self._extracted_pairs

    @property
    def mentioned_periods(self) -> Array:
        return np.array(self._periods, np.int64).reshape(-1, 3)

    def put(self, entries: list[IndexEntry]) -> None:
        """Adds, replaces or removes nodes. A node may be listed only once."""
        if not entries:
            return
        new_rows: list[tuple[Any, ...]] = []
        for entry in entries:
            if old_rows := self._rows_of_node.pop(entry.id, None):
                self.columns["live"][old_rows.start : old_rows.stop] = False
            self._update_links(entry)
            if entry.document:
                first_row = len(self.nodes)
                for version in (entry, *entry.past):
                    if version.document:
                        new_rows += self._add_rows(version, version.document)
                self._rows_of_node[entry.id] = range(first_row, len(self.nodes))
        for entry in entries:
            self._update_citations(entry.id)
        added = np.array(new_rows, ROW_TYPE)
        self.columns = {name: np.concatenate([old, added[name]]) for name, old in self.columns.items()}
        self._layout_is_stale, self._extracted_pairs, self._chain_ends = True, None, {}

    def node_at(self, place: int) -> NodeVersion:
        return self.nodes[int(self.layout.row_at[place])]

    def passages_at(self, places: Iterable[int]) -> dict[int, Passage]:
        return {place: self._passages[self.layout.row_at.item(place)] for place in places}

    def hashes_of(self, rows: Array) -> list[bytes]:
        return [self.hashes[row] for row in rows.tolist()]

    def _rows_with(self, key: str) -> Rows:
        return self.posting_lists.get(key, ())

    def rows_of(self, node_id: str) -> range:
        return self._rows_of_node.get(node_id, range(0))

    def _ids_starting_with(self, prefix: str) -> list[str]:
        return [id for id in self._rows_of_node if id.startswith(prefix)]

    def _links_of(self, node_id: str) -> NodeLinks:
        return self.links.get(node_id, _NO_LINKS)

    def _update_links(self, entry: IndexEntry) -> None:
        """Replaces what is known of a node's successor and sources."""
        self.links.pop(entry.id, None)
        changed_by = None if entry.superseded_by else entry.changed_by
        sources = tuple(entry.sources[-_MAX_SOURCES:]) if entry.is_extracted else ()
        if entry.superseded_by or changed_by or sources:
            self.links[entry.id] = NodeLinks(entry.superseded_by, changed_by, sources)

    def _update_citations(self, node_id: str) -> None:
        """Records what a changed node cites, and where its rows and those of its sources lie."""
        sources = self._links_of(node_id).sources if node_id in self._rows_of_node else ()
        for source in sources:
            if source not in self._source_numbers:
                self._source_numbers[source] = len(self._source_numbers)
                self._source_rows.extend((0, 0))
            self._citations.extend((self._rows_of_node[node_id].start, self._source_numbers[source]))
        for id in (node_id, *sources):
            if id in self._source_numbers:
                rows, offset = self.rows_of(id), 2 * self._source_numbers[id]
                self._source_rows[offset], self._source_rows[offset + 1] = rows.start, len(rows)

    def _add_rows(self, entry: IndexEntry, document: SearchDocument) -> list[tuple[Any, ...]]:
        """Adds one version's passages to the posting lists, and returns their values for the columns."""
        speaker = normalize(document.speaker).strip() if document.speaker else None
        if speaker:
            self._add_speaker(speaker)
        is_document = entry.layer == "observation" and entry.role is None and ids.is_in_document(entry.path)
        is_turn = entry.layer == "observation" and not is_document
        is_overview = entry.overview is not None or is_episode_or_page(entry)
        is_outdated = entry.valid_until is not None or entry.changed_by is not None
        # An order that its writer did not flag is searched as if it were quarantined already.
        is_held = entry.status == "quarantined" or (document.holds_order and entry.screening != "approved")
        statuses = (entry.status == "superseded", entry.status == "archived", is_held)
        flags = (True, is_turn, entry.role == "assistant", entry.is_extracted, is_outdated, *statuses)
        # No name has a NUL, so these two cannot be taken for one.
        branch = f"{is_turn}\0\0{entry.session}" if entry.session else f"{is_turn}\0{entry.path}"
        voice = f"\0{entry.role}\0{speaker or ''}"
        names = branch, voice, speaker, shown_type(entry), entry.task, entry.agent, entry.path
        codes = [self.codes.setdefault(name, len(self.codes)) for name in names]
        self.paths[entry.path] = self.codes[entry.path]
        created = entry.created_position.epoch << 48 | entry.created_position.offset
        fingerprint = document.fingerprint ^ crc32(
            repr((entry.key, entry.task, entry.status == "merged")).encode()
        )
        ends = [to_day(end) if end else np.inf for end in (entry.expires_at, entry.valid_until)]
        times = to_microseconds(entry.at), to_day(entry.at), *ends

        facets = [*document.facets, key_facet(entry.key)] if entry.key else document.facets

        values = []
        for row, passage in enumerate(document.passages, start=len(self.nodes)):
            terms = passage.terms.split()
            keys = [*terms, *passage.other_terms.split(), *map(facet_key, facets)]
            if passage.subject_terms:
                self._add_subject(passage.subject_terms)
                keys.append(subject_key(passage.subject_terms.split()))
            for key in keys:
                self.posting_lists[key].append(row)
            for field, value in document.comparables.items():
                self.comparables[field].append((row, value))
            for first, end in passage.periods:
                self._periods.extend((row, first, end))
            self._posting_count += len(keys)
            self._comparable_count += len(document.comparables)
            measures = (passage.start, passage.stop, len(terms), passage.specifics, passage.questioning)
            kinds = (is_overview, is_document, passage.timed, passage.is_fragment, passage.is_telling)
            values.append((*flags, *kinds, *codes, *measures, created, fingerprint, *times))
        self.nodes += [NodeVersion(entry.id, entry.version)] * len(values)
        self._passages += document.passages
        self.hashes += entry.hashes
        return values
