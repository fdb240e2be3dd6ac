"""Events about a task and its claims."""

from dataclasses import replace
from datetime import timedelta

from treemem_core.tree.branches import grow, require_task, touch_task
from treemem_core.tree.handlers.statements import carried
from treemem_core.tree.state import Change, ClaimState, SnapshotState, Tree
from treemem_schemas import ids
from treemem_schemas.errors import Conflict, NotFound
from treemem_schemas.events import Claimed, ClaimEnded, Entry, Finished, Snapshotted, Staged


def stage(tree: Tree, entry: Entry, data: Staged) -> list[Change]:
    """A named agent keeps the stage that it set when others move on; an unnamed writer moves everyone."""
    task = touch_task(tree, entry, data.task)
    agent = entry.event.agent
    own = task.agent_stages | {agent: data.name} if agent else {}
    moved = replace(task, status="open", finished=None, stage=data.name, agent_stages=own)
    return [*grow(tree, entry, ids.task_path(data.task, data.name)), moved]


def snapshot(tree: Tree, entry: Entry, data: Snapshotted) -> list[Change]:
    task = require_task(tree, entry, data.task)
    mark = SnapshotState(
        position=entry.position,
        task=task.name,
        name=data.name,
        stage=task.stage_of(entry.event.agent),
        node_count=task.node_count,
        time=entry.time,
    )
    return [replace(task, snapshot=entry.position), mark]


def finish(tree: Tree, entry: Entry, data: Finished) -> list[Change]:
    task, status = require_task(tree, entry, data.task), "succeeded" if data.success else "failed"
    return [task if task.status == status else replace(task, status=status, finished=entry.position)]


def claim(tree: Tree, entry: Entry, data: Claimed) -> list[Change]:
    claim_id = data.subject(entry.event.id)
    if (held := tree.claims.get(claim_id)) and held.state != "failed":
        raise Conflict(f"the claim was won at {held.position}, and is {held.state_at(entry.time)}")
    won = ClaimState(
        id=claim_id,
        task=data.task,
        key=data.key,
        owner=entry.event.agent,
        attempt=data.attempt,
        effect_key=held.effect_key if held else ids.derive("effect", entry.event.key, claim_id),
        expires_at=entry.time + timedelta(seconds=data.lease),
        position=entry.position,
    )
    return [*grow(tree, entry, ids.task_path(data.task)), touch_task(tree, entry, data.task), won]


def end_claim(tree: Tree, entry: Entry, data: ClaimEnded) -> list[Change]:
    if not (held := tree.claims.get(data.subject(entry.event.id))):
        raise NotFound(f"there is no claim {data.key!r} in the task {data.task!r}")
    if held.state != "held":
        raise Conflict(f"the claim has already {held.state}")
    in_doubt = held.state_at(entry.time) == "in_doubt" and data.doubted == held.position
    if data.attempt != held.attempt and not in_doubt:
        raise Conflict("only its winner can end a claim, until it is in doubt")
    return [replace(held, state=data.state, content=carried(data.content))]
