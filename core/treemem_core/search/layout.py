"""A space's live rows, branch by branch in order of writing, so that neighbours lie side by side."""

from array import array
from functools import cached_property
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
STEPS = np.array([1, 2, 3, 4, -1, -2, -3])
# How far a turn's words reach into the turns after it and before it, at each step.
_ONWARD, _BACKWARD = 0.75, 0.6
_SHORT_REPLY = 100


class Layout:
    """Of an `earlier` layout of the same rows, the branches that have got no new row keep their order."""

    def __init__(self, rows: dict[str, Array], earlier: "Layout | None") -> None:
        self._rows, self._columns = rows, dict[str, Array]()
        self.row = _ordered(rows, earlier)
        self.size = len(self.row)
        self.place: Array = np.full(len(rows["live"]), -1)
        self.place[self.row] = np.arange(self.size)
        opens = self["branch"] != shifted(self["branch"], 1)
        self._branch_starts = np.flatnonzero(opens)
        self._branch_sizes = np.diff(self._branch_starts, append=self.size)

        self.after_question: Array = ~opens & self["turn"] & (shifted(self["questioning"], 1) > 0)
        # One "yes" does not repeat another that answers a different question.
        answers = np.flatnonzero(self.after_question & (self["stop"] < _SHORT_REPLY))
        self["fingerprint"][answers] ^= self["fingerprint"][answers - 1] >> 1
        # A reply leans on the turn before it. One voice that goes on may as well be listing unrelated things.
        replies = self.after_question | (self["voice"] != shifted(self["voice"], 1))
        bond = (~opens & self["turn"]) * (replies + np.float32(1)) / 2
        self._in_dialogue: Array = (bond == 1) | (shifted(bond, -1) == 1)
        self.reach: Array = np.empty((len(STEPS), self.size), np.float32)
        """For each of STEPS, the share of a place's match that passes to the place that far on."""
        for at, step in enumerate(STEPS.tolist()):
            share = _ONWARD * shifted(bond, -step) if step > 0 else _BACKWARD * shifted(bond, -step - 1)
            self.reach[at] = share * self.reach[at - 1] if abs(step) > 1 else share

    def __getitem__(self, column: str) -> Array:
        if column not in self._columns:
            self._columns[column] = self._rows[column].take(self.row)
        return self._columns[column]

    @cached_property
    def detail(self) -> dict[str, Array]:
        """Tells a turn with something to say from small talk. What is not in a dialogue counts as average."""
        if not (turns := self._in_dialogue).any():
            return {}
        depth = np.arange(self.size) - self._branch_starts.repeat(self._branch_sizes)
        traits = {
            "detail.specifics": np.log1p(self["specifics"].clip(max=4)),
            "detail.questioning": self["questioning"],
            "detail.opening": 1 / (1 + (depth >> 1)).astype(np.float32),
        }
        return {name: (x - x[turns].mean()) * turns for name, x in traits.items()}

    def zeros(self) -> Array:
        return np.zeros(self.size, np.float32)

    def places(self, rows: "array[int] | tuple[()]") -> Array:
        found: Array = self.place.take(np.array(rows, dtype=np.intp))
        live: Array = found[found >= 0]
        return live

    def best_of_branch(self, scores: Array) -> Array:
        best: Array = np.maximum.reduceat(scores, self._branch_starts).repeat(self._branch_sizes)
        return best

    def passed_on(self, values: Array) -> Array:
        """What each place gets of its neighbours' values."""
        received = self.zeros()
        for step, reach in zip(STEPS.tolist(), self.reach, strict=True):
            if step > 0:
                received[step:] += (values * reach)[:-step]
            else:
                received[:step] += (values * reach)[-step:]
        return received


def _ordered(rows: dict[str, Array], earlier: Layout | None) -> Array:
    live, branch = rows["live"], rows["branch"]
    old = earlier.row[live.take(earlier.row)] if earlier else np.zeros(0, np.intp)
    known = len(earlier.place) if earlier else 0
    new = known + np.flatnonzero(live[known:])
    disturbed = np.isin(branch.take(old), branch.take(new))
    again = np.concatenate([old[disturbed], new])
    again = again[np.lexsort([rows[name].take(again) for name in ("start", "created", "branch")])]
    kept = old[~disturbed]
    return np.insert(kept, np.searchsorted(branch.take(kept), branch.take(again)), again)


def shifted(values: Array, step: int) -> Array:
    """Each value moved `step` places on, with zeros where nothing arrives."""
    moved = np.zeros_like(values)
    if 0 <= step < len(values):
        moved[step:] = values[: len(values) - step]
    elif 0 < -step < len(values):
        moved[:step] = values[-step:]
    return moved
