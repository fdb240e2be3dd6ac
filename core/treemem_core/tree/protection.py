"""Says which nodes upkeep must never archive, whatever they weigh."""

from treemem_core.tree.documents import is_passage
from treemem_core.tree.state import NodeState, Tree
from treemem_schemas import ids


class Protection:
    """Judges the nodes of one tree, of which it needs only the tasks."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._current_stage_paths: dict[str, set[str]] = {}

    def covers(self, node: NodeState) -> bool:
        """Returns whether a node must stay.

        That is so if it is pinned, a user's constraint, a passage, or in or above an open task's stage.
        """
        if node.pinned or (node.type, node.source) == ("constraint", "user") or is_lasting_passage(node):
            return node.status == "active"
        if not node.task:
            return False
        root = ids.task_path(node.task)
        task = self._tree.tasks.get(ids.branch_id(root))
        if not task or task.status != "open":
            return False
        if root not in self._current_stage_paths:
            stages = (task.stage, *task.agent_stages.values())
            self._current_stage_paths[root] = {ids.task_path(task.name, stage) for stage in stages}
        # A stage's path has three parts. A task with no stage has its root, of two parts, in its place.
        parts = node.path.split("/", 3)
        prefixes = ("/".join(parts[:2]), "/".join(parts[:3]))
        return node.path == root or not self._current_stage_paths[root].isdisjoint(prefixes)


def is_lasting_passage(node: NodeState) -> bool:
    """Returns whether a node is a passage of a document, and nobody has given it a time to live."""
    return is_passage(node) and not node.expires_at
