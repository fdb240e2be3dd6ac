"""Reads from Postgres what extraction and upkeep need of a space."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from treemem_core.languages.local_time import said_at
from treemem_core.prompts.screening import awaits_quarantine
from treemem_core.search.readable import readable_texts
from treemem_core.store import search, trees, upkeep
from treemem_core.store.database import Connection, Database
from treemem_core.store.extract_queue import REFLECTION_DELAY_SECONDS
from treemem_core.store.queries import query
from treemem_core.store.tables import JOURNAL, NODES, TASKS, space_id
from treemem_core.tree.state import JournalLine, NodeState, TaskState
from treemem_core.tree.upkeep_plan import Plan
from treemem_schemas.policy import Policy

_PAGE_NODES = 50
_MAX_PER_TOPIC = 1000
_MAX_MEMORIES = 2000
_MAX_ROWS = 500
_LATEST_EXPERIENCES = 30
_SEARCHED_EXPERIENCES = 10_000


class ExtractionReader:
    """Implements `Reader`, which documents the methods.

    Each read is a transaction of its own, so that none stays open while a model is thinking. The nodes
    in `hidden` have been set aside, and are never returned. An order that no writer flagged is treated as if
    upkeep had quarantined it already, unless it is asked for `as_written`.
    """

    def __init__(
        self,
        database: Database,
        tenant: str,
        space: str,
        hidden: Collection[str] = (),
        timezone: str | None = None,
    ) -> None:
        """`timezone` is the zone of a time whose writer gave none."""
        self._timezone = timezone
        self.tenant = tenant
        self.space = space
        self._database = database
        self._hidden = hidden
        self._id = space_id(tenant, space)

    def plan_upkeep(self, policy: Policy, now: datetime, safe_before: str) -> Plan:
        """Plans the space's upkeep, as `plan_in_pages` does."""
        with self._database.read() as connection:
            return upkeep.plan(connection, (self.tenant, self.space), policy, now, safe_before)

    def journal_line(self, event_id: str) -> JournalLine | None:
        """Returns how an event ended when it was first folded, or None if it has not been."""
        with self._database.read() as connection:
            return next((line for _, line in trees.by_id(connection, JOURNAL, {self._id: [event_id]})), None)

    def nodes(self, ids: Collection[str], as_written: bool = False) -> Iterator[NodeState]:
        """Loads the nodes a page at a time, since any may be large. With `as_written`, markup stays."""
        wanted = list(dict.fromkeys(ids))
        for start in range(0, len(wanted), _PAGE_NODES):
            page = wanted[start : start + _PAGE_NODES]
            with self._database.read() as connection:
                by_id = {node.id: node for _, node in trees.by_id(connection, NODES, {self._id: page})}
                nodes = [by_id[node_id] for node_id in page if node_id in by_id]
                nodes = nodes if as_written else self._with_readable_text(connection, nodes)
            yield from nodes

    def tasks(self, ids: Collection[str]) -> list[TaskState]:
        with self._database.read() as connection:
            return [task for _, task in trees.by_id(connection, TASKS, {self._id: ids})]

    def memories_of_topics(self, topics: Collection[int]) -> list[NodeState]:
        return self._select("nodes_of_topics", topics=list(topics), rows=_MAX_PER_TOPIC) if topics else []

    def turns_before(self, turn: NodeState, limit: int) -> list[NodeState]:
        name = "earlier_turns" if turn.session else "earlier_turns_of_no_session"
        return self._select(name, session=turn.session, position=turn.created_position, rows=limit)[::-1]

    def latest_memories(self) -> list[NodeState]:
        return self._select("latest_memories", rows=_MAX_MEMORIES)

    def statements_of_categories(self, categories: Collection[str], limit: int) -> list[NodeState]:
        return self._select("nodes_of_categories", categories=[*categories, ""], rows=limit)

    def facts_from(self, turn_ids: Collection[str]) -> list[NodeState]:
        return self._select("facts_from", turns=list(turn_ids)) if turn_ids else []

    def nodes_with_terms(self, terms: Collection[str], limit: int) -> list[NodeState]:
        with self._database.read() as connection:
            ids = search.ids_with_terms(connection, self._id, terms, limit)
        return list(self.nodes(ids))

    def requests_answered(self, replies: Collection[NodeState]) -> dict[str, NodeState]:
        if not replies:
            return {}
        params = {"space": self._id, "replies": [reply.id for reply in replies]}
        with self._database.read() as connection:
            request_ids: dict[str, str] = dict(
                connection.execute(query("requests_answered"), params).fetchall()
            )
        requests = {node.id: node for node in self.nodes(request_ids.values())}
        return {reply: requests[request] for reply, request in request_ids.items() if request in requests}

    def nearest_memory_ids(self, turn_ids: list[str], memory_ids: list[str], per_turn: int) -> list[str]:
        return self._select_ids(
            "nearest_memories", tenant=self.tenant, turns=turn_ids, memories=memory_ids, rows=per_turn
        )

    def task_turns(self, task: str, after: str, through: str) -> Iterator[NodeState]:
        return self.nodes(self._select_ids("task_turn_ids", task=task, after=after, through=through))

    def task_memories(self, task: str) -> list[NodeState]:
        return self._select("task_memories", task=task, rows=_MAX_ROWS)[::-1]

    def experiences(self) -> list[NodeState]:
        return self._select("experiences", rows=_LATEST_EXPERIENCES)

    def experiences_from(self, task_id: str) -> list[NodeState]:
        return self._select("experiences_from", task=task_id, rows=_MAX_ROWS)

    def experiences_with_terms(self, terms: Collection[str], limit: int) -> list[NodeState]:
        params = {"terms": sorted(terms), "searched": _SEARCHED_EXPERIENCES, "rows": limit}
        return list(self.nodes(self._select_ids("experience_ids_with_terms", **params)))

    def ids_used_by(self, task: TaskState) -> list[str]:
        since, until = task.created_at, task.updated_at + timedelta(seconds=REFLECTION_DELAY_SECONDS)
        return self._select_ids("used_by_task", task=task.name, since=since, until=until, rows=_MAX_ROWS)

    def _select(self, name: str, **params: Any) -> list[NodeState]:
        with self._database.read() as connection:
            nodes = NODES.select(connection, name, space=self._id, **params)
            readable = self._with_readable_text(connection, nodes)
        # A node that was selected as active must not turn up as quarantined.
        statuses = {node.id: node.status for node in nodes}
        return [node for node in readable if node.status == statuses[node.id]]

    def _select_ids(self, name: str, **params: Any) -> list[str]:
        with self._database.read() as connection:
            return [node_id for (node_id,) in connection.execute(query(name), {"space": self._id, **params})]

    def _with_readable_text(self, connection: Connection, nodes: list[NodeState]) -> list[NodeState]:
        nodes = [node for node in nodes if node.id not in self._hidden]
        texts = readable_texts(connection, self._id, nodes)
        return [
            replace(
                node,
                content=node.content and node.content | {"text": texts[node.id]},
                at=said_at(node.at, node.utc_offset, self._timezone),
                status="quarantined" if awaits_quarantine(node, texts[node.id]) else node.status,
            )
            for node in nodes
        ]
