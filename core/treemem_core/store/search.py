"""The indexes that are derived from a node's content, and searches of them within one space."""

from hashlib import blake2b
from typing import Any, NamedTuple

import orjson

from treemem_core.store.database import Connection
from treemem_core.store.queries import query
from treemem_core.store.tables import space_id
from treemem_core.text.terms import terms
from treemem_core.tree.state import Content, NodeState
from treemem_schemas.reads import Recall

INDEX_COLUMNS = {"text_hash": "bytea", "terms": "text[]", "facets": "text[]"}


class Match(NamedTuple):
    id: str
    length: int
    terms: list[str]


def searched_text(content: Content) -> str:
    text = content.get("text", "")
    return f"{content['speaker']}: {text}" if content.get("speaker") else str(text)


def index(node: NodeState) -> tuple[bytes | None, list[str] | None, list[str] | None]:
    if not node.content:
        return None, None, None
    text = searched_text(node.content)
    text_hash = blake2b(text.encode(), digest_size=16).digest()
    return text_hash, terms(text), _facets(node.content.get("tags"), node.content.get("metadata"))


def _facets(tags: list[str] | None, metadata: dict[str, Any] | None) -> list[str]:
    """A hash for each tag and each top-level pair of the metadata, so a filter is an exact match."""
    values = [*(tags or ()), *(metadata or {}).items()]
    return [blake2b(orjson.dumps(v, option=orjson.OPT_SORT_KEYS), digest_size=10).hexdigest() for v in values]


class Search:
    """The nodes that pass a recall's filters."""

    def __init__(self, connection: Connection, tenant: str, request: Recall) -> None:
        self._connection = connection
        self._filters = {
            "tenant": tenant,
            "space": space_id(tenant, request.space),
            "types": request.type,
            "task": request.task,
            "since": request.since,
            "until": request.until,
            "facets": _facets(request.tags, request.metadata),
        }

    def statistics(self) -> tuple[int, float]:
        """How many nodes there are, and how many terms they have on average."""
        ((count, length),) = self._run("term_statistics")
        return count, length

    def matches(self, wanted: list[str]) -> list[Match]:
        return [Match(*row) for row in self._run("term_matches", terms=wanted)]

    def similarities(self, model: str, vector: str, nearest: int, also: list[str]) -> dict[str, float]:
        """The cosine of the nearest nodes, and of the nodes in `also` that have a vector."""
        return dict(self._run("nearest", model=model, vector=vector, rows=nearest, also=also))

    def _run(self, name: str, **parameters: Any) -> list[Any]:
        return self._connection.execute(query(name), self._filters | parameters, prepare=False).fetchall()
