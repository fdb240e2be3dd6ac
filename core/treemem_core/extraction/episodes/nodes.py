"""Brings a task's stored episodes, or its summaries of pages, into line with what its turns now give.

A node is known by its first source. It keeps its id for as long as an episode starts with that turn, and is
written only if it would differ.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from treemem_core.extraction.reader import Reader
from treemem_core.extraction.result import ExtractionResult
from treemem_core.tree.draft import stored_content
from treemem_core.tree.episodes import Kind, numbered_id
from treemem_core.tree.state import NodeState
from treemem_schemas.data import NodeContent
from treemem_schemas.events.worker_events import ExtractedNode
from treemem_schemas.fields import Source

_IDS_PER_LOOKUP = 50
# What a node adds to an event beside its content and its path: its other fields, its origin, and each source.
_NODE_BYTES = 330
_SOURCE_BYTES = 27
_STORED_STATUSES = ("active", "archived", "quarantined")


class Wanted(NamedTuple):
    """An episode or a summary of a page, as it should be."""

    sources: list[str]
    path: str
    source: Source
    at: datetime
    expires_at: datetime | None
    content: NodeContent


@dataclass
class Allowance:
    """What one event may still take. Its bytes are half of the default limit on an event."""

    size: int = 2 * 1024 * 1024
    pages: int = 300
    """How many more pages may be summarised, which is slow."""


class NumberedNodes:
    """Holds a task's nodes of one kind, and adds their changes to a result."""

    def __init__(
        self, reader: Reader, result: ExtractionResult, task: str, kind: Kind, known_count: int
    ) -> None:
        """Loads the nodes whose numbers are `known_count` or higher. With 0, that is all of them."""
        self._reader, self._result, self._task, self._kind = reader, result, task, kind
        self.count = known_count
        self.stored: dict[str, NodeState] = {}
        """The loaded nodes, by the id of their first source."""
        self._ids: dict[str, str] = {}
        while found := self.load(self._next_ids()):
            self.count += found

    def load(self, node_ids: Collection[str]) -> int:
        """Loads these nodes too, and returns how many of them exist."""
        nodes = list(self._reader.nodes(node_ids))
        for node in nodes:
            if node.sources:
                self.stored[node.sources[0]] = node
                self._ids[node.sources[0]] = node.id
        return len(nodes)

    def id_of(self, first_source: str) -> str | None:
        """Returns the id of the node, stored or just written, that starts with a turn."""
        return self._ids.get(first_source)

    def write(self, wanted: Wanted, changed_ids: set[str], allowance: Allowance) -> bool:
        """Writes a node, unless it is stored already. Returns False if the event has no room for it."""
        old = self.stored.get(wanted.sources[0])
        if old and (is_taken_over(old) or _says_the_same(old, wanted, changed_ids)):
            return True
        size = _NODE_BYTES + len(wanted.path.encode()) + _SOURCE_BYTES * len(wanted.sources)
        size += len(wanted.content.model_dump_json(exclude_none=True).encode())
        if size > allowance.size:
            return False
        allowance.size -= size
        self._draw(old, wanted)
        return True

    def withdraw_others(self, first_sources: Iterable[str]) -> None:
        """Discards each loaded node that starts with none of these turns."""
        for first_source in sorted(self.stored.keys() - set(first_sources)):
            old = self.stored[first_source]
            if old.status not in _STORED_STATUSES or is_taken_over(old) or old.pinned:
                continue
            if old.status != "active":  # the fold discards only an active node, and writing it makes it so
                self._draw(old, Wanted(old.sources, old.path, "agent", old.at, None, NodeContent(text="…")))
            self._result.depend_on(old)
            self._result.discarded.append(old.id)

    def _draw(self, old: NodeState | None, wanted: Wanted) -> None:
        """Adds a node to the result. Its turns are not origins: if one changes, the task is read again."""
        fields = wanted._asdict()
        content = fields.pop("content")
        node_id = old.id if old else numbered_id(self._task, self._kind, self.count)
        node = ExtractedNode(id=node_id, type="summary", **fields)
        if old:
            self._result.depend_on(old)
        self._result.add_node(node, **vars(content))
        self._ids[wanted.sources[0]] = node_id
        if not old:
            self.count += 1

    def _next_ids(self) -> list[str]:
        numbers = range(self.count, self.count + _IDS_PER_LOOKUP)
        return [numbered_id(self._task, self._kind, number) for number in numbers]


def is_taken_over(node: NodeState) -> bool:
    """Returns whether a writer has reworded or forgotten a node, so that it stays as they left it."""
    return bool(node.stated) or node.is_hidden


def is_up_to_date(node: NodeState, changed_ids: set[str]) -> bool:
    """Returns whether a node has not been withdrawn or erased, and none of its turns has changed."""
    return node.status in _STORED_STATUSES and changed_ids.isdisjoint(node.sources)


def _says_the_same(old: NodeState, wanted: Wanted, changed_ids: set[str]) -> bool:
    if (old.sources, old.path, old.expires_at) != (wanted.sources, wanted.path, wanted.expires_at):
        return False
    if old.purged:
        return is_up_to_date(old, changed_ids)
    is_same = (old.content, old.source) == (stored_content(wanted.content), wanted.source)
    return is_same and old.status in _STORED_STATUSES
