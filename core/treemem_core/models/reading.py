"""Holds what the reading model makes of one passage: the kind of remark that it is, and what it states."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import numpy.typing as npt

from treemem_core.models.calibration import Floats
from treemem_core.settings import DEFAULT_EMBEDDER
from treemem_schemas.categories import CATEGORIES, Category
from treemem_schemas.fields import NodeType

READING_MODEL = DEFAULT_EMBEDDER
"""The name of treemem's own model. Vectors are stored under it, so new weights need a new name."""
BASE_MODEL = "ibm-granite/granite-embedding-107m-multilingual"
WEIGHTS_FOLDER = Path(__file__).parent / "weights"

# The classes of the model's heads, in the order of their outputs. training/README.md explains them.
KINDS = (
    "statement", "small_talk", "request", "sarcasm", "fiction", "pasted", "hypothetical", "about_stranger",
    "temporary", "one_time_order", "other_sense", "forget_request", "off_the_record", "not_a_forget_request",
)  # fmt: skip
TYPES: tuple[NodeType, ...] = ("fact", "preference", "constraint", "goal")
LINKS = ("new", "replaces", "ends", "corrects", "adds", "repeats")
LINK_WIDTH = 96
VECTOR_STEP = 1 / 400
_VECTOR_WIDTH = 384
_SHORT_QUERY_BYTES = 240

STATEMENT_RECORD = np.dtype(
    [
        # Where the statement lies in its passage, in characters.
        ("start", "<u2"),
        ("stop", "<u2"),
        ("importance", "<f2"),
        # The probability of each class.
        ("types", "<f2", len(TYPES)),
        ("categories", "<f2", len(CATEGORIES)),
        ("links", "<f2", len(LINKS)),
        # Unit vectors. A statement's `query` lies close to the `key` of an earlier one that it bears on.
        ("key", "<f2", LINK_WIDTH),
        ("query", "<f2", LINK_WIDTH),
        # The whole passage's unit vector, in units of `VECTOR_STEP`.
        ("vector", "i1", _VECTOR_WIDTH),
    ]
)
_KINDS_BYTES = 2 * len(KINDS)

StatementRecord = np.void
"""One row of `STATEMENT_RECORD`."""


class Reading(NamedTuple):
    """The reading of one passage. It depends on nothing but the passage's text."""

    kinds: Floats
    """The probability of each of `KINDS`."""
    statements: npt.NDArray[Any]
    """Rows of `STATEMENT_RECORD`, in the order of the text. There is always one, if only the best guess."""

    def probability(self, *kinds: str) -> float:
        """Returns the probability that the passage is of one of these kinds."""
        return sum(float(self.kinds[KINDS.index(kind)]) for kind in kinds)

    @property
    def main_statement(self) -> StatementRecord:
        """Returns the longest statement, which stands for a text that is known to be one memory."""
        lengths = self.statements["stop"] - self.statements["start"]
        statement: StatementRecord = self.statements[lengths.argmax()]
        return statement

    def to_bytes(self) -> bytes:
        """Returns the form in which the reading is stored."""
        return self.kinds.astype("<f2").tobytes() + self.statements.tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Reads what `to_bytes` gave."""
        kinds = np.frombuffer(data, "<f2", len(KINDS)).astype(np.float32)
        return cls(kinds, np.frombuffer(data, STATEMENT_RECORD, offset=_KINDS_BYTES))


def base_model_of(embedder: str | None) -> str | None:
    """Returns where the base of treemem's own model comes from, or None if `embedder` names another model.

    `treemem-1:FOLDER` takes it from a folder.
    """
    name, _, folder = (embedder or "").partition(":")
    return (folder or BASE_MODEL) if name == READING_MODEL else None


def is_long_query(text: str) -> bool:
    """Returns whether a query is much longer than the questions and requests that the model was tuned on."""
    return len(text.encode(errors="ignore")) > _SHORT_QUERY_BYTES


def category_of(statement: StatementRecord) -> Category:
    """Returns the area of life that a statement most probably concerns."""
    return CATEGORIES[int(statement["categories"].argmax())]
