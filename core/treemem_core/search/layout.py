"""Orders an index's live rows so that neighbouring turns lie side by side.

A *row* is one passage, numbered in the order in which the index got it. A *place* is a live row's number
after sorting by branch, and then by order of writing. Scores are arrays with one value for each place, so
"the turn before" is the array shifted by one, and "a session" is a slice.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Rows = Sequence[int] | Array

NEIGHBOUR_OFFSETS = np.array([1, 2, 3, 4, -1, -2, -3])
"""A turn's match spreads to the four places after it and the three before it."""
# The share of a match that survives each step forward, and each step backward.
_FORWARD_DECAY = 0.75
_BACKWARD_DECAY = 0.6
_SHORT_REPLY_CHARS = 100
_MAX_BURST_GAP_MICROSECONDS = 300 * 10**6
_MAX_COUNTED_SPECIFICS = 4
_PLACES_IN_CACHE = 2**15


class Corpus(NamedTuple):
    """Describes the passages that count in averages. A fact or an overview would count its turn twice."""

    includes: Array
    """For each place, whether it is one of them."""
    size: int
    mean_length: float


class Excerpt(NamedTuple):
    """Says, for each place of a layout that has only some of a space's rows, how it stands in the whole."""

    numbers_in_branch: Array
    is_sampled: Array
    """Whether it was chosen without regard to the query. Only those places give the space's averages."""
    space_size: int


class RowOrder:
    """Holds some rows in an order. `order[name]` gives one of the index's columns, by place.

    Attributes:
        size: The number of places.
        row_at: For each place, its row.
        place_of: For each row, its place, or -1 if it has none.
    """

    def __init__(self, columns: dict[str, Array], row_at: Array) -> None:
        self._by_row = columns
        self._by_place: dict[str, Array] = {}
        self.row_at = row_at
        self.size = len(row_at)
        self.place_of: Array = np.full(len(columns["live"]), -1, np.int32)
        self.place_of[row_at] = np.arange(self.size, dtype=np.int32)

    def __getitem__(self, column: str) -> Array:
        if column not in self._by_place:
            self._by_place[column] = self._take(column)
        return self._by_place[column]

    def zeros(self) -> Array:
        """Returns a new score of 0 for every place."""
        return np.zeros(self.size, np.float32)

    def places(self, rows: Rows) -> Array:
        """Returns the places of those rows that have one."""
        places: Array = self.place_of.take(np.array(rows, dtype=np.intp))
        live_places: Array = places[places >= 0]
        return live_places

    def _take(self, column: str) -> Array:
        return self._by_row[column].take(self.row_at)


class Layout(RowOrder):
    """Holds an index's live rows, or an excerpt of them, in the order of `sorted_live_rows`.

    Attributes:
        corpus: What `Index.corpus` has worked out for this layout, if it has been asked.
        space_size: The number of live rows in the whole space.
        is_sampled: For each place, whether it counts towards the space's averages.
        after_question: For each place, whether it is a turn that follows a question in its branch.
        continues_a_burst: For each place, whether it and the turn before it are parts of one remark.
        neighbour_shares: For each of `NEIGHBOUR_OFFSETS` and each place, the share of that place's match
            which passes to the place at that offset. It is 0 across the edge of a branch, or a gap.
    """

    corpus: Corpus | None = None

    def __init__(self, columns: dict[str, Array], row_at: Array, excerpt: Excerpt | None = None) -> None:
        super().__init__(columns, row_at)
        starts_branch = self["branch"] != shifted(self["branch"], 1)
        self._branch_starts = np.flatnonzero(starts_branch)
        self._branch_sizes = np.diff(self._branch_starts, append=self.size)
        excerpt = excerpt or Excerpt(
            np.arange(self.size) - self._branch_starts.repeat(self._branch_sizes),
            np.ones(self.size, bool),
            self.size,
        )
        self._numbers_in_branch, self.is_sampled, self.space_size = excerpt
        is_adjacent = self._numbers_in_branch == shifted(self._numbers_in_branch, 1) + 1
        follows_a_turn = ~starts_branch & is_adjacent & self["turn"]
        self.after_question: Array = follows_a_turn & (shifted(self["questioning"], 1) > 0)

        # One "yes" does not repeat another that answers a different question. So a short answer's
        # fingerprint is mixed with its question's.
        short_answers = np.flatnonzero(self.after_question & (self["stop"] < _SHORT_REPLY_CHARS))
        self["fingerprint"][short_answers] ^= self["fingerprint"][short_answers - 1] >> 1

        # How strongly each place is linked to the one before it: 1 for a reply, 0.5 where the same voice
        # goes on (it may as well be listing unrelated things), and 0 for a memory or the start of a branch.
        is_reply = self.after_question | (self["voice"] != shifted(self["voice"], 1))
        link = follows_a_turn * (is_reply + np.float32(1)) / 2
        self._in_dialogue: Array = (link == 1) | (shifted(link, -1) == 1)
        # A burst is one remark that was typed as several turns, so its parts are linked as a reply is.
        is_at_once = np.abs(self["at"] - shifted(self["at"], 1)) <= _MAX_BURST_GAP_MICROSECONDS
        has_a_fragment = self["fragment"] | shifted(self["fragment"], 1)
        self.continues_a_burst: Array = follows_a_turn & ~is_reply & is_at_once & has_a_fragment
        self.neighbour_shares = _neighbour_shares(np.where(self.continues_a_burst, np.float32(1), link))

    @cached_property
    def detail_features(self) -> dict[str, Array]:
        """Returns the features that tell a turn with something to say from small talk, whatever the query.

        Each is centred on its mean over the turns of dialogues. Any other passage gets 0, the average.
        """
        in_dialogue = self._in_dialogue
        if not in_dialogue.any():
            return {}
        averaged = in_dialogue & self.is_sampled if self.is_sampled[in_dialogue].any() else in_dialogue
        features = {
            "detail.specifics": np.log1p(self["specifics"].clip(max=_MAX_COUNTED_SPECIFICS)),
            "detail.questioning": self["questioning"],
            # 1 for a session's first two turns, 1/2 for the next two, and so on.
            "detail.opening": 1 / (1 + self._numbers_in_branch // 2).astype(np.float32),
        }
        return {name: (x - x[averaged].mean()) * in_dialogue for name, x in features.items()}

    def branch_max(self, scores: Array) -> Array:
        """Returns, for each place, the highest score in its branch."""
        highest: Array = np.maximum.reduceat(scores, self._branch_starts).repeat(self._branch_sizes)
        return highest

    def from_neighbours(self, values: Array) -> Array:
        """Returns, for each place, the sum of the shares that it receives of its neighbours' values."""
        received = self.zeros()
        for offset, shares in zip(NEIGHBOUR_OFFSETS.tolist(), self.neighbour_shares, strict=True):
            if offset > 0:
                received[offset:] += (values * shares)[:-offset]
            else:
                received[:offset] += (values * shares)[-offset:]
        return received


def _neighbour_shares(link: Array) -> Array:
    """Returns `Layout.neighbour_shares`: the product of decay and link over each step to the neighbour."""
    shares = np.empty((len(NEIGHBOUR_OFFSETS), len(link)), np.float32)
    for number, offset in enumerate(NEIGHBOUR_OFFSETS.tolist()):
        # The link between two places is stored at the later one.
        if offset > 0:
            last_step = _FORWARD_DECAY * shifted(link, -offset)
        else:
            last_step = _BACKWARD_DECAY * shifted(link, -offset - 1)
        shares[number] = last_step * shares[number - 1] if abs(offset) > 1 else last_step
    return shares


def sorted_live_rows(columns: dict[str, Array], previous: RowOrder | None) -> Array:
    """Returns the live rows, sorted by branch, then by their node's creation, then by offset in its text.

    Only the branches that have gained a row since `previous` are sorted, and then merged into the rest.
    """
    live, branch = columns["live"], columns["branch"]
    old_rows = previous.row_at[live[previous.row_at]] if previous else np.zeros(0, np.intp)
    first_new_row = len(previous.place_of) if previous else 0
    new_rows = first_new_row + np.flatnonzero(live[first_new_row:])
    in_grown_branch = np.isin(branch[old_rows], branch[new_rows])
    resorted = np.concatenate([old_rows[in_grown_branch], new_rows])
    # The last key of a `lexsort` is its primary one.
    resorted = resorted[np.lexsort([columns[name][resorted] for name in ("start", "created", "branch")])]
    unchanged = old_rows[~in_grown_branch]
    return np.insert(unchanged, np.searchsorted(branch[unchanged], branch[resorted]), resorted)


def parts_of(size: int) -> Iterator[slice]:
    """Splits a range of places into parts whose arrays fit in the processor's cache."""
    return (slice(start, start + _PLACES_IN_CACHE) for start in range(0, size, _PLACES_IN_CACHE))


def shifted(values: Array, offset: int) -> Array:
    """Returns the values moved `offset` places later, or earlier if it is negative, padded with zeros."""
    moved = np.zeros_like(values)
    if 0 <= offset < len(values):
        moved[offset:] = values[: len(values) - offset]
    elif 0 < -offset < len(values):
        moved[:offset] = values[-offset:]
    return moved


def joined_ranges(starts: Array, counts: Array) -> Array:
    """Returns `range(start, start + count)` of each start and count, one after another, without a loop."""
    joined: Array = (starts - counts.cumsum() + counts).repeat(counts) + np.arange(counts.sum())
    return joined
