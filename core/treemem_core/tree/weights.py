"""Computes a node's weight. It depends on the time and on the task's stage, so it is never stored."""

import math
from datetime import datetime
from typing import NamedTuple

from treemem_core.tree.plans import hangs_from_a_step
from treemem_core.tree.state import NodeState, Usage
from treemem_schemas import ids
from treemem_schemas.policy import Policy

DEFAULT_POLICY = Policy()
# Each vote moves the base towards 1, or towards 0, and leaves this share of the distance.
_DISTANCE_LEFT_PER_VOTE = 0.8
_SECONDS_PER_DAY = 86400

_TYPE_WEIGHTS = {
    "constraint": 1.0,
    "goal": 0.9,
    "preference": 0.8,
    "task_state": 0.8,
    "result": 0.7,
    "experience": 0.7,
    "fact": 0.6,
    "summary": 0.6,
    "branch": 0.5,
    "observation": 0.3,
}
_SOURCE_WEIGHTS = {"user": 1.0, "system": 0.9, "agent": 0.8, "tool": 0.7, "web": 0.5}
_SCRATCH_TYPES = ("task_state", "summary", "observation")


class Focus(NamedTuple):
    """Names the step that the reader is working on, and says how much a node resembles it, from 0 to 1."""

    step_id: str
    resemblance: float


def weight(
    node: NodeState,
    usage: Usage | None,
    now: datetime,
    stage: str | None,
    finished: bool = False,
    policy: Policy = DEFAULT_POLICY,
    focus: Focus | None = None,
) -> float:
    """Returns the policy's weighted sum of a node's base, recency and relevance, from 0 to 1.

    Once its task is `finished`, scratch state keeps half of its base and none of its relevance.
    """
    base_part = policy.base * base(node, usage)
    recency_part = policy.recency * recency(node, usage, now, policy)
    if finished and node.type in _SCRATCH_TYPES and not node.pinned:
        return base_part / 2 + recency_part
    return base_part + recency_part + policy.relevance * relevance(node, stage, focus)


def base(node: NodeState, usage: Usage | None) -> float:
    """Returns how much a node matters at any time: by its type, its source, and the votes for and against."""
    if node.pinned:
        return 1.0
    # A verdict is a whole vote. A repeat, or the outcome of a task that used the node, counts for less.
    votes = math.log2(1 + node.confirmations) / 2
    if node.valid_until is not None:
        votes -= 1
    if usage:
        votes += usage.useful - usage.irrelevant - usage.outdated + usage.credit / 2
    prior = (
        0.7 * _TYPE_WEIGHTS[node.type] * _SOURCE_WEIGHTS[node.source] * node.confidence
        + 0.3 * node.importance
    )
    left = math.pow(_DISTANCE_LEFT_PER_VOTE, abs(votes))
    return prior * left + (1 - left if votes > 0 else 0)


def recency(node: NodeState, usage: Usage | None, now: datetime, policy: Policy = DEFAULT_POLICY) -> float:
    """Returns a value that decays from 1 since the last write or access. Frequent access slows the decay."""
    last_used, accesses = node.updated_at, 0
    if usage and usage.accessed_at:
        last_used, accesses = max(last_used, usage.accessed_at), usage.access_count
    age_seconds = max(0.0, (now - last_used).total_seconds())
    half_life_seconds = _SECONDS_PER_DAY * policy.half_lives.get(node.type, policy.half_life_days)
    return math.exp2(-age_seconds / (half_life_seconds * (1 + math.log1p(accesses))))


def relevance(node: NodeState, stage: str | None, focus: Focus | None = None) -> float:
    """Returns how much a node has to do with the work at hand, from 0 to 1.

    During a step, that is 1 for the step and for what hangs from it. Any other node starts lower, and rises
    towards 1 the more it resembles the step.
    """
    if focus is None:
        return _relevance_to_stage(node, stage)
    if focus.step_id in (node.id, node.parent_id):
        return 1.0
    floor = 0.4 if node.is_step or hangs_from_a_step(node) else min(0.7, _relevance_to_stage(node, stage))
    return floor + (1 - floor) * focus.resemblance


def _relevance_to_stage(node: NodeState, stage: str | None) -> float:
    """Returns 1 in the task's current stage, less on the task's own branch, and least in its other stages."""
    if node.task is None:
        return 0.5
    if f"{node.path}/".startswith(f"{ids.task_path(node.task, stage)}/"):
        return 1.0
    return 0.7 if node.path == ids.task_path(node.task) else 0.4
