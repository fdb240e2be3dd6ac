"""Checks what `resume` has read against what the fold counted and recorded."""

from dataclasses import replace
from itertools import pairwise

from treemem_core.tree.plans import hangs_from_a_step
from treemem_core.tree.state import NodeState, SnapshotState, TaskCensus, TaskState, Tree
from treemem_schemas import ids
from treemem_schemas.api import Node
from treemem_schemas.events import UNDONE_TYPES, Staged, TaskReverted

_MOVES_EVERY_AGENT = (*UNDONE_TYPES, TaskReverted.TYPE)


def no_node_is_missing(
    tree: Tree, task: TaskState, nodes: list[NodeState], census: TaskCensus, snapshot: SnapshotState | None
) -> bool:
    """Checks that all the nodes which the fold and the snapshot counted are there.

    Those that were loaded, `nodes`, must also hang from the task's root.
    """
    if census.statuses.total() != task.node_count:
        return False
    if snapshot and census.before_snapshot != snapshot.node_count:
        return False
    ancestors = {ancestor for path in {node.path for node in nodes} for ancestor in ids.lineage(path)[1:]}
    if not all(ids.branch_id(path) in tree.nodes for path in ancestors):
        return False
    step_ids = {node.parent_id or "" for node in nodes if hangs_from_a_step(node)} | set(task.steps)
    return all((step := tree.nodes.get(id)) and step.task == task.name for id in step_ids)


def stage_matches_journal(tree: Tree, task: TaskState, agent: str | None) -> bool:
    """Checks the stored stage of an agent against the one that the journal's events lead to."""
    moves = [
        replace(line, agent=None) if line.type in _MOVES_EVERY_AGENT else line
        for line in tree.journal
        if line.type in (Staged.TYPE, *_MOVES_EVERY_AGENT)
        and (line.outcome, line.task) == ("applied", task.name)
    ]
    stage = task.stage_of(agent)
    if not moves:
        return stage is None
    # An agent stays where it moved itself until a move is made for everyone. Otherwise it follows the task.
    relevant = [line for line in moves if line.agent in (agent, None)]
    last = relevant[-1] if relevant and relevant[-1].agent else moves[-1]
    branch_id = ids.branch_id(ids.task_path(task.name, stage))
    # The journal does not say where a revert left each agent.
    is_unknown = any(line.type == TaskReverted.TYPE for line in (last, *relevant[-1:]))
    return (is_unknown or last.subject == branch_id) and branch_id in tree.nodes


def weights_are_sound(nodes: list[NodeState], passes: list[list[Node]]) -> bool:
    """Checks that importances and confidences are in range, and that each pass took the heaviest first."""
    in_range = all(0 <= node.importance <= 1 and 0 <= node.confidence <= 1 for node in nodes)
    return in_range and all(a.weight >= b.weight for taken in passes for a, b in pairwise(taken))
