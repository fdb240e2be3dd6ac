"""Reads a bounded part of a task, so that `resume` costs about the same however long the task has run."""

from collections import Counter
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from treemem_core.store import clipped
from treemem_core.store.queries import query
from treemem_core.store.tables import CLAIMS, JOURNAL, SNAPSHOTS
from treemem_core.tree.branches import task_id
from treemem_core.tree.state import NodeState, TaskCensus, TaskState
from treemem_schemas import ids

if TYPE_CHECKING:
    from treemem_core.store.reads import SpaceReader

TEXT_CHARS = 500
"""Each node comes with at least this much of its text, by which it is compared with the current step."""
_LIMITS = {"latest": 400, "of_each_type": 200, "first_requests": 4, "latest_requests": 28}


def load_plan(space: "SpaceReader", task: TaskState) -> None:
    """Loads a task's steps and their results into the reader's tree."""
    steps = space.nodes(task.steps)
    results = space.nodes([step.step_result for step in steps if step.step_result])
    space.tree.nodes |= {node.id: node for node in (*steps, *results)}


def load_selection(space: "SpaceReader", name: str, agent: str | None) -> None:
    """Loads into the reader's tree what `resume` may show of a task, and a census of all its nodes.

    That is its plan, its claims, its pinned nodes and constraints, its latest nodes, the user's first and
    latest turns, and its most important memories of each type.
    """
    tree, connection = space.tree, space.connection
    params: dict[str, Any] = {"space": space.id, "task": name}
    nodes = clipped.select(connection, "task_selection", TEXT_CHARS, **params, **_LIMITS)
    tree.nodes |= {node.id: node for node in space.with_weights(nodes, [name])}
    if not (task := tree.tasks.get(task_id(name))):
        return
    load_plan(space, task)
    paths = {ids.task_path(name, task.stage_of(agent)), *(node.path for node in nodes)}
    wanted = {ids.progress_id(name), *(node.parent_id or "" for node in nodes)}
    _load_missing(space, wanted.union(*map(ids.branch_ids, paths)))
    tree.claims = {claim.id: claim for claim in CLAIMS.select(connection, "task_claims", **params)}
    tree.snapshots = SNAPSHOTS.select(connection, "latest_snapshot", **params)
    tree.journal = JOURNAL.select(connection, "latest_stage_moves", agent=agent, **params)
    snapshot = tree.snapshots[0].position if tree.snapshots else None
    rows = connection.execute(query("task_census"), params | {"snapshot": snapshot}).fetchall()
    tree.censuses[name] = TaskCensus(
        statuses=Counter({status: count for status, count, _, _ in rows}),
        before_snapshot=sum(row[2] for row in rows),
        changed_since_snapshot=sum(row[3] for row in rows),
    )


def all_nodes(space: "SpaceReader", name: str) -> list[NodeState]:
    """Returns every node of a task, with the start of its text."""
    nodes = clipped.select(space.connection, "task_nodes", TEXT_CHARS, space=space.id, task=name)
    return space.with_weights(nodes)


def _load_missing(space: "SpaceReader", node_ids: Collection[str]) -> None:
    """Loads the nodes that the reader's tree lacks."""
    missing = [node_id for node_id in node_ids if node_id not in space.tree.nodes]
    space.tree.nodes |= {node.id: node for node in space.nodes(missing)}
