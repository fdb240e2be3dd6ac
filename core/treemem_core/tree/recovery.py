"""The recovery walk: from a task's root along its heaviest paths, until the budget is spent."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from itertools import chain, islice, pairwise

from treemem_core.tree.briefing import Briefing
from treemem_core.tree.sheet import count_tokens, is_chinese
from treemem_core.tree.state import Content, NodeState, SnapshotState, TaskState, Tree
from treemem_core.tree.views import Viewpoint, show_claim, show_snapshot
from treemem_schemas import ids
from treemem_schemas.events import Staged
from treemem_schemas.position import Position
from treemem_schemas.results import Node, Recovery

PAGE = 32
Fetch = Callable[[list[str]], dict[str, Content | None]]


def recover(
    view: Viewpoint, task: TaskState, budget: int, now: datetime, position: Position, fetch: Fetch
) -> Recovery:
    """`view` holds the task's part of the tree. Content is fetched only as far as the walk gets."""
    tree, shown = view.tree, view.task(task)
    nodes = [node for node in tree.nodes.values() if node.task == task.name and node.layer != "branch"]
    snapshot = max((s for s in tree.snapshots if s.task == task.name), key=lambda s: s.position, default=None)
    claims = [
        show_claim(c, now)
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
    kept = _fill(briefing, chain(first, walk))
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
        snapshot=show_snapshot(snapshot) if snapshot else None,
        changed_since_snapshot=sum(node.position > snapshot.position for node in nodes) if snapshot else 0,
        position=position,
    )


def _out_of_play(node: NodeState, now: datetime) -> str | None:
    if node.status != "active":
        return node.status
    return "expired" if node.expires_at and node.expires_at <= now else None


def _essential(node: NodeState | Node) -> bool:
    return node.pinned or (node.type == "constraint" and node.source == "user")


def _with_content(view: Viewpoint, ranked: list[NodeState], fetch: Fetch) -> Iterator[Node]:
    for start in range(0, len(ranked), PAGE):
        page = ranked[start : start + PAGE]
        contents = fetch([node.id for node in page])
        yield from (view.node(replace(node, content=contents.get(node.id))) for node in page)


def _fill(briefing: Briefing, walk: Iterator[Node]) -> list[Node]:
    """Passes over what does not fit, and gives up after a page of that."""
    kept, misses = [], 0
    for node in walk:
        if node.text and briefing.add_node(node):
            kept.append(node)
            misses = 0
        elif (misses := misses + 1) >= PAGE:
            break
    return kept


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
        line
        for line in tree.journal
        if (line.type, line.outcome, line.task) == (Staged.TYPE, "applied", task.name)
    ]
    stage = task.stage_of(agent)
    if not moves or stage is None:
        return not moves and stage is None
    mine = [line for line in moves if line.agent in (agent, None)]
    logged = mine[-1] if mine and mine[-1].agent else moves[-1]
    return logged.subject == ids.branch_id(ids.task_path(task.name, stage)) and logged.subject in tree.nodes


def _weights_in_order(kept: list[Node], ranked: list[NodeState]) -> bool:
    """What the weights rest on is in range, and the walk met the nodes heaviest first."""
    in_range = all(0 <= node.importance <= 1 and 0 <= node.confidence <= 1 for node in ranked)
    return in_range and all((_essential(a), a.weight) >= (_essential(b), b.weight) for a, b in pairwise(kept))
