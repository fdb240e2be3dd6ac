"""One space's active nodes, as arrays. A node has a row for each of its passages."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from treemem_core.text.gist import Gist
from treemem_core.text.terms import fold
from treemem_schemas.position import Position

Array = npt.NDArray[Any]
_UNIX = datetime(1970, 1, 1, tzinfo=UTC)
_STATUSES = ("superseded", "archived", "quarantined")
_ROW = np.dtype(
    [(name, "?") for name in ("live", "turn", "drawn", "outdated", *_STATUSES, "timed")]
    + [(name, "i4") for name in ("branch", "voice", "speaker", "type", "task", "start", "stop")]
    + [(name, "f4") for name in ("length", "specifics", "questioning")]
    + [("created", "i8"), ("fingerprint", "i8"), ("at", "i8")]
    + [(name, "f8") for name in ("day", "expires", "until")],
    align=True,
)
# How far a turn's words reach into the turns after it and before it, at each step.
_ONWARD, _BACKWARD = 0.75, 0.6
_SHORT_REPLY, _SOURCES_KEPT = 100, 3
STEPS = np.array([1, 2, 3, 4, -1, -2, -3])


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
    gist: Gist | None
    hashes: list[bytes]
    past: tuple["Indexed", ...]


class Index:
    """Rows are only added. Those of a node that has changed are marked dead."""

    def __init__(self) -> None:
        self.rows = np.zeros(0, _ROW)
        self.nodes: list[tuple[str, int]] = []
        self.hashes: list[bytes] = []
        self.periods = array("q")  # a row, a first day, an end, and so on
        self.speakers: set[str] = set()
        self.entities: dict[str, list[str]] = {}
        self._successors: dict[str, str] = {}
        self._sources: dict[str, list[str]] = {}
        self._rows_of: dict[str, range] = {}
        self._terms: dict[str, array[int]] = defaultdict(lambda: array("i"))
        self._facets: dict[str, array[int]] = defaultdict(lambda: array("i"))
        self._codes: dict[object, int] = {None: 0}
        self._postings = 0

    @property
    def bytes(self) -> int:
        """An estimate."""
        return 2000 + 600 * len(self.rows) + 5 * self._postings + 200 * (len(self._terms) + len(self._facets))

    @property
    def mostly_dead(self) -> bool:
        return len(self.rows) > 2 * int(self.rows["live"].sum()) + 1000

    def code(self, name: object) -> int:
        """The number that stands for a name in the rows, or -1 if none has it."""
        return self._codes.get(name, -1)

    def put(self, nodes: list[Indexed]) -> None:
        """Each node may come once."""
        added: list[tuple[Any, ...]] = []
        for node in nodes:
            if old := self._rows_of.pop(node.id, None):
                self.rows["live"][old.start : old.stop] = False
            self._link(node)
            if node.gist:
                first = len(self.nodes)
                added += [row for one in (node, *node.past) if one.gist for row in self._add(one, one.gist)]
                self._rows_of[node.id] = range(first, len(self.nodes))
        if nodes:
            self.rows = np.concatenate([self.rows, np.array(added, _ROW)])
            for derived in ("layout", "drawn"):
                vars(self).pop(derived, None)

    @cached_property
    def layout(self) -> "Layout":
        return Layout(self.rows)

    @cached_property
    def drawn(self) -> tuple[Array, Array]:
        """The place of each extracted fact whose turn is here too, and beside it the place of that turn."""
        pairs = [
            (self._rows_of[fact].start, row)
            for fact, sources in self._sources.items()
            for source in (sources if fact in self._rows_of else ())
            for row in self._rows_of.get(source, ())
        ]
        facts, turns = self.layout.place[np.array(pairs, np.intp).reshape(-1, 2)].T
        return facts, turns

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

    def _link(self, node: Indexed) -> None:
        links: list[tuple[dict[str, Any], object]] = [
            (self._successors, node.superseded_by),
            (self._sources, node.drawn and node.sources[-_SOURCES_KEPT:]),
            (self.entities, node.gist and node.gist.entities),
        ]
        for table, value in links:
            table.pop(node.id, None)
            table.update({node.id: value} if value else {})

    def _add(self, node: Indexed, gist: Gist) -> list[tuple[Any, ...]]:
        speaker = fold(gist.speaker).strip() if gist.speaker else None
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


class Layout:
    """The live rows, branch by branch in the order they were written, so that neighbours lie side by side."""

    def __init__(self, rows: Array) -> None:
        live = np.flatnonzero(rows["live"])
        self.row: Array = live[np.lexsort([rows[name][live] for name in ("start", "created", "branch")])]
        self.size = len(self.row)
        self.place: Array = np.full(len(rows), -1)
        self.place[self.row] = np.arange(self.size)
        self._columns = {name: rows[name][self.row] for name in _ROW.names or ()}
        opens = self["branch"] != shifted(self["branch"], 1)
        self._branch_starts, self._branch_of = np.flatnonzero(opens), np.cumsum(opens) - 1
        self.depth: Array = np.arange(self.size) - self._branch_starts[self._branch_of]

        self.after_question: Array = ~opens & self["turn"] & (shifted(self["questioning"], 1) > 0)
        # One "yes" does not repeat another that answers a different question.
        answers = self.after_question & (self["stop"] < _SHORT_REPLY)
        self["fingerprint"][answers] ^= shifted(self["fingerprint"], 1)[answers] >> 1
        # A reply leans on the turn before it. One voice that goes on may as well be listing unrelated things.
        replies = self.after_question | (self["voice"] != shifted(self["voice"], 1))
        bond = np.where(opens | ~self["turn"], 0.0, np.where(replies, 1.0, 0.5))
        self.in_dialogue: Array = (bond == 1) | (shifted(bond, -1) == 1)
        onward = np.cumprod([_ONWARD * shifted(bond, -step) for step in STEPS[STEPS > 0]], axis=0)
        backward = np.cumprod([_BACKWARD * shifted(bond, -step - 1) for step in STEPS[STEPS < 0]], axis=0)
        self.reach: Array = np.concatenate([onward, backward])
        """For each of STEPS, the share of a place's match that passes to the place that far on."""

    def __getitem__(self, column: str) -> Array:
        return self._columns[column]

    def places(self, rows: "array[int] | tuple[()]") -> Array:
        found: Array = self.place[np.array(rows, dtype=np.intp)]
        live: Array = found[found >= 0]
        return live

    def best_of_branch(self, scores: Array) -> Array:
        best: Array = np.maximum.reduceat(scores, self._branch_starts)[self._branch_of]
        return best


def shifted(values: Array, step: int) -> Array:
    """Each value moved `step` places on, with zeros where nothing arrives."""
    moved = np.zeros_like(values)
    if 0 <= step < len(values):
        moved[step:] = values[: len(values) - step]
    elif 0 < -step < len(values):
        moved[:step] = values[-step:]
    return moved
