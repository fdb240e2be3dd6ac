"""Estimates which earlier statement a new one changes, adds to or repeats.

The reading model's link vectors choose a few candidates. A small network then scores each from the features
below, and the candidates compete with each other, and with the choice of none, in one softmax.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import orjson

from treemem_core.extraction.readings import Statement
from treemem_core.models.calibration import Floats
from treemem_core.models.reading import VECTOR_STEP, WEIGHTS_FOLDER

WEIGHTS_FILE = WEIGHTS_FOLDER / "links.json"
RELATIONS = ("changes", "adds", "repeats")
_CLOSEST_CANDIDATES = 8
_LATEST_CANDIDATES = 2
_NUMBER = re.compile(r"[0-9]+(?:[.,:][0-9]+)*")


class Earlier(NamedTuple):
    """A candidate for a link."""

    statement: Statement
    is_changed: bool
    """Whether a later statement is already linked to it."""


class Guess(NamedTuple):
    """The probability of each of `RELATIONS` to the candidate with this `number`."""

    number: int
    changes: float
    adds: float
    repeats: float


def guesses(new: Statement, earlier: Sequence[Earlier], keys: Floats) -> list[Guess]:
    """Returns a guess for each likely candidate. `earlier` are oldest first, as are their `keys`."""
    numbers = shortlist(new, keys)
    if not numbers:
        return []
    weights = _weights()
    inputs = (features(new, earlier, numbers) - weights["mean"]) / weights["deviation"]
    hidden = np.tanh(inputs @ weights["hidden.weight"].T + weights["hidden.bias"])
    logits = np.hstack([inputs, hidden]) @ weights["output.weight"].T + weights["output.bias"]
    odds = np.exp(logits.clip(max=30))
    probabilities = odds / (1 + odds.sum())  # the 1 stands for no link
    return [Guess(number, *row) for number, row in zip(numbers, probabilities.tolist(), strict=True)]


def shortlist(new: Statement, keys: Floats) -> list[int]:
    """Returns the numbers of the candidates whose keys are closest, and of the latest few."""
    closest = np.argsort(-(keys @ new.record["query"].astype(np.float32)), kind="stable")
    latest = range(max(0, len(keys) - _LATEST_CANDIDATES), len(keys))
    return list(dict.fromkeys([*closest[:_CLOSEST_CANDIDATES].tolist(), *latest]))


def features(new: Statement, earlier: Sequence[Earlier], numbers: list[int]) -> Floats:
    """Returns a row of features for each candidate of a shortlist."""
    statements = [earlier[number].statement for number in numbers]

    def agreement(new_field: str, old_field: str) -> Floats:
        old = np.array([statement.record[old_field] for statement in statements], np.float32)
        products: Floats = old @ new.record[new_field].astype(np.float32)
        return products

    closeness, categories = agreement("query", "key"), agreement("categories", "categories")
    cosines = agreement("vector", "vector") * VECTOR_STEP**2
    # A term that several candidates share says little about which of them is meant.
    counts = Counter(term for statement in statements for term in statement.terms)
    shared = np.array([sum(1 / counts[term] for term in new.terms & one.terms) for one in statements])
    new_numbers, old_numbers = _numbers(new), [_numbers(statement) for statement in statements]
    distances = len(earlier) - np.array(numbers)
    columns: list[npt.ArrayLike] = [
        closeness,
        closeness - closeness.max(),
        cosines,
        cosines - cosines.max(),
        agreement("key", "key"),
        agreement("types", "types"),
        categories,
        np.log(categories + 0.01),
        np.log1p(shared),
        shared / (len(new.terms) + 1),
        shared / (np.array([len(statement.terms) for statement in statements]) + 1),
        [bool(new_numbers and old and not new_numbers <= old) for old in old_numbers],
        [bool(new_numbers & old) for old in old_numbers],
        distances == 1,
        1 / distances,
        [earlier[number].is_changed for number in numbers],
        [statement.probability for statement in statements],
        [statement.record["importance"] for statement in statements],
        [statement.record["types"][-1] for statement in statements],  # a goal ends sooner than a fact
        new.probability,
        new.record["importance"],
        *np.log(new.record["links"].astype(np.float32) + 0.01),
    ]
    return np.column_stack(np.broadcast_arrays(*columns)).astype(np.float32)


def _numbers(statement: Statement) -> set[str]:
    return set(_NUMBER.findall(statement.text))


@cache
def _weights() -> dict[str, Floats]:
    stored = orjson.loads(WEIGHTS_FILE.read_bytes())
    return {name: np.array(values, np.float32) for name, values in stored.items()}
