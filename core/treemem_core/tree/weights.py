"""A node's weight: a function of the node, the time and the task's stage, so it is never stored."""

import math
from datetime import datetime

from treemem_core.tree.state import NodeState, Usage
from treemem_schemas import ids
from treemem_schemas.policy import Policy

DEFAULT_POLICY = Policy()
_LEFT_BY_A_VOTE = 0.8

_TYPES = {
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
_SCRATCH = ("task_state", "summary", "observation")
_SOURCES = {"user": 1.0, "system": 0.9, "agent": 0.8, "tool": 0.7, "web": 0.5}


def weight(
    node: NodeState,
    usage: Usage | None,
    now: datetime,
    stage: str | None,
    finished: bool = False,
    policy: Policy = DEFAULT_POLICY,
) -> float:
    """Once its task is `finished`, scratch state keeps half of its base and none of its relevance."""
    standing, fresh = policy.base * base(node, usage), policy.recency * recency(node, usage, now, policy)
    if finished and node.type in _SCRATCH and not node.pinned:
        return standing / 2 + fresh
    return standing + fresh + policy.relevance * relevance(node, stage)


def base(node: NodeState, usage: Usage | None) -> float:
    if node.pinned:
        return 1.0
    # A repeat, or the outcome of a task that used it, says less than a verdict does.
    votes = math.log2(1 + node.confirmations) / 2 - (node.valid_until is not None)
    if usage:
        votes += usage.useful - usage.irrelevant - usage.outdated + usage.credit / 2
    standing = 0.7 * _TYPES[node.type] * _SOURCES[node.source] * node.confidence + 0.3 * node.importance
    # Each vote closes a share of what is left of the way to 1, or to 0.
    left = math.pow(_LEFT_BY_A_VOTE, abs(votes))
    return standing * left + (1 - left) * (votes > 0)


def recency(node: NodeState, usage: Usage | None, now: datetime, policy: Policy = DEFAULT_POLICY) -> float:
    """Runs from the last write or access in the log's time. Frequent use slows its fall."""
    last, uses = node.updated_at, 0
    if usage and usage.accessed_at:
        last, uses = max(last, usage.accessed_at), usage.access_count
    age = max(0.0, (now - last).total_seconds())
    half_life = 86400 * policy.half_lives.get(node.type, policy.half_life_days)
    return math.exp2(-age / (half_life * (1 + math.log1p(uses))))


def relevance(node: NodeState, stage: str | None) -> float:
    """1 in the task's current stage, less on the task's own branch, least in other stages."""
    if node.task is None:
        return 0.5
    if f"{node.path}/".startswith(f"{ids.task_path(node.task, stage)}/"):
        return 1.0
    return 0.7 if node.path == ids.task_path(node.task) else 0.4
