"""What one recall has worked out so far, which all of its questions and spaces share."""

from concurrent.futures import Future
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

from treemem_core.models.embedder import Embedder
from treemem_core.search.layout import Array
from treemem_core.search.query import Query, parse_query
from treemem_core.search.questions import split_questions
from treemem_schemas.api import Recall


class QueryVector(NamedTuple):
    """Holds a query's vector, with the model that made it."""

    embedder: Embedder
    vector: Array


class RecallState:
    """Holds one recall's request and its intermediate results. `RecallService.begin` makes it.

    Attributes:
        prefer_facts: Of a turn and a fact extracted from it that say the same, the hit is the fact.
        own_task: The task that the caller is working on, whose current step bears on the hits' weights.
        with_past: Whether the request needs superseded or archived nodes.
        vectors: By model and text, the vector, or the reason why there is none.
        prefetch: A thread's work on the first question's vector, which it adds to `vectors`.
        similarities: By id, the z-score of each hit's cosine with the query, once the recall is done.
        notices: What the recall had to do without, as an ordered set.
    """

    def __init__(self, tenant: str, request: Recall, prefer_facts: bool) -> None:
        self.tenant = tenant
        self.request = request
        self.prefer_facts = prefer_facts
        self.own_task = request.task
        self.with_past = bool(request.valid_at or request.include_archived)
        self.now = datetime.now(UTC)
        self.vectors: dict[tuple[str, str], QueryVector | str] = {}
        self.prefetch: Future[None] | None = None
        self.similarities: dict[str, float] = {}
        self.notices: dict[str, None] = {}
        self._queries: dict[tuple[str, frozenset[str]], Query] = {}

    @cached_property
    def questions(self) -> list[str]:
        """Returns the query's questions. They are split on first use, which is off the event loop."""
        return split_questions(self.request.query)

    def parse(self, question: str, speakers: frozenset[str]) -> Query:
        """Parses a question once for each set of speakers."""
        if (question, speakers) not in self._queries:
            self._queries[question, speakers] = parse_query(question, speakers, self.now.date())
        return self._queries[question, speakers]

    def note_missing(self, what: str, cause: str) -> None:
        """Adds a notice to the reply that the recall went on without something."""
        self.notices[f"recall goes without {what}: {cause}"] = None
