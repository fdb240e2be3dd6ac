"""One space's active nodes, as arrays. A node has a row for each of its passages."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from treemem_core.languages.terms import normalize
from treemem_core.search.document import SearchDocument
from treemem_core.search.layout import Array, Layout
from treemem_schemas.position import Position

_UNIX = datetime(1970, 1, 1, tzinfo=UTC)
_STATUSES = ("superseded", "archived", "quarantined")
_ROW = np.dtype(
    [(name, "?") for name in ("live", "turn", "drawn", "outdated", *_STATUSES, "timed")]
    + [(name, "i4") for name in ("branch", "voice", "speaker", "type", "task", "start", "stop")]
    + [(name, "f4") for name in ("length", "specifics", "questioning")]
    + [("created", "i8"), ("fingerprint", "i8"), ("at", "i8")]
    + [(name, "f8") for name in ("day", "expires", "until")]
)
_SOURCES_KEPT = 3


def day_of(moment: datetime) -> float:
    """The day's ordinal, with its fraction."""
    return _UNIX.toordinal() + moment.timestamp() / 86400


def microseconds(moment: datetime) -> int:
    return (moment - _UNIX) // timedelta(microseconds=1)


class Indexed(NamedTuple):
    """A node as the store hands it over. It has no gist if it is not to be found."""

    id: str
    version: int
    created_position: Position
    layer: str
    type: str
    key: str | None
    task: str | None
    path: str
    session: str | None
    role: str | None
    at: datetime
    expires_at: datetime | None
    status: str
    valid_until: datetime | None
    superseded_by: str | None
    sources: list[str]
    drawn: bool
    gist: SearchDocument | None
    hashes: list[bytes]
    past: tuple["Indexed", ...]


class Index:
    """Rows are only added. Those of a node that has changed are marked dead."""

    def __init__(self) -> None:
        self._rows: dict[str, Array] = {name: np.zeros(0, _ROW[name]) for name in _ROW.names or ()}
        self._earlier: Layout | None = None
        self.nodes: list[tuple[str, int]] = []
        self.hashes: list[bytes] = []
        self.periods = array("q")  # a row, a first day, an end, and so on
        self.speakers: set[str] = set()
        self.entities: dict[str, list[str]] = {}
        self._successors: dict[str, str] = {}
        self._sources: dict[str, list[str]] = {}
        self._cited: dict[str, int] = {}
        self._cited_rows = array("i")  # a first row and a number of rows, for each that is cited
        self._citations = array("i")  # a fact's row, and the number of a node that it cites
        self._rows_of: dict[str, range] = {}
        self._terms: dict[str, array[int]] = defaultdict(lambda: array("i"))
        self._facets: dict[str, array[int]] = defaultdict(lambda: array("i"))
        self._codes: dict[object, int] = {None: 0}
        self._postings = 0

    @property
    def bytes(self) -> int:
        """An estimate."""
        return (
            2000 + 600 * len(self.nodes) + 5 * self._postings + 200 * (len(self._terms) + len(self._facets))
        )

    @property
    def mostly_dead(self) -> bool:
        return len(self.nodes) > 2 * int(self._rows["live"].sum()) + 1000

    def code(self, name: object) -> int:
        """The number that stands for a name in the rows, or -1 if none has it."""
        return self._codes.get(name, -1)

    def put(self, nodes: list[Indexed]) -> None:
        """Each node may come once."""
        added: list[tuple[Any, ...]] = []
        for node in nodes:
            if old := self._rows_of.pop(node.id, None):
                self._rows["live"][old.start : old.stop] = False
            self._link(node)
            if node.gist:
                first = len(self.nodes)
                added += [row for one in (node, *node.past) if one.gist for row in self._add(one, one.gist)]
                self._rows_of[node.id] = range(first, len(self.nodes))
        for node in nodes:
            self._cite(node)
        if nodes:
            more = np.array(added, _ROW)
            self._rows = {name: np.concatenate([column, more[name]]) for name, column in self._rows.items()}
            self._earlier = vars(self).pop("layout", self._earlier)
            vars(self).pop("drawn", None)

    @cached_property
    def layout(self) -> Layout:
        earlier, self._earlier = self._earlier, None
        return Layout(self._rows, earlier)

    @cached_property
    def drawn(self) -> tuple[Array, Array]:
        """The place of each extracted fact whose turn is here too, and beside it the place of that turn."""
        facts, cited = np.array(self._citations, np.intp).reshape(-1, 2).T
        firsts, counts = np.array(self._cited_rows, np.intp).reshape(-1, 2)[cited].T
        counts = counts * self._rows["live"][facts]
        turns = (firsts - counts.cumsum() + counts).repeat(counts) + np.arange(counts.sum())
        return self.layout.place[facts.repeat(counts)], self.layout.place[turns]

    def with_term(self, term: str) -> tuple[Array, Array]:
        """The places in the layout that have a term, and how often each has it."""
        return np.unique(self.layout.places(self._terms.get(term, ())), return_counts=True)

    def with_facet(self, facet: str) -> Array:
        return self.layout.places(self._facets.get(facet, ()))

    def places_of(self, ids: Iterable[str]) -> Array:
        return self.layout.places(array("i", [row for id in ids for row in self._rows_of.get(id, ())]))

    def newer(self, node_id: str) -> list[str]:
        """The memory that is current in the place of an outdated node, and the turns that it came from."""
        passed = {node_id}
        while (node_id := self._successors.get(node_id, node_id)) not in passed:
            passed.add(node_id)
        return [node_id, *self._sources.get(node_id, ())] if len(passed) > 1 else []

    def _cite(self, node: Indexed) -> None:
        """Keeps what `drawn` needs in arrays, so that a write does not make it walk every fact."""
        sources = self._sources.get(node.id, []) if node.id in self._rows_of else []
        for source in sources:
            if source not in self._cited:
                self._cited[source] = len(self._cited)
                self._cited_rows.extend((0, 0))
            self._citations.extend((self._rows_of[node.id].start, self._cited[source]))
        for id in (node.id, *sources):
            if id in self._cited:
                rows, at = self._rows_of.get(id, range(0)), 2 * self._cited[id]
                self._cited_rows[at], self._cited_rows[at + 1] = rows.start, len(rows)

    def _link(self, node: Indexed) -> None:
        links: list[tuple[dict[str, Any], object]] = [
            (self._successors, node.superseded_by),
            (self._sources, node.drawn and node.sources[-_SOURCES_KEPT:]),
            (self.entities, node.gist and node.gist.entities),
        ]
        for table, value in links:
            table.pop(node.id, None)
            table.update({node.id: value} if value else {})

    def _add(self, node: Indexed, gist: SearchDocument) -> list[tuple[Any, ...]]:
        speaker = normalize(gist.speaker).strip() if gist.speaker else None
        self.speakers.update([speaker] if speaker else [])
        turn = node.layer == "observation"
        branch = (turn, ("session", node.session) if node.session else node.path)
        names = (branch, (speaker, node.role), speaker, node.type, node.task)
        codes = [self._codes.setdefault(name, len(self._codes)) for name in names]
        fingerprint = hash((gist.fingerprint, node.key, node.task))
        created = node.created_position.epoch << 48 | node.created_position.offset
        ends = [day_of(end) if end else np.inf for end in (node.expires_at, node.valid_until)]
        times = microseconds(node.at), day_of(node.at), *ends
        flags = (
            True,
            turn,
            node.drawn,
            node.valid_until is not None,
            *(node.status == status for status in _STATUSES),
        )
        rows = range(len(self.nodes), len(self.nodes) + len(gist.passages))
        self.nodes += [(node.id, node.version)] * len(rows)
        self.hashes += node.hashes
        added = []
        for row, passage in zip(rows, gist.passages, strict=True):
            terms = passage.terms.split()
            for term in terms:
                self._terms[term].append(row)
            for facet in gist.facets:
                self._facets[facet].append(row)
            for first, end in passage.periods:
                self.periods.extend((row, first, end))
            self._postings += len(terms) + len(gist.facets)
            traits = (passage.start, passage.stop, len(terms), passage.specifics, passage.questioning)
            added.append((*flags, passage.timed, *codes, *traits, created, fingerprint, *times))
        return added
