"""Builds the answer to `resume`: chooses the nodes of a task that may be shown, and accounts for the rest."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from treemem_core.languages.tokens import count_tokens, is_chinese
from treemem_core.prompts import resume_checks
from treemem_core.prompts.briefing import Briefing
from treemem_core.prompts.resume_text import FetchContents, ResumeWriter, is_essential
from treemem_core.tree.documents import is_passage
from treemem_core.tree.episodes import shown_type
from treemem_core.tree.plans import next_step, step_to_work_on
from treemem_core.tree.state import NodeState, SnapshotState, TaskCensus, TaskState
from treemem_core.tree.views import TreeView, to_claim_status, to_snapshot
from treemem_schemas.api import Recovery, TracedNode
from treemem_schemas.position import Position

_LANGUAGE_SAMPLE_NODES = 32


def recover(
    view: TreeView,
    task: TaskState,
    budget: int,
    now: datetime,
    position: Position,
    fetch: FetchContents,
    is_for_context: bool = False,
) -> Recovery:
    """Returns what an agent needs to carry on with a task, in `budget` tokens, with checks of its integrity.

    `view` holds the task's part of the tree as of `position`, or a selection of it with a census of the
    whole. A node needs only the start of its text: the rest is fetched as far as the budget reaches. The
    progress summary is rewritten to fit. If it `is_for_context`, it leaves more room, and keeps the goal.
    """
    tree, task_view = view.tree, view.task(task)
    nodes = [node for node in tree.nodes.values() if node.task == task.name and node.layer != "branch"]
    snapshots = [snapshot for snapshot in tree.snapshots if snapshot.task == task.name]
    snapshot = max(snapshots, key=lambda snapshot: snapshot.position, default=None)
    census = tree.censuses.get(task.name) or _census_of(nodes, snapshot)
    claims = [to_claim_status(claim, now) for claim in tree.claims.values() if claim.task == task.name]
    claims.sort(key=lambda claim: claim.position)
    steps = view.steps(task)
    current_step = next((step for step in steps if step.id == task.step_of(view.agent)), None)

    # A branch weighs what its heaviest node does, so this is also the order of a best-first descent.
    ranked = sorted(
        (node for node in nodes if not _reason_to_skip(node, now)),
        key=lambda node: (view.weight(node), node.position),
        reverse=True,
    )
    chinese = _is_in_chinese(task.name, task_view.stage, ranked)
    briefing = Briefing(task.name, task.status, task_view.stage, chinese, budget)
    for claim in claims:
        briefing.add_claim(claim)
    writer = ResumeWriter(view, task, briefing, fetch, is_for_context)
    writer.write(ranked, steps, step_to_work_on(steps, current_step, view.agent))

    shown, text = writer.shown, briefing.text()
    is_whole = resume_checks.no_node_is_missing(tree, task, nodes, census, snapshot)
    return Recovery(
        task=task.name,
        status=task_view.status,
        stage=task_view.stage,
        text=text,
        tokens=count_tokens(text),
        nodes=list(shown.values()),
        claims=claims,
        steps=steps,
        next_step=next_step(steps),
        current_step=current_step,
        checks={
            "complete": is_whole and all(node.id in shown for node in ranked if is_essential(node)),
            "stage": resume_checks.stage_matches_journal(tree, task, view.agent),
            "weights": resume_checks.weights_are_sound(ranked, writer.passes),
        },
        read=len(shown),
        skipped=_count_skipped([node for node in nodes if node.id not in shown], nodes, census, now),
        snapshot=to_snapshot(snapshot) if snapshot else None,
        changed_since_snapshot=census.changed_since_snapshot,
        position=position,
    )


def trace(view: TreeView, nodes: Iterable[NodeState], recovery: Recovery, now: datetime) -> list[TracedNode]:
    """Says of each of a task's nodes whether a recovery read it, or why not. The heaviest comes first."""
    read_ids = {node.id for node in recovery.nodes}
    traced = [
        TracedNode(
            id=node.id,
            type=shown_type(node),
            weight=round(view.weight(node), 6),
            outcome="read" if node.id in read_ids else _reason_to_skip(node, now) or "over_budget",
        )
        for node in nodes
        if node.layer != "branch"
    ]
    return sorted(traced, key=lambda node: (-node.weight, node.id))


def _reason_to_skip(node: NodeState, now: datetime) -> str | None:
    """Returns the status of a node that is not active, "document", "expired", or None if it may be shown."""
    if node.status != "active":
        return node.status
    if is_passage(node) and not node.pinned:
        return "document"
    return "expired" if node.expires_at and node.expires_at <= now else None


def _census_of(nodes: list[NodeState], snapshot: SnapshotState | None) -> TaskCensus:
    """Counts the nodes of a task that was loaded whole."""
    census = TaskCensus(statuses=Counter(node.status for node in nodes))
    if not snapshot:
        return census
    return replace(
        census,
        before_snapshot=sum(node.created_position < snapshot.position for node in nodes),
        changed_since_snapshot=sum(node.position > snapshot.position for node in nodes),
    )


def _count_skipped(
    left_out: list[NodeState], loaded: list[NodeState], census: TaskCensus, now: datetime
) -> dict[str, int]:
    """Counts the nodes that are not shown, by the reason. Of an unloaded one, only the status is known."""
    counts = Counter(_reason_to_skip(node, now) or "over_budget" for node in left_out)
    for status, count in (census.statuses - Counter(node.status for node in loaded)).items():
        counts["over_budget" if status == "active" else status] += count
    return dict(counts)


def _is_in_chinese(task: str, stage: str | None, ranked: list[NodeState]) -> bool:
    """Returns whether a task is in Chinese. A tool often answers in English, so it is only a last resort."""
    heaviest = sorted(ranked, key=is_essential, reverse=True)[:_LANGUAGE_SAMPLE_NODES]
    sample = [node for node in heaviest if node.source != "tool"] or heaviest
    return is_chinese([task, stage or "", *((node.content or {}).get("text", "") for node in sample)])
