"""Reads of one space."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, TypeVar

from treemem_core.store import trees
from treemem_core.store.database import Connection, scalar
from treemem_core.store.queries import query
from treemem_core.store.tables import CLAIMS, HISTORY, JOURNAL, NODES, SNAPSHOTS, TASKS, USAGE, Table
from treemem_core.tree.branches import task_id
from treemem_core.tree.state import (
    ClaimState,
    JournalLine,
    NodeState,
    TaskState,
    Tree,
)
from treemem_schemas.api.journal import Events
from treemem_schemas.api.nodes import Nodes
from treemem_schemas.position import Position

R = TypeVar("R")
PAGE_ROWS = 1000
PAGE_BYTES = 4 * 1024 * 1024
_SESSION = ("session = %(session)s", "session IS NULL")


class SpaceReader:
    """`tree` starts with just the space's own record, and gathers what is needed to weigh the nodes read."""

    def __init__(self, connection: Connection, tenant: str, name: str) -> None:
        self.connection = connection
        ((self.id, self.tree),) = trees.load_spaces(connection, [(tenant, name)]).items()

    def select(self, table: Table[R], query_name: str, **params: Any) -> list[R]:
        """Runs a named query for records of `table`. The query gets this space's id as `%(space)s`.

        Nodes come with their usage and their tasks, so that a `TreeView` of `tree` can weigh them.
        """
        records: list[Any] = table.select(self.connection, query_name, space=self.id, **params)
        if table is NODES:
            self._weighable(records)
        return records

    def nodes(self, ids: Collection[str]) -> list[NodeState]:
        return self._weighable([node for _, node in trees.by_id(self.connection, NODES, {self.id: ids})])

    def history(self, node_id: str) -> list[NodeState]:
        return HISTORY.select(self.connection, "node_history", space=self.id, id=node_id)

    def node_page(self, request: Nodes) -> tuple[list[NodeState], str | None]:
        """The next matches in order of creation, and the cursor after them if there may be more."""
        position, _, node_id = (request.cursor or "").partition("/")
        page = NODES.select(
            self.connection,
            "node_page",
            space=self.id,
            position=position,
            id=node_id,
            status=request.status,
            layer=request.layer,
            types=request.type,
            task=request.task,
            path=request.path,
            rows=PAGE_ROWS,
            bytes=PAGE_BYTES,
        )
        return self._weighable(page), f"{page[-1].created_position}/{page[-1].id}" if page else None

    def turns(self, session: str | None, most: int | None, before: Position | None = None) -> list[NodeState]:
        """A page of a session's active and quarantined observations, newest first."""
        sql = query("turn_page", columns=NODES.columns, session=_SESSION[session is None])
        rows = min(most or PAGE_ROWS, PAGE_ROWS)
        given = {"space": self.id, "session": session, "cursor": before, "rows": rows, "bytes": PAGE_BYTES}
        return self._weighable(
            [NODES.record(row) for row in self.connection.execute(sql, given, binary=True)]
        )

    def essentials(self, task: str | None, most: int) -> list[NodeState]:
        """The user's constraints, then the pinned nodes: those outside any task, and those of this one."""
        return self._weighable(
            NODES.select(self.connection, "essential_nodes", space=self.id, task=task, rows=most)
        )

    def has_experience(self) -> bool:
        return bool(scalar(self.connection, "has_experience", space=self.id))

    def task_tree(self, task: str) -> Tree:
        """A task's part of the tree, without its nodes' content."""
        where: dict[str, Any] = {"space": self.id, "task": task}
        nodes = self._weighable(NODES.select(self.connection, "task_nodes", bare=True, **where), [task])
        self.tree.nodes = {node.id: node for node in nodes}
        self.tree.claims = {c.id: c for c in CLAIMS.select(self.connection, "task_claims", **where)}
        self.tree.snapshots = SNAPSHOTS.select(self.connection, "latest_snapshot", **where)
        self.tree.journal = JOURNAL.select(self.connection, "task_stage_moves", **where)
        return self.tree

    def tasks(self) -> list[TaskState]:
        return TASKS.select(self.connection, "rows_of_space", space=self.id)

    def claim(self, claim_id: str) -> ClaimState | None:
        found = [claim for _, claim in trees.by_id(self.connection, CLAIMS, {self.id: [claim_id]})]
        return found[0] if found else None

    def journal_line(self, position: Position) -> JournalLine | None:
        found = JOURNAL.select(self.connection, "journal_line", space=self.id, position=position)
        return found[0] if found else None

    def journal_page(self, request: Events) -> tuple[list[JournalLine], str | None]:
        since, until = request.since, request.until
        page = JOURNAL.select(
            self.connection,
            "journal_page",
            space=self.id,
            cursor=request.cursor or "",
            since=since if isinstance(since, str) else "",
            until=until if isinstance(until, str) else None,
            since_time=since if isinstance(since, datetime) else None,
            until_time=until if isinstance(until, datetime) else None,
            agent=request.agent,
            release=request.release,
            outcome=request.outcome,
            rows=PAGE_ROWS,
        )
        return page, page[-1].position if len(page) == PAGE_ROWS else None

    def _weighable(self, nodes: list[NodeState], tasks: Collection[str] = ()) -> list[NodeState]:
        task_ids = set(map(task_id, {*tasks, *(node.task for node in nodes if node.task)}))
        for _, task in trees.by_id(self.connection, TASKS, {self.id: task_ids}):
            self.tree.tasks[task.id] = task
        for _, usage in trees.by_id(self.connection, USAGE, {self.id: [node.id for node in nodes]}):
            self.tree.usage[usage.id] = usage
        return nodes


def space_names(connection: Connection, tenant: str, cursor: str | None) -> tuple[list[str], str | None]:
    rows = connection.execute(
        query("space_names"), {"tenant": tenant, "cursor": cursor or "", "rows": PAGE_ROWS}
    )
    names = [name for (name,) in rows]
    return names, names[-1] if len(names) == PAGE_ROWS else None


def spaces_of_partition(connection: Connection, partition: int) -> set[trees.SpaceKey]:
    return set(connection.execute(query("spaces_of_partition"), {"partition": partition}))
