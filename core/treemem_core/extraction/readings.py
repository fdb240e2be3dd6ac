"""Gives extraction the reading model's view of a node: what kind of remark it is, and what it states."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from treemem_core import metrics
from treemem_core.extraction.reader import node_text
from treemem_core.languages.passages import passages
from treemem_core.languages.terms import content_terms
from treemem_core.models.reading import Reading, StatementRecord
from treemem_core.tree.state import NodeState
from treemem_schemas.errors import Unavailable

_MAX_PASSAGES = 128
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Statement:
    """Something that a node may state, with the model's labels for it."""

    text: str
    record: StatementRecord
    probability: float
    """The probability that it is a lasting fact, meant in earnest."""

    @cached_property
    def terms(self) -> frozenset[str]:
        """Returns its content terms."""
        return content_terms(self.text)


class ReadPassage(NamedTuple):
    """A passage of a node's text, which begins at `start`, with its reading."""

    start: int
    text: str
    reading: Reading

    def statements(self) -> list[Statement]:
        """Returns what the passage states, or would state if it were a statement."""
        probability = self.reading.probability("statement")
        return [
            Statement(self.text[record["start"] : record["stop"]], record, probability)
            for record in self.reading.statements
        ]


class Readings:
    """Holds the readings that one batch needs. The embed job has usually stored them, so no model runs."""

    def __init__(
        self,
        stored: Callable[[Sequence[str]], Mapping[str, Reading]],
        read: Callable[[Sequence[str]], list[Reading]],
    ) -> None:
        """`stored` returns, by text, the readings that exist already. `read` runs the model."""
        self._stored, self._read = stored, read
        # None stands for a text on which the model has failed.
        self._by_text: dict[str, Reading | None] = {}

    def load(self, nodes: Iterable[NodeState], max_new: int | None = None) -> None:
        """Fetches several nodes' readings at once. The model reads the first `max_new` that lack one."""
        self._load([text for node in nodes for _, text in _passages(node)], max_new)

    def of_text(self, text: str) -> Reading | None:
        """Returns the reading of a part of a passage, or None if the model fails on it."""
        self._load([text])
        return self._by_text[text]

    def _load(self, texts: Sequence[str], max_new: int | None = None) -> None:
        if missing := [text for text in dict.fromkeys(texts) if text not in self._by_text]:
            self._by_text.update(self._stored(missing))
        if unread := [text for text in missing if text not in self._by_text][:max_new]:
            self._by_text.update(zip(unread, self._read_each(unread), strict=True))

    def _read_each(self, texts: Sequence[str]) -> Sequence[Reading | None]:
        """Runs the model. If it raises, the texts are halved until the one at fault stands alone."""
        try:
            return self._read(texts)
        except Unavailable:
            raise
        except Exception:
            if half := len(texts) // 2:
                return [*self._read_each(texts[:half]), *self._read_each(texts[half:])]
            metrics.EXTRACT_FAILURES.inc()
            log.exception("the reading model failed on a text, which extraction passes over")
            return [None]

    def has(self, node: NodeState) -> bool:
        """Returns whether a node has a text, and all of it has been loaded."""
        spans = _passages(node)
        return bool(spans) and all(text in self._by_text for _, text in spans)

    def of(self, node: NodeState) -> list[ReadPassage]:
        """Returns a node's passages with their readings. It leaves out any that the model failed on."""
        spans = _passages(node)
        self._load([text for _, text in spans])
        return [ReadPassage(start, text, known) for start, text in spans if (known := self._by_text[text])]

    def whole_statement(self, node: NodeState) -> Statement | None:
        """Returns a node's text as one statement. A writer's memory is a fact, whatever it sounds like."""
        if not (read := self.of(node)):
            return None
        text, reading = read[0].text, read[0].reading
        probability = reading.probability("statement") if node.layer == "observation" else 1.0
        return Statement(text, reading.main_statement, probability)

    def closest_statement(self, turn: NodeState, text: str) -> Statement | None:
        """Returns a fact's text with the labels of that statement of its turn which shares most terms."""
        statements = [statement for passage in self.of(turn) for statement in passage.statements()]
        terms = content_terms(text)
        closest = max(statements, key=lambda one: (len(one.terms & terms), one.probability), default=None)
        return closest and Statement(text, closest.record, closest.probability)


def _passages(node: NodeState) -> list[tuple[int, str]]:
    """Returns the start and the text of a node's first passages, which are those that search embeds."""
    text = node_text(node)
    return [(start, text[start:stop]) for start, stop in passages(text)[:_MAX_PASSAGES]] if text else []
