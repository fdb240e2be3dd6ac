"""Builds the answer to `resume`: a task's claims, then its nodes by weight, until the budget is spent."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from itertools import chain, islice, pairwise

from treemem_core.languages.tokens import count_tokens, is_chinese
from treemem_core.prompts.briefing import Briefing
from treemem_core.prompts.progress import Progress, is_tool_step, load_progress
from treemem_core.prompts.progress_text import render_progress
from treemem_core.tree.documents import is_passage
from treemem_core.tree.state import Content, NodeState, SnapshotState, TaskState, Tree
from treemem_core.tree.views import TreeView, to_claim_status, to_snapshot
from treemem_schemas import ids
from treemem_schemas.api import Node, Recovery
from treemem_schemas.events import UNDONE_TYPES, Staged
from treemem_schemas.position import Position

_NODES_PER_FETCH = 32
# The text is taken to be full once this many nodes in a row have been left out.
_MAX_MISSES = 32
# The summary's share of the tokens that heavier nodes leave. The rest is for the latest turns, which need
# more when the summary does not cover them yet.
_SUMMARY_SHARE = 0.92
_STALE_SUMMARY_SHARE = 0.6
_SUMMARY_HEADING_TOKENS = 6

FetchContents = Callable[[list[str]], dict[str, Content | None]]
"""Returns the content of each of these nodes, by id."""


def recover(
    view: TreeView,
    task: TaskState,
    budget: int,
    now: datetime,
    position: Position,
    fetch: FetchContents,
    max_summary_share: float = 1.0,
) -> Recovery:
    """Returns what an agent needs to carry on with a task, in `budget` tokens, with checks of its integrity.

    `view` holds the task's part of the tree, as of `position`. Its nodes need no content: that is fetched
    only as far as the budget reaches. The progress summary is rewritten to fit, in at most
    `max_summary_share` of the tokens that heavier nodes leave.
    """
    tree, task_view = view.tree, view.task(task)
    nodes = [node for node in tree.nodes.values() if node.task == task.name and node.layer != "branch"]
    snapshots = [snapshot for snapshot in tree.snapshots if snapshot.task == task.name]
    snapshot = max(snapshots, key=lambda snapshot: snapshot.position, default=None)
    claims = [to_claim_status(claim, now) for claim in tree.claims.values() if claim.task == task.name]
    claims.sort(key=lambda claim: claim.position)

    skipped = Counter(reason for node in nodes if (reason := _reason_to_skip(node, now)))
    # A branch weighs what its heaviest node does, so this is also the order of a best-first descent.
    ranked = sorted(
        (node for node in nodes if not _reason_to_skip(node, now)),
        key=lambda node: (_is_essential(node), view.weight(node), node.position),
        reverse=True,
    )
    remaining = _with_content(view, ranked, fetch)
    heaviest = list(islice(remaining, _NODES_PER_FETCH))
    # A tool often answers in English whatever the task's language, so its text counts only as a last resort.
    sample = [node.text for node in heaviest if node.source != "tool"] or [node.text for node in heaviest]
    chinese = is_chinese([task.name, task_view.stage or "", *sample])
    briefing = Briefing(task.name, task.status, task_view.stage, chinese, budget)
    for claim in claims:
        briefing.add_claim(claim)
    progress = _task_progress(tree, task, fetch)
    shown = _add_nodes(briefing, chain(heaviest, remaining), tree, progress, max_summary_share)
    skipped["over_budget"] = len(ranked) - len(shown)

    text = briefing.text()
    return Recovery(
        task=task.name,
        status=task_view.status,
        stage=task_view.stage,
        text=text,
        tokens=count_tokens(text),
        nodes=shown,
        claims=claims,
        checks={
            "complete": _no_node_is_missing(tree, task, nodes, snapshot) and _shows_essentials(ranked, shown),
            "stage": _stage_matches_journal(tree, task, view.agent),
            "weights": _weights_are_sound(ranked, shown),
        },
        read=len(shown),
        skipped={reason: count for reason, count in skipped.items() if count},
        snapshot=to_snapshot(snapshot) if snapshot else None,
        changed_since_snapshot=sum(node.position > snapshot.position for node in nodes) if snapshot else 0,
        position=position,
    )


def _reason_to_skip(node: NodeState, now: datetime) -> str | None:
    """Returns the status of a node that is not active, "document", "expired", or None if it may be shown."""
    if node.status != "active":
        return node.status
    if is_passage(node) and not node.pinned:
        return "document"
    return "expired" if node.expires_at and node.expires_at <= now else None


def _is_essential(node: NodeState | Node) -> bool:
    """Returns whether a node goes before all others, whatever its weight."""
    return node.pinned or (node.type == "constraint" and node.source == "user")


def _with_content(view: TreeView, nodes: list[NodeState], fetch: FetchContents) -> Iterator[Node]:
    """Yields the nodes with their content, fetching a page at a time as they are consumed."""
    for start in range(0, len(nodes), _NODES_PER_FETCH):
        page = nodes[start : start + _NODES_PER_FETCH]
        contents = fetch([node.id for node in page])
        yield from (view.node(replace(node, content=contents.get(node.id))) for node in page)


def _task_progress(tree: Tree, task: TaskState, fetch: FetchContents) -> Progress | None:
    """Returns the progress in a task's summary, unless that is not active or a writer has reworded it."""
    summary = tree.nodes.get(ids.progress_id(task.name))
    if not summary or summary.status != "active" or summary.stated:
        return None
    return load_progress(fetch([summary.id]).get(summary.id))


def _add_nodes(
    briefing: Briefing, nodes: Iterator[Node], tree: Tree, progress: Progress | None, max_summary_share: float
) -> list[Node]:
    """Adds nodes to the briefing in order, passing over those that do not fit, and returns those added."""
    added = []
    misses = 0
    has_tool_result = False
    for node in nodes:
        if misses >= _MAX_MISSES:
            break
        written_at = tree.nodes[node.id].created_position
        if progress and node.id == ids.progress_id(node.task or ""):
            share = min(max_summary_share, _summary_share(tree, progress))
            text = render_progress(progress, int(share * briefing.tokens_left) - _SUMMARY_HEADING_TOKENS)
            node = node.model_copy(update={"text": text})
        elif progress and written_at <= progress.through and is_tool_step(node.layer, node.metadata):
            # The summary says how each call ended. Only the latest result is worth quoting beside it.
            if has_tool_result or node.role != "tool":
                misses += 1
                continue
            has_tool_result = True
        if node.text and briefing.add_node(node, written_at):
            added.append(node)
            misses = 0
        else:
            misses += 1
    return added


def _summary_share(tree: Tree, progress: Progress) -> float:
    is_stale = any(
        node.layer == "observation" and not is_passage(node) and node.created_position > progress.through
        for node in tree.nodes.values()
    )
    return _STALE_SUMMARY_SHARE if is_stale else _SUMMARY_SHARE


def _no_node_is_missing(
    tree: Tree, task: TaskState, nodes: list[NodeState], snapshot: SnapshotState | None
) -> bool:
    """Checks that all the nodes which the fold and the snapshot counted are there, under the task's root."""
    if len(nodes) != task.node_count:
        return False
    if snapshot and sum(node.created_position < snapshot.position for node in nodes) != snapshot.node_count:
        return False
    paths = {node.path for node in nodes}
    branch_ids = {ancestor: ids.branch_id(ancestor) for path in paths for ancestor in ids.lineage(path)[1:]}
    return all(branch_id in tree.nodes for branch_id in branch_ids.values()) and all(
        node.parent_id == branch_ids.get(node.path) for node in nodes
    )


def _shows_essentials(ranked: list[NodeState], shown: list[Node]) -> bool:
    """Checks that every pinned node and every constraint of the user's fitted the budget."""
    return sum(map(_is_essential, ranked)) == sum(map(_is_essential, shown))


def _stage_matches_journal(tree: Tree, task: TaskState, agent: str | None) -> bool:
    """Checks the stored stage of an agent against the one that the journal's events lead to."""
    moves = [
        replace(line, agent=None) if line.type in UNDONE_TYPES else line  # a rewind moves every agent
        for line in tree.journal
        if line.type in (Staged.TYPE, *UNDONE_TYPES) and (line.outcome, line.task) == ("applied", task.name)
    ]
    stage = task.stage_of(agent)
    if not moves:
        return stage is None
    # An agent stays where it moved itself until a move is made for everyone. Otherwise it follows the task.
    relevant = [line for line in moves if line.agent in (agent, None)]
    last = relevant[-1] if relevant and relevant[-1].agent else moves[-1]
    return last.subject == ids.branch_id(ids.task_path(task.name, stage)) and last.subject in tree.nodes


def _weights_are_sound(ranked: list[NodeState], shown: list[Node]) -> bool:
    """Checks that importances and confidences are in range, and that nodes were taken heaviest first."""
    in_range = all(0 <= node.importance <= 1 and 0 <= node.confidence <= 1 for node in ranked)
    ranks = [(_is_essential(node), node.weight) for node in shown]
    return in_range and all(earlier >= later for earlier, later in pairwise(ranks))
