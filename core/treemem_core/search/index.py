"""Defines what ranking asks of an index of one space's nodes, which has one row for each passage."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from treemem_core.languages.names import name_terms
from treemem_core.search.document import Passage, SearchDocument
from treemem_core.search.layout import Array, Corpus, Layout, Rows
from treemem_schemas.citations import cited_prefix
from treemem_schemas.position import Position

_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
STATUS_COLUMNS = ("superseded", "archived", "quarantined")
CODE_COLUMNS = ("branch", "voice", "speaker", "type", "task", "agent", "path")
# The columns, in the order in which `MemoryIndex._add_rows` fills them.
ROW_TYPE = np.dtype(
    # A row is `live` until its node changes. A `turn` is an observation, a `reply` is the assistant's, an
    # `outdated` node is superseded or probably changed, and a `timed` passage says when something happened.
    # An `overview`, like an episode, only repeats other nodes, and a `document`'s passage is no turn.
    # `Passage` explains `fragment` and `telling`.
    [(name, "?") for name in ("live", "turn", "reply", "extracted", "outdated", *STATUS_COLUMNS)]
    + [(name, "?") for name in ("overview", "document", "timed", "fragment", "telling")]
    # Codes for names. A `branch` is a session or a path, and a `voice` is a speaker with a role.
    + [(name, "i4") for name in CODE_COLUMNS]
    # Fields of `Passage`. Its `length` is its number of terms.
    + [("start", "i4"), ("stop", "i4"), ("length", "f4"), ("specifics", "f4"), ("questioning", "f4")]
    # The position that created the node, as one number; a hash of what it says; its `at` in microseconds.
    + [("created", "i8"), ("fingerprint", "i8"), ("at", "i8")]
    # Its `at`, `expires_at` and `valid_until` in days, with infinity for never.
    + [(name, "f8") for name in ("day", "expires", "until")]
)
# Each link to a probable change is a guess, so only this many in a row are followed.
_MAX_GUESSES = 3


def to_day(moment: datetime) -> float:
    """Returns the ordinal of a moment's day in UTC, with the time of day as a fraction."""
    return _UNIX_EPOCH.toordinal() + moment.timestamp() / 86400


def to_days(microseconds: Array) -> Array:
    """Does what `to_day` does, for moments that `to_microseconds` gave."""
    days: Array = _UNIX_EPOCH.toordinal() + microseconds / 1e6 / 86400
    return days


def to_microseconds(moment: datetime) -> int:
    """Returns a moment as exact Unix time."""
    return (moment - _UNIX_EPOCH) // timedelta(microseconds=1)


def _is_listed(row: int, posting_list: Rows) -> bool:
    """Searches a posting list, which is sorted because rows are only appended."""
    offset = bisect_left(posting_list, row)
    return offset < len(posting_list) and posting_list[offset] == row


def facet_key(facet: str) -> str:
    """Returns the key of a facet's posting list. A term is its own key, and no term has a space."""
    return f"facet {facet}"


def subject_key(terms: Iterable[str]) -> str:
    """Returns the key of the posting list of the passages whose subject has exactly these terms."""
    return f"subject {' '.join(sorted(terms))}"


def key_facet(key: str) -> str:
    """Returns the facet of a node's key."""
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


class NodeLinks(NamedTuple):
    """Names what has replaced a node or probably changes it and, for an extracted fact, its latest turns."""

    superseded_by: str | None = None
    changed_by: str | None = None
    sources: tuple[str, ...] = ()


class Index(ABC):
    """Holds a space's passages. Rows are only appended: those of a node that changes are marked as dead.

    Searches work on places, not rows, as layout.py explains. The class is not safe for threads.

    Attributes:
        columns: The values of each column of `ROW_TYPE`, by row.
        codes: The number that stands for each name in the columns.
        comparables: For each field of metadata, the rows that have a number or a text there, with the value.
        speakers: The normalised name of everyone who has spoken.
        speaker_terms: The terms of those names.
        subjects: The terms of each passage's subject, sorted, with spaces between them.
        paths: For each path that has had a node, the code that stands for it in the column `path`.
    """

    def __init__(self) -> None:
        self.columns = {name: np.zeros(0, ROW_TYPE[name]) for name in ROW_TYPE.names or ()}
        self.codes: dict[str | None, int] = {None: 0}
        self.comparables: dict[str, list[tuple[int, float | str]]] = defaultdict(list)
        self.speakers: set[str] = set()
        self.speaker_terms: set[str] = set()
        self.subjects: set[str] = set()
        self.paths: dict[str, int] = {}
        self._subjects_by_first_term: dict[str, list[frozenset[str]]] = defaultdict(list)
        self._chain_ends: dict[str, str] = {}

    @property
    @abstractmethod
    def size_bytes(self) -> int:
        """Estimates the memory that the index takes."""

    @property
    @abstractmethod
    def layout(self) -> Layout:
        """Returns the order of the rows that are searched. It is the same object until the index changes."""

    @property
    @abstractmethod
    def extracted_pairs(self) -> tuple[Array, Array]:
        """Returns two parallel arrays of places: an extracted fact, and a passage of a turn that it cites."""

    @property
    @abstractmethod
    def mentioned_periods(self) -> Array:
        """Returns a triple for each period that a passage names: the row, the first day, and the end."""

    @abstractmethod
    def node_at(self, place: int) -> NodeVersion:
        """Returns the node whose passage is at a place of the `Layout`."""

    @abstractmethod
    def passages_at(self, places: Iterable[int]) -> dict[int, Passage]:
        """Returns the passages at these places of the `Layout`."""

    @abstractmethod
    def hashes_of(self, rows: Array) -> list[bytes]:
        """Returns the hash under which each of these rows' vectors is stored."""

    @abstractmethod
    def _rows_with(self, key: str) -> Rows:
        """Returns a posting list, in order. A row is listed once for each time that it has a term."""

    @abstractmethod
    def rows_of(self, node_id: str) -> range:
        """Returns a node's live rows."""

    @abstractmethod
    def _ids_starting_with(self, prefix: str) -> list[str]:
        """Returns the ids that a citation may stand for."""

    @abstractmethod
    def _links_of(self, node_id: str) -> NodeLinks:
        """Returns a node's links, even if it has no rows."""

    @property
    def row_count(self) -> int:
        """Returns the number of rows, with the dead ones."""
        return len(self.columns["live"])

    @property
    def needs_reloading(self) -> bool:
        """Says whether dead rows so outnumber the live ones that the index should be built afresh."""
        return self.row_count > 2 * int(np.count_nonzero(self.columns["live"])) + 1000

    @property
    def corpus(self) -> Corpus:
        """Returns the passages of the layout that count in averages."""
        layout = self.layout
        if layout.corpus is None:
            includes = layout["live"] & ~layout["overview"]
            includes = includes if includes.any() else layout["live"].copy()
            includes[self.extracted_pairs[0]] = False
            layout.corpus = Corpus(includes, int(includes.sum()), float(layout["length"][includes].mean()))
        return layout.corpus

    def code_of(self, name: str | None) -> int:
        """Returns the code of a speaker, a type, a task or an agent, or -1 if no row has had that name."""
        return self.codes.get(name, -1)

    def passage_at(self, place: int) -> Passage:
        """Returns the passage at a place of the `Layout`."""
        return self.passages_at([place])[place]

    def subjects_among(self, terms: set[str]) -> Iterator[frozenset[str]]:
        """Yields the terms of each subject of a passage that has only these terms."""
        for term in sorted(terms):
            yield from (subject for subject in self._subjects_by_first_term.get(term, ()) if subject <= terms)

    def places_about(self, terms: frozenset[str]) -> list[int]:
        """Returns the places whose subject has exactly these terms."""
        return self._linked_places(self._rows_with(subject_key(terms)))

    def places_with_all(self, terms: Iterable[str], limit: int) -> list[int]:
        """Returns the places that have all these terms, or none if each term occurs over `limit` times."""
        rarest, *others = sorted(map(self._rows_with, terms), key=len)
        if len(rarest) > limit:  # the rows of a node's earlier versions are still listed, and must not count
            listed = np.array(rarest, np.intp)
            rarest = listed[self.columns["live"].take(listed)]
        rows = set(rarest if len(rarest) <= limit else ())
        for posting_list in others:
            rows = {row for row in rows if _is_listed(row, posting_list)}
        return self._linked_places(sorted(rows))

    def postings(self, term: str, other_forms: Iterable[str] = ()) -> tuple[Array, Array]:
        """Returns the places that have a term, and how often each has it. Another form of it counts once."""
        places = self.layout.places(self._rows_with(term))
        for form in other_forms:
            if len(rows := self._rows_with(form)):
                places = np.concatenate([places, np.setdiff1d(self.layout.places(rows), places)])
        return np.unique(places, return_counts=True)

    def count_terms(self, terms: Iterable[str], other_forms: Mapping[str, Iterable[str]] = {}) -> Array:
        """Returns, for each place, how many of these distinct terms it has, in any of their forms."""
        counts = np.zeros(self.layout.size, np.int32)
        for term in terms:
            counts[self.postings(term, other_forms.get(term, ()))[0]] += 1
        return counts

    def places_with_facet(self, facet: str) -> Array:
        """Returns the places that have a facet: the hash of a tag, an entity or a pair of metadata."""
        return self.layout.places(self._rows_with(facet_key(facet)))

    def places_with_value(self, field: str, accepts: Callable[[float | str], bool]) -> Array:
        """Returns the places whose metadata has a number or a text in a field, which `accepts` approves."""
        return self.layout.places([row for row, value in self.comparables.get(field, ()) if accepts(value)])

    def places_named(self, key_or_id: str) -> Array:
        """Returns the places of the nodes that have this key, or whose id is this or is cited by this."""
        node_ids = self._ids_starting_with(prefix) if (prefix := cited_prefix(key_or_id)) else [key_or_id]
        return np.concatenate([self.places_of_nodes(node_ids), self.places_with_facet(key_facet(key_or_id))])

    def places_of_nodes(self, node_ids: Iterable[str]) -> Array:
        """Returns the places of these nodes' passages."""
        return self.layout.places([row for id in node_ids for row in self.rows_of(id)])

    def successor_ids(self, node_id: str) -> list[str]:
        """Returns what is in an outdated node's place and what probably changes that, with their turns."""
        successors = []
        current = node_id
        for _ in range(_MAX_GUESSES):
            links = self._links_of(current)
            following = self._current_version(links.changed_by or current)
            if (following == current and not links.superseded_by) or following in successors:
                break
            successors += [following, *self._links_of(following).sources]
            current = following
        return successors

    def _linked_places(self, rows: Rows) -> list[int]:
        """Returns the places of the rows that a name leads to. For a few, it is quicker than `places`."""
        return [place for place in map(self.layout.place_of.item, rows) if place >= 0]

    def _current_version(self, node_id: str) -> str:
        """Returns the end of a node's chain of superseding memories, which may be the node itself.

        Each chain's end is remembered (path compression), so many hits on one chain walk it only once.
        """
        visited: set[str] = set()
        current = node_id
        while current not in visited:  # at the chain's end, or in a cycle
            visited.add(current)
            current = self._chain_ends.get(current) or self._links_of(current).superseded_by or current
        if not self._links_of(current).superseded_by:
            self._chain_ends.update(dict.fromkeys(visited, current))
        return current

    def _add_speaker(self, speaker: str) -> None:
        if speaker not in self.speakers:
            self.speakers.add(speaker)
            self.speaker_terms |= name_terms(speaker)

    def _add_subject(self, subject: str) -> None:
        if subject not in self.subjects:
            self.subjects.add(subject)
            terms = subject.split()
            self._subjects_by_first_term[terms[0]].append(frozenset(terms))
