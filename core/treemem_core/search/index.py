"""An inverted index of one space's nodes, in memory, with one row of numpy columns for each passage."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from treemem_core.languages.names import name_terms
from treemem_core.languages.terms import normalize
from treemem_core.search.document import Passage, SearchDocument
from treemem_core.search.layout import Array, Layout
from treemem_core.tree.episodes import is_episode_or_page, shown_type
from treemem_schemas import ids
from treemem_schemas.citations import cited_prefix
from treemem_schemas.position import Position

_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_STATUS_COLUMNS = ("superseded", "archived", "quarantined")
# The columns, in the order in which `Index._add_rows` fills them.
_ROW_TYPE = np.dtype(
    # A row is `live` until its node changes. A `turn` is an observation, a `reply` is the assistant's, an
    # `outdated` node is superseded or probably changed, and a `timed` passage says when something happened.
    # An `overview`, like an episode, only repeats other nodes, and a `document`'s passage is no turn.
    # `Passage` explains `fragment` and `telling`.
    [(name, "?") for name in ("live", "turn", "reply", "extracted", "outdated", *_STATUS_COLUMNS)]
    + [(name, "?") for name in ("overview", "document", "timed", "fragment", "telling")]
    # Codes from `Index.code_of`. A `branch` is a session or a path, and a `voice` is a speaker with a role.
    + [(name, "i4") for name in ("branch", "voice", "speaker", "type", "task", "agent", "path")]
    # Fields of `Passage`. Its `length` is its number of terms.
    + [("start", "i4"), ("stop", "i4"), ("length", "f4"), ("specifics", "f4"), ("questioning", "f4")]
    # The position that created the node, as one number; a hash of what it says; its `at` in microseconds.
    + [("created", "i8"), ("fingerprint", "i8"), ("at", "i8")]
    # Its `at`, `expires_at` and `valid_until` in days, with infinity for never.
    + [(name, "f8") for name in ("day", "expires", "until")]
)
# Of the turns that a fact was extracted from, the index links it to the latest few.
_MAX_SOURCES = 3
# Each link to a probable change is a guess, so only this many in a row are followed.
_MAX_GUESSES = 3


def to_day(moment: datetime) -> float:
    """Returns the ordinal of a moment's day in UTC, with the time of day as a fraction."""
    return _UNIX_EPOCH.toordinal() + moment.timestamp() / 86400


def to_microseconds(moment: datetime) -> int:
    """Returns a moment as exact Unix time."""
    return (moment - _UNIX_EPOCH) // timedelta(microseconds=1)


def _is_listed(row: int, posting_list: Sequence[int]) -> bool:
    """Searches a posting list, which is sorted because rows are only appended."""
    offset = bisect_left(posting_list, row)
    return offset < len(posting_list) and posting_list[offset] == row


def _key_facet(key: str) -> str:
    return f"key:{key.casefold()}"


class IndexEntry(NamedTuple):
    """Holds a node as the index receives it. All but the last three fields are those of `NodeState`."""

    id: str
    version: int
    created_position: Position
    layer: str
    type: str
    key: str | None
    task: str | None
    agent: str | None
    path: str
    session: str | None
    role: str | None
    at: datetime
    expires_at: datetime | None
    status: str
    valid_until: datetime | None
    superseded_by: str | None
    changed_by: str | None
    sources: list[str]
    overview: str | None
    screening: str | None
    is_extracted: bool
    document: SearchDocument | None
    """None if the node must not be found, which takes it out of the index."""
    hashes: list[bytes]
    """The hash of each passage, under which its vector is stored."""
    past: tuple["IndexEntry", ...]
    """Its earlier versions, if the index serves searches of the past."""


class NodeVersion(NamedTuple):
    """Names the version of a node that a row belongs to."""

    id: str
    version: int


class Index:
    """Holds a space's passages. Rows are only appended: those of a node that changes are marked as dead.

    Searches work on places, not rows, as layout.py explains. The class is not safe for threads.

    Attributes:
        nodes: For each row, its node.
        hashes: For each row, the hash of its passage.
        mentioned_periods: A flat run of triples: a row, and the first day and end of a period that it names.
        speakers: The normalised name of everyone who has spoken.
        speaker_terms: The terms of those names.
        paths: The path of every branch that has had a node.
    """

    def __init__(self) -> None:
        self.nodes: list[NodeVersion] = []
        self.hashes: list[bytes] = []
        self.mentioned_periods = array("q")
        self.speakers: set[str] = set()
        self.speaker_terms: set[str] = set()
        self.paths: set[str] = set()
        self._passages: list[Passage] = []
        # The rows that have each subject, by the subject's terms. Those are listed under the first of them.
        self._rows_with_subject: dict[frozenset[str], array[int]] = defaultdict(lambda: array("i"))
        self._subjects: dict[str, list[frozenset[str]]] = defaultdict(list)
        self._columns = {name: np.zeros(0, _ROW_TYPE[name]) for name in _ROW_TYPE.names or ()}
        self._rows_of_node: dict[str, range] = {}
        self._codes: dict[object, int] = {None: 0}
        # Posting lists. A row is listed once for each time that its passage has the term.
        self._rows_with_term: dict[str, array[int]] = defaultdict(lambda: array("i"))
        self._rows_with_facet: dict[str, array[int]] = defaultdict(lambda: array("i"))
        self._posting_count = 0
        # For each field of metadata: the rows that have a number or a text there, each with its value.
        self._comparables: dict[str, list[tuple[int, float | str]]] = defaultdict(list)
        self._comparable_count = 0
        self._superseded_by: dict[str, str] = {}
        self._changed_by: dict[str, str] = {}
        self._sources: dict[str, list[str]] = {}
        # The links from extracted facts to their sources, kept flat so numpy can follow them all at once.
        self._source_numbers: dict[str, int] = {}
        self._source_rows = array("i")  # for each source's number: its first row, and its count of rows
        self._citations = array("i")  # pairs of a fact's first row and a source's number
        # These are worked out on first use after each `put`.
        self._layout: Layout | None = None
        self._layout_is_stale = False
        self._extracted_pairs: tuple[Array, Array] | None = None
        self._chain_ends: dict[str, str] = {}

    @property
    def size_bytes(self) -> int:
        """Estimates the memory that the index takes."""
        posting_lists = len(self._rows_with_term) + len(self._rows_with_facet)
        postings = 5 * self._posting_count + 200 * posting_lists
        return 2000 + 1500 * len(self.nodes) + postings + 150 * self._comparable_count

    @property
    def mostly_dead(self) -> bool:
        """Says whether dead rows so outnumber the live ones that the index should be built afresh."""
        return len(self.nodes) > 2 * int(self._columns["live"].sum()) + 1000

    @property
    def layout(self) -> Layout:
        """Returns the order of the live rows. It is the same object until the index changes."""
        if self._layout is None or self._layout_is_stale:
            self._layout, self._layout_is_stale = Layout(self._columns, self._layout), False
        return self._layout

    @property
    def extracted_pairs(self) -> tuple[Array, Array]:
        """Returns two parallel arrays of places: an extracted fact, and a passage of a turn that it cites."""
        if self._extracted_pairs is None:
            facts, sources = np.array(self._citations, np.intp).reshape(-1, 2).T
            firsts, counts = np.array(self._source_rows, np.intp).reshape(-1, 2)[sources].T
            counts = counts * self._columns["live"][facts]
            # This joins `range(first, first + count)` of every source, without a loop.
            turns = (firsts - counts.cumsum() + counts).repeat(counts) + np.arange(counts.sum())
            self._extracted_pairs = self.layout.place_of[facts.repeat(counts)], self.layout.place_of[turns]
        return self._extracted_pairs

    def put(self, entries: list[IndexEntry]) -> None:
        """Adds, replaces or removes nodes. A node may be listed only once."""
        if not entries:
            return
        new_rows: list[tuple[Any, ...]] = []
        for entry in entries:
            if old_rows := self._rows_of_node.pop(entry.id, None):
                self._columns["live"][old_rows.start : old_rows.stop] = False
            self._update_links(entry)
            if entry.document:
                first_row = len(self.nodes)
                for version in (entry, *entry.past):
                    if version.document:
                        new_rows += self._add_rows(version, version.document)
                self._rows_of_node[entry.id] = range(first_row, len(self.nodes))
        for entry in entries:
            self._update_citations(entry.id)
        added = np.array(new_rows, _ROW_TYPE)
        self._columns = {name: np.concatenate([old, added[name]]) for name, old in self._columns.items()}
        self._layout_is_stale, self._extracted_pairs, self._chain_ends = True, None, {}

    def code_of(self, name: object) -> int:
        """Returns the number that stands for a name in the columns, or -1 if no row has had that name."""
        return self._codes.get(name, -1)

    def node_at(self, place: int) -> NodeVersion:
        """Returns the node whose passage is at a place of the `Layout`."""
        return self.nodes[int(self.layout.row_at[place])]

    def passage_at(self, place: int) -> Passage:
        """Returns the passage at a place of the `Layout`."""
        return self._passages[int(self.layout.row_at[place])]

    def subjects_among(self, terms: set[str]) -> Iterator[frozenset[str]]:
        """Yields the terms of each subject of a passage that has only these terms."""
        for term in sorted(terms):
            yield from (subject for subject in self._subjects.get(term, ()) if subject <= terms)

    def places_about(self, terms: frozenset[str]) -> list[int]:
        """Returns the places whose subject has exactly these terms."""
        return self._live_places(self._rows_with_subject.get(terms, ()))

    def places_with_all(self, terms: Iterable[str], limit: int) -> list[int]:
        """Returns the places that have all these terms, or none if each term occurs over `limit` times."""
        rarest, *others = sorted((self._rows_with_term.get(term, ()) for term in terms), key=len)
        rows = set(rarest if len(rarest) <= limit else ())
        if len(rarest) > limit:  # the rows of a node's earlier versions are still listed, and must not count
            places = self.layout.places(rarest)
            rows = set(self.layout.row_at[places].tolist() if len(places) <= limit else ())
        for posting_list in others:
            rows = {row for row in rows if _is_listed(row, posting_list)}
        return self._live_places(sorted(rows))

    def postings(self, term: str, other_forms: Iterable[str] = ()) -> tuple[Array, Array]:
        """Returns the places that have a term, and how often each has it. Another form of it counts once."""
        places = self.layout.places(self._rows_with_term.get(term, ()))
        for form in other_forms:
            if rows := self._rows_with_term.get(form):
                places = np.concatenate([places, np.setdiff1d(self.layout.places(rows), places)])
        return np.unique(places, return_counts=True)

    def count_terms(self, terms: Iterable[str], other_forms: Mapping[str, Iterable[str]] = {}) -> Array:
        """Returns, for each place, how many of these distinct terms it has, in any of their forms."""
        counts = np.zeros(self.layout.size, np.intp)
        for term in terms:
            counts[self.postings(term, other_forms.get(term, ()))[0]] += 1
        return counts

    def places_with_facet(self, facet: str) -> Array:
        """Returns the places that have a facet: the hash of a tag, an entity or a pair of metadata."""
        return self.layout.places(self._rows_with_facet.get(facet, ()))

    def places_with_value(self, field: str, accepts: Callable[[float | str], bool]) -> Array:
        """Returns the places whose metadata has a number or a text in a field, which `accepts` approves."""
        rows = [row for row, value in self._comparables.get(field, ()) if accepts(value)]
        return self.layout.places(array("i", rows))

    def places_named(self, key_or_id: str) -> Array:
        """Returns the places of the nodes that have this key, or whose id is this or is cited by this."""
        node_ids = [key_or_id]
        if prefix := cited_prefix(key_or_id):
            node_ids = [id for id in self._rows_of_node if id.startswith(prefix)]
        with_key = self.places_with_facet(_key_facet(key_or_id))
        return np.concatenate([self.places_of_nodes(node_ids), with_key])

    def places_of_nodes(self, node_ids: Iterable[str]) -> Array:
        """Returns the places of these nodes' passages."""
        rows = [row for id in node_ids for row in self._rows_of_node.get(id, ())]
        return self.layout.places(array("i", rows))

    def successor_ids(self, node_id: str) -> list[str]:
        """Returns what is in an outdated node's place and what probably changes that, with their turns."""
        successors = []
        current = node_id
        for _ in range(_MAX_GUESSES):
            following = self._current_version(self._changed_by.get(current, current))
            if (following == current and current not in self._superseded_by) or following in successors:
                break
            successors += [following, *self._sources.get(following, ())]
            current = following
        return successors

    def _live_places(self, rows: Iterable[int]) -> list[int]:
        """Does what `Layout.places` does, more quickly for a handful of rows."""
        return [place for place in map(self.layout.place_of.item, rows) if place >= 0]

    def _current_version(self, node_id: str) -> str:
        """Returns the end of a node's chain of superseding memories, which may be the node itself.

        Each chain's end is remembered (path compression), so many hits on one chain walk it only once.
        """
        visited: set[str] = set()
        current = node_id
        while current not in visited:  # at the chain's end, or in a cycle
            visited.add(current)
            current = self._chain_ends.get(current) or self._superseded_by.get(current, current)
        if current not in self._superseded_by:
            self._chain_ends.update(dict.fromkeys(visited, current))
        return current

    def _update_links(self, entry: IndexEntry) -> None:
        """Replaces what is known of a node's successor and sources."""
        for links in (self._superseded_by, self._changed_by, self._sources):
            links.pop(entry.id, None)
        if entry.superseded_by:
            self._superseded_by[entry.id] = entry.superseded_by
        elif entry.changed_by:
            self._changed_by[entry.id] = entry.changed_by
        if entry.is_extracted and entry.sources:
            self._sources[entry.id] = entry.sources[-_MAX_SOURCES:]

    def _update_citations(self, node_id: str) -> None:
        """Records what a changed node cites, and where its rows and those of its sources lie."""
        sources = self._sources.get(node_id, []) if node_id in self._rows_of_node else []
        for source in sources:
            if source not in self._source_numbers:
                self._source_numbers[source] = len(self._source_numbers)
                self._source_rows.extend((0, 0))
            self._citations.extend((self._rows_of_node[node_id].start, self._source_numbers[source]))
        for id in (node_id, *sources):
            if id in self._source_numbers:
                rows, offset = self._rows_of_node.get(id, range(0)), 2 * self._source_numbers[id]
                self._source_rows[offset], self._source_rows[offset + 1] = rows.start, len(rows)

    def _add_rows(self, entry: IndexEntry, document: SearchDocument) -> list[tuple[Any, ...]]:
        """Adds one version's passages to the posting lists, and returns their values for the columns."""
        speaker = normalize(document.speaker).strip() if document.speaker else None
        if speaker and speaker not in self.speakers:
            self.speakers.add(speaker)
            self.speaker_terms |= name_terms(speaker)
        self.paths.add(entry.path)
        is_document = entry.layer == "observation" and entry.role is None and ids.is_in_document(entry.path)
        is_turn = entry.layer == "observation" and not is_document
        is_overview = entry.overview is not None or is_episode_or_page(entry)
        is_outdated = entry.valid_until is not None or entry.changed_by is not None
        # An order that its writer did not flag is searched as if it were quarantined already.
        is_held = entry.status == "quarantined" or (document.holds_order and entry.screening != "approved")
        statuses = (entry.status == "superseded", entry.status == "archived", is_held)
        flags = (True, is_turn, entry.role == "assistant", entry.is_extracted, is_outdated, *statuses)
        branch = (is_turn, ("session", entry.session) if entry.session else entry.path)
        names = (
            branch,
            (speaker, entry.role),
            speaker,
            shown_type(entry),
            entry.task,
            entry.agent,
            entry.path,
        )
        codes = [self._codes.setdefault(name, len(self._codes)) for name in names]
        created = entry.created_position.epoch << 48 | entry.created_position.offset
        fingerprint = hash((document.fingerprint, entry.key, entry.task, entry.status == "merged"))
        ends = [to_day(end) if end else np.inf for end in (entry.expires_at, entry.valid_until)]
        times = to_microseconds(entry.at), to_day(entry.at), *ends

        facets = [*document.facets, _key_facet(entry.key)] if entry.key else document.facets

        values = []
        for row, passage in enumerate(document.passages, start=len(self.nodes)):
            terms = passage.terms.split()
            all_terms = terms + passage.other_terms.split()
            for term in all_terms:
                self._rows_with_term[term].append(row)
            for facet in facets:
                self._rows_with_facet[facet].append(row)
            for field, value in document.comparables.items():
                self._comparables[field].append((row, value))
            if subject_terms := passage.subject_terms.split():
                if (subject := frozenset(subject_terms)) not in self._rows_with_subject:
                    self._subjects[subject_terms[0]].append(subject)
                self._rows_with_subject[subject].append(row)
            for first, end in passage.periods:
                self.mentioned_periods.extend((row, first, end))
            self._posting_count += len(all_terms) + len(facets)
            self._comparable_count += len(document.comparables)
            measures = (passage.start, passage.stop, len(terms), passage.specifics, passage.questioning)
            kinds = (is_overview, is_document, passage.timed, passage.is_fragment, passage.is_telling)
            values.append((*flags, *kinds, *codes, *measures, created, fingerprint, *times))
        self.nodes += [NodeVersion(entry.id, entry.version)] * len(values)
        self._passages += document.passages
        self.hashes += entry.hashes
        return values
