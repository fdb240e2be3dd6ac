"""The recovery walk: from a task's root along its heaviest paths, until the budget is spent."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from datetime import datetime
from itertools import chain, islice, pairwise

from treemem_core.languages.tokens import count_tokens, is_chinese
from treemem_core.prompts.briefing import Briefing
from treemem_core.prompts.progress import Progress, progress_in, written
from treemem_core.tree.state import Content, NodeState, SnapshotState, TaskState, Tree
from treemem_core.tree.views import TreeView, to_claim_status, to_snapshot
from treemem_schemas import ids
from treemem_schemas.api.nodes import Node
from treemem_schemas.api.tasks import Recovery
from treemem_schemas.events import Staged, Undone
from treemem_schemas.position import Position

PAGE = 32
# Of the room that heavier nodes leave. The rest is for the latest turns, which a stale summary lacks.
_FOR_THE_SUMMARY, _FOR_A_STALE_SUMMARY = 0.92, 0.6
Fetch = Callable[[list[str]], dict[str, Content | None]]


def recover(
    view: TreeView,
    task: TaskState,
    budget: int,
    now: datetime,
    position: Position,
    fetch: Fetch,
    for_progress: float = 1.0,
) -> Recovery:
    """`view` holds the task's part of the tree. Content is fetched only as far as the walk gets.

    The progress summary is written to fit, in at most `for_progress` of the room that heavier nodes leave.
    """
    tree, shown = view.tree, view.task(task)
    nodes = [node for node in tree.nodes.values() if node.task == task.name and node.layer != "branch"]
    snapshot = max((s for s in tree.snapshots if s.task == task.name), key=lambda s: s.position, default=None)
    claims = [
        to_claim_status(c, now)
        for c in sorted(tree.claims.values(), key=lambda c: c.position)
        if c.task == task.name
    ]

    skipped = Counter(cause for node in nodes if (cause := _out_of_play(node, now)))
    # A branch weighs what its heaviest node does, so a best-first descent meets nodes in this order.
    ranked = sorted(
        (node for node in nodes if not _out_of_play(node, now)),
        key=lambda node: (_essential(node), view.weight(node), node.position),
        reverse=True,
    )
    walk = _with_content(view, ranked, fetch)
    first = list(islice(walk, PAGE))
    texts = [node.text for node in first if node.source != "tool"] or [node.text for node in first]
    briefing = Briefing(
        task.name, task.status, shown.stage, is_chinese([task.name, shown.stage or "", *texts]), budget
    )
    for claim in claims:
        briefing.add_claim(claim)
    kept = _fill(briefing, chain(first, walk), tree, _progress(tree, task, fetch), for_progress)
    skipped["over_budget"] = len(ranked) - len(kept)

    text = briefing.text()
    return Recovery(
        task=task.name,
        status=shown.status,
        stage=shown.stage,
        text=text,
        tokens=count_tokens(text),
        nodes=kept,
        claims=claims,
        checks={
            "complete": _all_stored(tree, task, nodes, snapshot) and _essentials_kept(ranked, kept),
            "stage": _stage_is_the_logged_one(tree, task, view.agent),
            "weights": _weights_in_order(kept, ranked),
        },
        read=len(kept),
        skipped=dict(+skipped),
        snapshot=to_snapshot(snapshot) if snapshot else None,
        changed_since_snapshot=sum(node.position > snapshot.position for node in nodes) if snapshot else 0,
        position=position,
    )


def _out_of_play(node: NodeState, now: datetime) -> str | None:
    if node.status != "active":
        return node.status
    return "expired" if node.expires_at and node.expires_at <= now else None


def _essential(node: NodeState | Node) -> bool:
    return node.pinned or (node.type == "constraint" and node.source == "user")


def _with_content(view: TreeView, ranked: list[NodeState], fetch: Fetch) -> Iterator[Node]:
    for start in range(0, len(ranked), PAGE):
        page = ranked[start : start + PAGE]
        contents = fetch([node.id for node in page])
        yield from (view.node(replace(node, content=contents.get(node.id))) for node in page)


def _progress(tree: Tree, task: TaskState, fetch: Fetch) -> Progress | None:
    summary = tree.nodes.get(ids.progress_id(task.name))
    in_play = summary and summary.status == "active" and not summary.stated
    return progress_in(fetch([summary.id]).get(summary.id)) if summary and in_play else None


def _fill(
    briefing: Briefing, walk: Iterator[Node], tree: Tree, progress: Progress | None, most: float
) -> list[Node]:
    """Passes over what does not fit, and gives up after a page of that."""
    kept, misses, has_result = [], 0, False
    for node in walk:
        written_at = tree.nodes[node.id].created_position
        if misses >= PAGE:
            break
        if progress and node.id == ids.progress_id(node.task or ""):
            newer = any(
                n.layer == "observation" and n.created_position > progress.through
                for n in tree.nodes.values()
            )
            share = min(most, _FOR_A_STALE_SUMMARY if newer else _FOR_THE_SUMMARY)
            node = node.model_copy(update={"text": written(progress, int(share * briefing.tokens_left) - 6)})
        elif progress and written_at <= progress.through and is_a_step(node.layer, node.metadata):
            # The summary says how each call ended. Only the latest result is worth quoting beside it.
            if has_result or node.role != "tool":
                misses += 1
                continue
            has_result = True
        if node.text and briefing.add_node(node, written_at):
            kept.append(node)
            misses = 0
        else:
            misses += 1
    return kept


def is_a_step(layer: str, metadata: Collection[str]) -> bool:
    """Whether a node is a tool's call or its result, for which a progress summary stands."""
    return layer == "observation" and ("tool_calls" in metadata or "tool_call_id" in metadata)


def _all_stored(tree: Tree, task: TaskState, nodes: list[NodeState], snapshot: SnapshotState | None) -> bool:
    """Every node that the fold counted is here, those of the snapshot too, and hangs from the task's root."""
    if len(nodes) != task.node_count:
        return False
    if snapshot and sum(node.created_position < snapshot.position for node in nodes) != snapshot.node_count:
        return False
    paths = {node.path for node in nodes}
    branches = {step: ids.branch_id(step) for path in paths for step in ids.lineage(path)[1:]}
    return all(branch in tree.nodes for branch in branches.values()) and all(
        node.parent_id == branches.get(node.path) for node in nodes
    )


def _essentials_kept(ranked: list[NodeState], kept: list[Node]) -> bool:
    return sum(map(_essential, ranked)) == sum(map(_essential, kept))


def _stage_is_the_logged_one(tree: Tree, task: TaskState, agent: str | None) -> bool:
    """Works the stage out again from the journal, and compares."""
    moves = [
        replace(line, agent=None) if line.type == Undone.TYPE else line  # a rewind moves everyone
        for line in tree.journal
        if line.type in (Staged.TYPE, Undone.TYPE) and (line.outcome, line.task) == ("applied", task.name)
    ]
    stage = task.stage_of(agent)
    if not moves:
        return stage is None
    mine = [line for line in moves if line.agent in (agent, None)]
    logged = mine[-1] if mine and mine[-1].agent else moves[-1]
    return logged.subject == ids.branch_id(ids.task_path(task.name, stage)) and logged.subject in tree.nodes


def _weights_in_order(kept: list[Node], ranked: list[NodeState]) -> bool:
    """What the weights rest on is in range, and the walk met the nodes heaviest first."""
    in_range = all(0 <= node.importance <= 1 and 0 <= node.confidence <= 1 for node in ranked)
    return in_range and all((_essential(a), a.weight) >= (_essential(b), b.weight) for a, b in pairwise(kept))
