"""Reads one space for the API."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, TypeVar

from treemem_core.store import search, trees
from treemem_core.store.database import Connection, scalar
from treemem_core.store.queries import query
from treemem_core.store.tables import CLAIMS, HISTORY, JOURNAL, NODES, TASKS, USAGE, Table
from treemem_core.store.tasks import load_selection
from treemem_core.tree.branches import task_id
from treemem_core.tree.episodes import shown_type, stored_type
from treemem_core.tree.state import ClaimState, JournalLine, NodeState, TaskState, Tree
from treemem_events.placement import MAIN_DATABASE
from treemem_schemas.api import Events, Nodes
from treemem_schemas.position import Position

R = TypeVar("R")
PAGE_ROWS = 1000
PAGE_BYTES = 4 * 1024 * 1024


class SpaceReader:
    """Reads one space within one transaction.

    `tree` starts with only the space's own record. As nodes are read, it gathers their usage and their tasks,
    which are needed to weigh them.
    """

    def __init__(self, connection: Connection, tenant: str, name: str, database: str = MAIN_DATABASE) -> None:
        self.connection = connection
        self.database_name = database
        ((self.id, self.tree),) = trees.load_spaces(connection, [(tenant, name)]).items()

    def select(self, table: Table[R], query_name: str, **params: Any) -> list[R]:
        """Runs a named query for records of `table`. The query gets this space's id as `%(space)s`.

        Nodes come with their usage and their tasks, so that a `TreeView` of `tree` can weigh them.
        """
        records: list[Any] = table.select(self.connection, query_name, space=self.id, **params)
        if table is NODES:
            self.with_weights(records)
        return records

    def search_version(self) -> search.Version:
        """Returns the present version of the space's search documents."""
        return search.version(self.connection, self.id, self.database_name)

    def nodes(self, ids: Collection[str]) -> list[NodeState]:
        """Returns those of the nodes that exist."""
        return self.with_weights([node for _, node in trees.by_id(self.connection, NODES, {self.id: ids})])

    def history(self, node_id: str) -> list[NodeState]:
        """Returns a node's past versions, oldest first."""
        return self.select(HISTORY, "node_history", id=node_id)

    def bare_versions(self, ids: Collection[str]) -> list[NodeState]:
        """Returns every version of these nodes, past or current, in no order and without content."""
        return HISTORY.select(self.connection, "versions_of_nodes", bare=True, space=self.id, ids=list(ids))

    def node_page(self, request: Nodes) -> tuple[list[NodeState], str | None]:
        """Returns the next matching nodes in order of creation, and a cursor if there may be more."""
        position, _, node_id = (request.cursor or "").partition("/")
        filters = request.model_dump(include={"status", "layer", "task", "path", "of_agent"})
        filters["types"] = request.type and [stored_type(name) for name in request.type]
        bounds = {"position": position, "id": node_id, "rows": PAGE_ROWS, "bytes": PAGE_BYTES}
        page = self.select(NODES, "node_page", **filters, **bounds)
        matching = [node for node in page if request.type is None or shown_type(node) in request.type]
        return matching, f"{page[-1].created_position}/{page[-1].id}" if page else None

    def turns(
        self, session: str | None, limit: int | None, before: Position | None = None
    ) -> list[NodeState]:
        """Returns a page of a session's active and quarantined observations, newest first."""
        condition = "session IS NULL" if session is None else "session = %(session)s"
        sql = query("turn_page", columns=NODES.columns, session=condition)
        rows = min(limit or PAGE_ROWS, PAGE_ROWS)
        params = {"space": self.id, "session": session, "cursor": before, "rows": rows, "bytes": PAGE_BYTES}
        return self.with_weights(
            [NODES.record(row) for row in self.connection.execute(sql, params, binary=True)]
        )

    def essentials(self, task: str | None, limit: int) -> list[NodeState]:
        """Returns the user's constraints and then the pinned nodes, of this task and of no task."""
        return self.select(NODES, "essential_nodes", task=task, rows=limit)

    def user_memories(self, limit: int) -> list[NodeState]:
        """Returns the most needed of the active memories that the user gave or pinned, outside any task."""
        return self.select(NODES, "user_memories", rows=limit)

    def has_experience(self) -> bool:
        """Returns whether the space has any active experience from finished tasks."""
        return bool(scalar(self.connection, "has_experience", space=self.id))

    def task_tree(self, task: str, agent: str | None = None) -> Tree:
        """Loads into `tree` the part of a task that `resume` may show to an agent, and returns it."""
        load_selection(self, task, agent)
        return self.tree

    def tasks(self) -> list[TaskState]:
        """Returns the space's tasks, oldest first."""
        return self.select(TASKS, "rows_of_space")

    def claim(self, claim_id: str) -> ClaimState | None:
        """Returns a claim, or None if nobody has asked for it."""
        records = [claim for _, claim in trees.by_id(self.connection, CLAIMS, {self.id: [claim_id]})]
        return records[0] if records else None

    def journal_line(self, position: Position) -> JournalLine | None:
        """Returns how the event at a position ended, or None if this space has folded none there."""
        records = self.select(JOURNAL, "journal_line", position=position)
        return records[0] if records else None

    def journal_lines(self, positions: Collection[Position]) -> dict[Position, JournalLine]:
        """Returns, by position, the journal's lines at these positions."""
        lines = self.select(JOURNAL, "journal_lines", positions=list(map(str, positions)))
        return {line.position: line for line in lines}

    def line_that_made(self, version: NodeState, after: str) -> JournalLine | None:
        """Returns the line of the event that made a version of a node, which lies after a position."""
        params = {"id": version.id, "time": version.updated_at, "is_confirmed": version.confirmations > 0}
        records = self.select(JOURNAL, "line_that_made", after=after, until=version.position, **params)
        return records[0] if records else None

    def journal_page(self, request: Events) -> tuple[list[JournalLine], str | None]:
        """Returns the next matching journal lines in log order, and a cursor if there may be more."""
        since, until = request.since, request.until
        page = self.select(
            JOURNAL,
            "journal_page",
            cursor=request.cursor or "",
            since=since if isinstance(since, str) else "",
            until=until if isinstance(until, str) else None,
            since_time=since if isinstance(since, datetime) else None,
            until_time=until if isinstance(until, datetime) else None,
            rows=PAGE_ROWS,
            **request.model_dump(include={"agent", "release", "outcome"}),
        )
        return page, page[-1].position if len(page) == PAGE_ROWS else None

    def with_weights(self, nodes: list[NodeState], tasks: Collection[str] = ()) -> list[NodeState]:
        """Loads into `tree` these nodes' usage, and their tasks and current steps. Returns the nodes."""
        task_ids = set(map(task_id, {*tasks, *(node.task for node in nodes if node.task)}))
        for _, task in trees.by_id(self.connection, TASKS, {self.id: task_ids}):
            self.tree.tasks[task.id] = task
        doing = {id for task in self.tree.tasks.values() for id in task.doing} - self.tree.nodes.keys()
        self.tree.nodes |= {
            step.id: step for _, step in trees.by_id(self.connection, NODES, {self.id: doing})
        }
        for _, usage in trees.by_id(self.connection, USAGE, {self.id: [node.id for node in nodes]}):
            self.tree.usage[usage.id] = usage
        return nodes


def space_names(connection: Connection, tenant: str, cursor: str | None) -> tuple[list[str], str | None]:
    """Returns the next page of a tenant's spaces by name, and a cursor if there may be more."""
    rows = connection.execute(
        query("space_names"), {"tenant": tenant, "cursor": cursor or "", "rows": PAGE_ROWS}
    )
    names = [name for (name,) in rows]
    return names, names[-1] if len(names) == PAGE_ROWS else None


def spaces_of_partition(connection: Connection, partition: int) -> set[trees.SpaceKey]:
    """Returns the tenant and the name of every space on a partition."""
    return set(connection.execute(query("spaces_of_partition"), {"partition": partition}))


def spaces_of_tenant(connection: Connection, tenant: str) -> list[str]:
    """Returns the names of all of a tenant's spaces."""
    return [name for (name,) in connection.execute(query("spaces_of_tenant"), {"tenant": tenant})]
