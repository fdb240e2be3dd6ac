"""Defines what an extractor does, and the facts that it returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

from treemem_core.extraction.reader import Reader
from treemem_core.languages.assertions import Assertion
from treemem_core.tree.state import NodeState
from treemem_schemas.categories import Category
from treemem_schemas.triples import Triple


@dataclass(frozen=True)
class Fact:
    """A statement that an extractor found, before it is compared with the space's memories."""

    assertion: Assertion
    turns: list[NodeState]
    """The turns that state it, oldest first. The last one gives the memory its task, speaker and time."""
    confidence: float
    entities: list[str]
    pending: bool = False
    """Whether it needs approval before it is recalled or supersedes anything."""
    tags: list[str] = field(default_factory=list)
    repeats: NodeState | None = None
    """A memory that says the same, if the extractor can name one."""
    replaces: list[NodeState] = field(default_factory=list)
    """The memories that cannot be true beside it, if the extractor can name any."""
    importance: float | None = None
    category: Category | None = None
    relations: list[Triple] = field(default_factory=list)
    """The relations that it states, if the extractor names them. Otherwise the graph reads its text."""
    quoted: list[NodeState] = field(default_factory=list)
    """Earlier turns that lent it words, such as what a pronoun stood for. Erasing one erases the fact."""
    stored_as: NodeState | None = None
    """The memory that an earlier extraction of the same turn made of it, which stays as it is."""


class Extractor(Protocol):
    """Finds facts in turns. Removing duplicates and superseding old memories are left to `reconciling`."""

    name: str
    """Names the extractor and its version in the events that record its results."""

    def extract(self, reader: Reader, turns: list[NodeState]) -> Iterable[Fact]:
        """Returns the facts that `turns`, which are in the order of the log, state.

        An exception fails the whole batch, which is retried after a back-off. That suits an outage. Work
        that can fail on one odd turn belongs inside `failures.skip_on_failure`.
        """
