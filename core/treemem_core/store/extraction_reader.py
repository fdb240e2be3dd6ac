"""What extraction reads of a space. Each read is a transaction of its own, so none stays open for a model."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import timedelta
from typing import Any

from treemem_core.search.readable import text_of
from treemem_core.store import trees, upkeep
from treemem_core.store.database import Database
from treemem_core.store.extract_queue import REFLECTION_DELAY_SECONDS
from treemem_core.store.queries import query
from treemem_core.store.tables import JOURNAL, NODES, TASKS, space_id
from treemem_core.tree.state import JournalLine, NodeState, TaskState, Tree

_PAGE, _OF_A_TOPIC, _LATEST = 50, 1000, 500


class ExtractionReader:
    """Implements `extraction.reader.Reader`, which documents the methods, on Postgres."""

    def __init__(self, database: Database, tenant: str, space: str) -> None:
        self._database, self.tenant, self.space = database, tenant, space
        self._id = space_id(tenant, space)

    def outline(self) -> tuple[Tree, dict[str, int]]:
        """Returns the whole space without its content, and the size of each node's content in bytes."""
        with self._database.read() as connection:
            return upkeep.outline(connection, self.tenant, self.space)

    def nodes(self, ids: Collection[str]) -> Iterator[NodeState]:
        return map(_with_readable_text, self.nodes_as_written(ids))

    def nodes_as_written(self, ids: Collection[str]) -> Iterator[NodeState]:
        """In the order given, a page at a time, since any of them may be a large document."""
        wanted = list(dict.fromkeys(ids))
        for start in range(0, len(wanted), _PAGE):
            page = wanted[start : start + _PAGE]
            with self._database.read() as connection:
                found = {node.id: node for _, node in trees.by_id(connection, NODES, {self._id: page})}
            yield from (found[id] for id in page if id in found)

    def tasks(self, ids: Collection[str]) -> list[TaskState]:
        with self._database.read() as connection:
            return [task for _, task in trees.by_id(connection, TASKS, {self._id: ids})]

    def journal_line(self, event_id: str) -> JournalLine | None:
        with self._database.read() as connection:
            return next((line for _, line in trees.by_id(connection, JOURNAL, {self._id: [event_id]})), None)

    def memories_of_topics(self, topics: Collection[int]) -> list[NodeState]:
        """The latest memories of each, whatever their status."""
        return self._select("nodes_of_topics", topics=list(topics), rows=_OF_A_TOPIC) if topics else []

    def turns_before(self, turn: NodeState, limit: int) -> list[NodeState]:
        """The turns that led up to one, oldest first."""
        name = "earlier_turns" if turn.session else "earlier_turns_of_no_session"
        return self._select(name, session=turn.session, position=turn.created_position, rows=limit)[::-1]

    def latest_memories(self) -> list[NodeState]:
        return self._select("latest_memories", rows=4 * _LATEST)

    def nearest_memory_ids(self, turn_ids: list[str], memory_ids: list[str], per_turn: int) -> list[str]:
        return self._ids(
            "nearest_memories", tenant=self.tenant, turns=turn_ids, memories=memory_ids, rows=per_turn
        )

    def task_turns(self, task: str, after: str, through: str) -> Iterator[NodeState]:
        return self.nodes(self._ids("task_turn_ids", task=task, after=after, through=through))

    def task_memories(self, task: str) -> list[NodeState]:
        """Its branches too, oldest first."""
        return self._select("task_memories", task=task, rows=_LATEST)[::-1]

    def experiences(self) -> list[NodeState]:
        return self._select("experiences", rows=_LATEST)

    def ids_used_by(self, task: TaskState) -> list[str]:
        until = task.updated_at + timedelta(seconds=REFLECTION_DELAY_SECONDS)
        return self._ids("used_by_task", task=task.name, since=task.created_at, until=until, rows=_LATEST)

    def _select(self, name: str, **parameters: Any) -> list[NodeState]:
        with self._database.read() as connection:
            nodes = NODES.select(connection, name, space=self._id, **parameters)
        return [_with_readable_text(node) for node in nodes]

    def _ids(self, name: str, **parameters: Any) -> list[str]:
        with self._database.read() as connection:
            return [id for (id,) in connection.execute(query(name), {"space": self._id, **parameters})]


def _with_readable_text(node: NodeState) -> NodeState:
    return replace(node, content=node.content | {"text": text_of(node)}) if node.content else node
