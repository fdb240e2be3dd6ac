"""Creates branches and tasks, which come into being when something is first put in them."""

from collections.abc import Iterable

from treemem_core.tree.copying import copy_with
from treemem_core.tree.state import NodeState, TaskState, Tree
from treemem_schemas import ids
from treemem_schemas.errors import NotFound
from treemem_schemas.events import Entry


def task_id(task: str) -> str:
    """Returns a task's id, which is also the id of its branch."""
    return ids.branch_id(ids.task_path(task))


def task_to_change(tree: Tree, entry: Entry, name: str) -> TaskState:
    """Returns a copy of a task, marked as updated by this event. A task that does not exist is opened."""
    if task := tree.tasks.get(task_id(name)):
        return copy_with(task, updated_at=entry.time)
    return TaskState(id=task_id(name), name=name, created_at=entry.time, updated_at=entry.time)


def require_task(tree: Tree, name: str) -> TaskState:
    """Returns a task, or raises `NotFound`."""
    if not (task := tree.tasks.get(task_id(name))):
        raise NotFound(f"there is no task {name!r} in this space")
    return task


def missing_branches(tree: Tree, entry: Entry, paths: Iterable[str]) -> list[NodeState]:
    """Returns a new node for each branch that the tree lacks on the way to these paths, parents first."""
    created: dict[str, NodeState] = {}
    for path in dict.fromkeys(paths):
        parent_id, parts = None, path.split("/")
        for depth, branch_id in enumerate(ids.branch_ids(path), 1):
            if branch_id not in tree.nodes and branch_id not in created:
                branch_path = "/".join(parts[:depth])
                created[branch_id] = NodeState(
                    id=branch_id,
                    parent_id=parent_id,
                    path=branch_path,
                    layer="branch",
                    type="branch",
                    task=ids.task_of(branch_path),
                    source="system",
                    at=entry.time,
                    created_at=entry.time,
                    updated_at=entry.time,
                    created_position=entry.position,
                    position=entry.position,
                )
            parent_id = branch_id
    return list(created.values())
