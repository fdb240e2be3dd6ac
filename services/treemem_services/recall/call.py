"""What one recall has worked out so far, for all of its questions and spaces."""

from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

from treemem_core.models.embedder import Embedder
from treemem_core.search.layout import Array
from treemem_core.search.query import Query, understand
from treemem_core.search.questions import parts
from treemem_schemas.api.search import Recall


@dataclass
class Call:
    tenant: str
    request: Recall
    facts_first: bool
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    notices: dict[str, None] = field(default_factory=dict)
    # By model and text: the vector, or why there is none. `early` may still be adding one.
    vectors: dict[tuple[str, str], tuple[Embedder, Array] | str] = field(default_factory=dict)
    early: Future[None] | None = None
    _queries: dict[tuple[str, frozenset[str]], Query] = field(default_factory=dict)

    @property
    def dated(self) -> bool:
        return bool(self.request.valid_at or self.request.include_archived)

    @cached_property
    def parts(self) -> list[str]:
        return parts(self.request.query)

    def query(self, question: str, speakers: frozenset[str]) -> Query:
        if (question, speakers) not in self._queries:
            self._queries[question, speakers] = understand(question, speakers, self.now.date())
        return self._queries[question, speakers]

    def do_without(self, what: str, cause: str) -> None:
        self.notices[f"recall goes without {what}: {cause}"] = None
