"""Handles the events about a task and its claims."""

from dataclasses import replace
from datetime import timedelta

from treemem_core.tree.branches import missing_branches, require_task, task_to_change
from treemem_core.tree.draft import stored_content
from treemem_core.tree.handlers.registry import handles
from treemem_core.tree.state import Change, ClaimState, SnapshotState, Tree
from treemem_schemas import ids
from treemem_schemas.errors import Conflict, NotFound
from treemem_schemas.events import Claimed, ClaimEnded, Entry, Finished, Snapshotted, Staged


@handles(Staged)
def stage(tree: Tree, entry: Entry, data: Staged) -> list[Change]:
    """Moves a task to a stage, and opens it if it is new or finished.

    A named agent keeps the stage that it set when others move on. A writer with no name moves everyone.
    """
    task, agent = task_to_change(tree, entry, data.task), entry.event.agent
    agent_stages = task.agent_stages | {agent: data.name} if agent else {}
    task = replace(task, status="open", finished=None, stage=data.name, agent_stages=agent_stages)
    return [*missing_branches(tree, entry, [ids.task_path(data.task, data.name)]), task]


@handles(Snapshotted)
def snapshot(tree: Tree, entry: Entry, data: Snapshotted) -> list[Change]:
    """Records the task's stage and its number of nodes at this position."""
    task = require_task(tree, data.task)
    mark = SnapshotState(
        position=entry.position,
        task=task.name,
        name=data.name,
        stage=task.stage_of(entry.event.agent),
        node_count=task.node_count,
        time=entry.time,
    )
    return [replace(task, snapshot=entry.position, updated_at=entry.time), mark]


@handles(Finished)
def finish(tree: Tree, entry: Entry, data: Finished) -> list[Change]:
    """Closes a task. Closing it again with the same result keeps the position at which it first finished."""
    task, status = require_task(tree, data.task), "succeeded" if data.success else "failed"
    finished = task.finished if task.status == status else entry.position
    return [replace(task, status=status, finished=finished, updated_at=entry.time)]


@handles(Claimed)
def claim(tree: Tree, entry: Entry, data: Claimed) -> list[Change]:
    """Grants a claim to its first claimant, or to the next one after the effect has failed."""
    claim_id = data.subject(entry.event.id)
    if (old := tree.claims.get(claim_id)) and old.state != "failed":
        raise Conflict(f"the claim was won at {old.position}, and is {old.state_at(entry.time)}")
    new = ClaimState(
        id=claim_id,
        task=data.task,
        key=data.key,
        owner=entry.event.agent,
        attempt=data.attempt,
        effect_key=old.effect_key if old else ids.derive("effect", entry.event.key, claim_id),
        expires_at=entry.time + timedelta(seconds=data.lease),
        position=entry.position,
    )
    branches = missing_branches(tree, entry, [ids.task_path(data.task)])
    return [*branches, task_to_change(tree, entry, data.task), new]


@handles(ClaimEnded)
def end_claim(tree: Tree, entry: Entry, data: ClaimEnded) -> list[Change]:
    """Records how an effect ended. Only the claim's winner may say so, until its lease has run out."""
    if not (old := tree.claims.get(data.subject(entry.event.id))):
        raise NotFound(f"there is no claim {data.key!r} in the task {data.task!r}")
    if old.state != "held":
        raise Conflict(f"the claim has already {old.state}")
    in_doubt = old.state_at(entry.time) == "in_doubt" and data.doubted == old.position
    if data.attempt != old.attempt and not in_doubt:
        raise Conflict("only its winner can end a claim, until it is in doubt")
    return [replace(old, state=data.state, content=stored_content(data.content))]
