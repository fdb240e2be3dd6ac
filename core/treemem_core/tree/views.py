"""Converts the tree's records to the models that readers see."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, cast

from treemem_core.tree.branches import task_id
from treemem_core.tree.episodes import shown_type
from treemem_core.tree.plans import visible_plan
from treemem_core.tree.state import ClaimState, NodeState, SnapshotState, TaskState, Tree
from treemem_core.tree.weights import DEFAULT_POLICY, Focus, weight
from treemem_schemas.api import ClaimStatus, Node, Snapshot, Step, Task
from treemem_schemas.fields import StepStatus

_COPIED_FIELDS = [name for name in Node.model_fields if name in NodeState.__slots__]


@dataclass(frozen=True)
class TreeView:
    """Shows a tree to one agent. It weighs nodes by the space's clock, so live and replayed weights agree."""

    tree: Tree
    agent: str | None = None
    # The task that the reader is working on. Its current step also bears on the nodes of no task.
    own_task: str | None = None

    def weight(self, node: NodeState) -> float:
        """Returns a node's weight, given the stage and the step that this agent is on in its task."""
        task = self.tree.tasks.get(task_id(node.task)) if node.task else None
        stage, finished = (task.stage_of(self.agent), task.status != "open") if task else (None, False)
        now = self.tree.space.clock or node.updated_at
        if self.own_task and not node.task:
            task = self.tree.tasks.get(task_id(self.own_task))
        step_id = task.step_of(self.agent) if task and task.status == "open" else None
        focus = Focus(step_id, self.resemblance(node, step_id)) if step_id else None
        policy = self.tree.policy or DEFAULT_POLICY
        return weight(node, self.tree.usage.get(node.id), now, stage, finished, policy, focus)

    def resemblance(self, node: NodeState, step_id: str) -> float:
        """Returns how much a node resembles a step. This view reads no text, and `StepView` does."""
        return 0.0

    def shows_in_plan(self, node: NodeState) -> bool:
        """Returns whether a plan shows the text of a step or of its result."""
        return node.status in ("active", "archived", "superseded")

    def steps(self, task: TaskState) -> list[Step]:
        """Returns a task's plan as the API shows it. The tree must hold its steps and their results."""
        nodes = self.tree.nodes

        def text_of(node_id: str | None) -> str | None:
            node = nodes.get(node_id or "")
            return (node.content or {}).get("text") if node and self.shows_in_plan(node) else None

        return [
            Step(
                number=entry.number,
                title=text_of(entry.node.id) or "",
                status=cast(StepStatus, entry.status),
                result=text_of(entry.node.step_result),
                id=entry.node.id,
                agent=entry.node.agent,
                is_leaf=entry.is_leaf,
            )
            for entry in visible_plan(nodes[id] for id in task.steps if id in nodes)
        ]

    def fields(self, node: NodeState) -> dict[str, Any]:
        """Returns the fields of the API's `Node` for a node, without validating them."""
        content: Mapping[str, Any] = node.content or {}
        usage = self.tree.usage.get(node.id)
        return {name: getattr(node, name) for name in _COPIED_FIELDS} | {
            "type": shown_type(node),
            "text": content.get("text", ""),
            "tags": content.get("tags", []),
            "entities": content.get("entities", []),
            "derived": usage.derived if usage else [],
            "metadata": content.get("metadata", {}),
            "category": content.get("category"),
            "speaker": content.get("speaker"),
            "accessed_at": usage.accessed_at if usage else None,
            "access_count": usage.access_count if usage else 0,
            "weight": round(self.weight(node), 6),
        }

    def node(self, node: NodeState) -> Node:
        """Returns a node as the API shows it."""
        return Node(**self.fields(node))

    def task(self, task: TaskState) -> Task:
        """Returns a task as the API shows it, in the stage that applies to this agent."""
        shown = Task.model_validate(task, from_attributes=True)
        return shown.model_copy(update={"stage": task.stage_of(self.agent)})


def to_snapshot(snapshot: SnapshotState) -> Snapshot:
    """Returns a snapshot as the API shows it."""
    return Snapshot.model_validate(snapshot, from_attributes=True)


def to_claim_status(claim: ClaimState, now: datetime, attempt: str | None = None) -> ClaimStatus:
    """Returns a claim as the API shows it. It is `won` if the asker's attempt is the one that got it."""
    content = claim.content or {}
    names = ("task", "key", "owner", "effect_key", "expires_at", "position")
    fields = {name: getattr(claim, name) for name in names}
    fields |= {"won": attempt == claim.attempt, "state": claim.state_at(now)}
    return ClaimStatus(**fields, result=content.get("result"), reason=content.get("reason"))
