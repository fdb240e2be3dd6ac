"""Takes a forgotten memory out of its chain of successors, and puts it back when it is restored.

A memory keeps its `supersedes` list while it is forgotten, and each memory that it had superseded keeps it
among its `changers`. Whatever removes that link meanwhile, such as a confirmation, also keeps the older
memory from being superseded again.
"""

from treemem_core.tree import change_links
from treemem_core.tree.draft import Draft
from treemem_core.tree.links import may_supersede
from treemem_core.tree.state import NodeState


def leave_chain(draft: Draft, memory: NodeState) -> None:
    """Hands what a memory superseded to the memory's own successor or, if it has none, makes it current."""
    for superseder in with_duplicates(draft, memory):
        for old in draft.nodes(superseder.supersedes):
            if old.superseded_by != superseder.id or old.merged or old.status == "erased":
                continue
            change_links.unlink(draft, old, [superseder.id])
            _record_succession(draft, old, memory)
            successor_id = draft.node(memory.id).superseded_by
            successor = next(iter(draft.nodes([successor_id] if successor_id else [])), None)
            _set_successor(draft, old, successor if successor_id != old.id else None)


def rejoin_chain(draft: Draft, memory: NodeState) -> None:
    """Makes a restored memory supersede again what it did. It yields to whatever has replaced that since."""
    to_visit, visited = [memory], {memory.id}
    while to_visit:
        superseder = to_visit.pop()
        for old in draft.nodes(superseder.supersedes):
            withdrawn = old.status == "superseded" and not old.superseded_by
            if old.id in visited or old.merged or withdrawn or superseder.id not in old.changers:
                continue
            visited.add(old.id)
            if old.status in ("erased", "pending") or not may_supersede(memory.source, old):
                continue
            _yield_to_successor_of(draft, memory, old)
            successor_id = draft.node(memory.id).superseded_by
            if old.superseded_by in (None, successor_id) and old.id != successor_id:
                _set_successor(draft, old, memory)
                if old.is_hidden:  # it is out of the chain, so what it had superseded is current
                    to_visit.append(old)


def with_duplicates(draft: Draft, memory: NodeState) -> list[NodeState]:
    """Returns a memory, and all that were merged into it, directly or through others."""
    reached = {memory.id: draft.node(memory.id)}
    to_visit = list(reached.values())
    while to_visit:
        node = to_visit.pop()
        for other in draft.nodes(node.supersedes):
            if other.merged and other.superseded_by == node.id and other.id not in reached:
                reached[other.id] = other
                to_visit.append(other)
    return list(reached.values())


def _yield_to_successor_of(draft: Draft, memory: NodeState, old: NodeState) -> None:
    """Supersedes a restored memory by a later one that replaced `old` while the memory was forgotten."""
    memory = draft.node(memory.id)
    for rival in draft.nodes([old.superseded_by] if old.superseded_by and not memory.superseded_by else []):
        is_later = rival.status in ("active", "superseded") and rival.last_said > memory.last_said
        if is_later and may_supersede(rival.source, memory):
            _set_successor(draft, memory, rival)


def _set_successor(draft: Draft, old: NodeState, new: NodeState | None) -> None:
    """Makes `new` the successor of a memory and its turns. With None, they are current again."""
    old = draft.node(old.id)
    successor_id = new.id if new else None
    until = (new.at if new.at > old.at else max(old.at, new.last_said)) if new else None
    for turn in change_links.turns_of(draft, old):
        if new and turn.id not in draft.sources_of(new).members:
            draft.annotate(turn, superseded_by=successor_id, valid_until=until)
        elif turn.superseded_by and turn.superseded_by == old.superseded_by:
            draft.annotate(turn, superseded_by=None, valid_until=None)
    status = old.status
    if status in ("active", "superseded"):
        status = "superseded" if new else "active"
    draft.annotate(draft.node(old.id), status=status, superseded_by=successor_id, valid_until=until)
    if new:
        _record_succession(draft, old, new)


def _record_succession(draft: Draft, old: NodeState, new: NodeState) -> None:
    """Records in both memories that one has superseded the other."""
    new = draft.node(new.id)
    if old.id not in (supersedes := draft.supersedes_of(new)).members:
        draft.annotate(new, supersedes=supersedes.append(old.id))
    change_links.link(draft, old, new)
