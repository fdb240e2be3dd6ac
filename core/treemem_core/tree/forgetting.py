"""Hides a forgotten node with all that would give it away, and brings those nodes back when it is restored.

Each hidden node lists in `hidden_by` the nodes on whose account it is hidden. It comes back when that list
is empty, or when it is restored itself.
"""

from collections.abc import Collection

from treemem_core.tree import succession
from treemem_core.tree.change_links import turns_of
from treemem_core.tree.draft import Draft
from treemem_core.tree.state import NodeState


def forget(draft: Draft, node: NodeState) -> None:
    """Hides a turn with the facts that no other turn supports, or a memory with the turns that say it."""
    if node.layer == "observation":
        if not _is_forgotten(node):
            _hide(draft, node, [node.id])
            _hide_unsupported_facts(draft, node)
    elif not (node.is_hidden and node.id in node.hidden_by):
        memories = _with_original(draft, node)
        for memory in memories:
            _hide(draft, memory, [node.id])
        for turn in _turns_that_say(draft, memories):
            _hide(draft, turn, [node.id])


def restore(draft: Draft, node: NodeState) -> None:
    """Brings back a hidden node, whatever hides it, and the nodes that were hidden on its account."""
    _reveal(draft, node, may_stay_archived=False)
    if node.layer != "observation":
        memories = _with_original(draft, node)
        said = [memory for one in memories for memory in succession.with_duplicates(draft, one)]
        turns = [turn for memory in said for turn in turns_of(draft, memory)]
        for other in (*memories, *_with_copies(draft, turns)):
            if node.id in other.hidden_by:
                _stop_hiding(draft, other, [node.id])


def reveal_derived(draft: Draft, turn: NodeState) -> None:
    """Brings back what was hidden along with a turn. A fact needs one of its turns, and an experience all."""
    for node in draft.derived(turn):
        if turn.id in node.hidden_by:
            _stop_hiding(draft, node, set(node.sources) if node.is_extracted else [turn.id])


def _is_forgotten(node: NodeState) -> bool:
    """Returns whether a node is gone on its own account, and not merely hidden for another's sake."""
    if node.is_hidden:
        return node.id in node.hidden_by
    return node.status in ("discarded", "erased")


def _hide_unsupported_facts(draft: Draft, turn: NodeState) -> None:
    for fact in draft.derived(turn):
        if fact.is_extracted and not fact.pinned:
            sources = draft.nodes(fact.sources)
            if all(map(_is_forgotten, sources)):
                _hide(draft, fact, [source.id for source in sources])


def _with_original(draft: Draft, memory: NodeState) -> list[NodeState]:
    """Returns a memory and, if it is a duplicate, the one that it was merged into, unless that is pinned."""
    chain = {memory.id: memory}
    while memory.merged and memory.superseded_by and memory.superseded_by not in chain:
        memory = draft.node(memory.superseded_by)
        if memory.pinned:
            break
        chain[memory.id] = memory
    return list(chain.values())


def _turns_that_say(draft: Draft, memories: list[NodeState]) -> list[NodeState]:
    """Returns the turns that these memories and their duplicates were extracted from or confirmed by."""
    turns: list[NodeState] = []
    for memory in succession.with_duplicates(draft, memories[-1]):
        if memory.is_extracted:
            turns += turns_of(draft, memory)
        elif memory.stated:
            # A writer's sources are citations, and the turns that repeat the memory follow them. A reworded
            # memory may have begun as an extracted fact, so all of its sources count.
            is_reworded = not memory.key and memory.stated != memory.created_position
            start = 0 if is_reworded else max(0, len(memory.sources) - memory.confirmations)
            repeats = set(memory.sources[start:])
            turns += [t for t in turns_of(draft, memory) if t.id in repeats and t.source == "user"]
    # A fork has its own copy of a task's memory, but it shares the memories that are in no task.
    return turns if memories[-1].task else _with_copies(draft, turns)


def _with_copies(draft: Draft, turns: list[NodeState]) -> list[NodeState]:
    """Returns these turns, with the copies that forks have of them."""
    reached = {turn.id: turn for turn in turns}
    to_visit = [turn for turn in reached.values() if turn.task]
    while to_visit:
        for copy in draft.copies(to_visit.pop()):
            if copy.id not in reached:
                reached[copy.id] = copy
                to_visit.append(copy)
    return list(reached.values())


def _hide(draft: Draft, node: NodeState, hider_ids: list[str]) -> None:
    """Discards a node on account of others or of itself, with the steps and lessons that quote it."""
    node = draft.node(node.id)
    is_own = node.id in hider_ids
    if node.is_hidden:
        hidden_by = list(dict.fromkeys([*node.hidden_by, *hider_ids]))
        (draft.revise if is_own else draft.annotate)(node, hidden_by=hidden_by)
        return
    if node.status == "erased" or (node.status == "discarded" and not is_own):
        return
    _dissolve_summary_of(draft, node)
    node = draft.node(node.id)
    draft.revise(node, status="discarded", hidden_by=list(hider_ids), hidden_status=node.status)
    if node.layer == "observation" or node.task:
        for other in draft.derived(node):
            if (other.type == "experience" or other.is_step) and not (other.stated or other.pinned):
                _hide(draft, other, [node.id])
    if node.layer != "observation" and node.status != "pending":
        succession.leave_chain(draft, node)


def _dissolve_summary_of(draft: Draft, node: NodeState) -> None:
    """Discards the summary that absorbed a node, and makes all that it absorbed active, as erasure does."""
    summaries: dict[str, NodeState] = {}
    while node.status == "archived" and node.absorbed_by and node.absorbed_by not in summaries:
        node = draft.node(node.absorbed_by)
        if node.pinned or node.stated or node.status not in ("active", "archived"):
            break
        summaries[node.id] = node
    for summary in summaries.values():
        draft.revise(summary, status="discarded")
    for summary in summaries.values():
        for source in draft.nodes(summary.sources):
            if source.status == "archived" and source.absorbed_by == summary.id:
                draft.mark(source, status="active", archived_at=None, absorbed_by=None)


def _stop_hiding(draft: Draft, node: NodeState, hider_ids: Collection[str]) -> None:
    node = draft.node(node.id)
    if not node.is_hidden:
        return
    if hidden_by := [id for id in node.hidden_by if id not in hider_ids]:
        draft.annotate(node, hidden_by=hidden_by)
    else:
        _reveal(draft, node, may_stay_archived=True)


def _reveal(draft: Draft, node: NodeState, *, may_stay_archived: bool) -> None:
    """Gives a hidden node the status that it would have now, had it never been hidden."""
    if node.screening == "held":
        status = "quarantined"
    elif node.hidden_status == "pending":
        status = "pending"
    elif node.hidden_status == "archived" and may_stay_archived:
        status = "archived"
    else:
        status = "superseded" if node.valid_until and node.layer != "observation" else "active"
    unarchived = {} if status == "archived" else {"archived_at": None, "absorbed_by": None}
    node = draft.revise(node, status=status, hidden_by=[], hidden_status=None, **unarchived)
    if node.layer == "observation" or node.task:
        reveal_derived(draft, node)
    if node.layer != "observation" and status not in ("pending", "quarantined"):
        succession.rejoin_chain(draft, node)
