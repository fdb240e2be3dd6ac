"""Updates the nodes that are linked to one that is superseded, rewritten, forgotten, restored or repeated."""

from collections.abc import Iterable
from datetime import datetime

from treemem_core.tree import change_links
from treemem_core.tree.draft import Draft
from treemem_core.tree.state import NodeState

TRUST = {"user": 3, "system": 2, "agent": 1, "tool": 1, "web": 0}
"""How far each source is trusted. A memory never supersedes one from a source that is trusted more."""


def may_supersede(source: str, old: NodeState) -> bool:
    """Returns whether a memory from a source may supersede an old one."""
    return not old.pinned and TRUST[source] >= TRUST[old.source]


def supersede(draft: Draft, old: NodeState, new: NodeState, at: datetime) -> NodeState:
    """Marks a memory as superseded, and returns it. The caller passes it on to `outdate_turns`."""
    old = draft.mark(old, status="superseded", superseded_by=new.id, valid_until=at)
    if old.id not in (supersedes := draft.supersedes_of(new)).members:
        draft.mark(new, supersedes=supersedes.append(old.id))
    return old


def outdate_turns(draft: Draft, superseded: list[NodeState]) -> None:
    """Marks the turns that superseded memories came from, except those that also gave the replacement.

    Where several memories share a turn, the last one counts. Going backwards marks each turn only once.
    """
    marked: set[str] = set()
    unmarked_sources: dict[str, set[str]] = {}
    for old in reversed(superseded):
        sources = unmarked_sources[old.id] if old.id in unmarked_sources else set(old.sources)
        new = draft.node(old.superseded_by or old.id)
        unmarked_sources[old.id] = shared = sources & draft.sources_of(new).members
        turn_ids = sources - shared - marked
        _outdate(draft, old, draft.nodes(sorted(turn_ids)))
        marked |= turn_ids


def _outdate(draft: Draft, memory: NodeState, turns: Iterable[NodeState]) -> None:
    """Copies a superseded memory's marks to its turns. The turns stay active, since they were still said."""
    for turn in turns:
        if turn.layer == "observation" and turn.status == "active" and memory.superseded_by:
            draft.mark(turn, superseded_by=memory.superseded_by, valid_until=memory.valid_until)


def reinstate_turns(draft: Draft, memory: NodeState) -> None:
    """Takes the marks off the turns of a superseded memory that is being restored."""
    for turn in draft.nodes(memory.sources if memory.superseded_by else []):
        if turn.layer == "observation" and turn.superseded_by == memory.superseded_by:
            draft.mark(turn, superseded_by=None, valid_until=None)


def withdraw_facts(draft: Draft, document: NodeState, at: datetime) -> None:
    """Supersedes the facts that rest only on a document being replaced. Other facts lose it as a source."""
    change_links.unlink_from(draft, document)
    for fact in draft.derived_since_rewrite(document):
        if document.id in fact.hidden_by:  # the text that it was hidden with can no longer bring it back
            draft.annotate(fact, hidden_by=[fact.id])
        if fact.status not in ("active", "pending") or fact.pinned or fact.type in ("summary", "experience"):
            continue
        if not (other_sources := [source for source in fact.sources if source != document.id]):
            until = max(at, fact.at) if fact.status == "active" else fact.at
            draft.mark(fact, status="superseded", valid_until=until, superseded_by=None)
        elif fact.is_extracted:
            draft.mark(fact, sources=other_sources, confirmations=max(0, fact.confirmations - 1))


def discard_facts(draft: Draft, turn: NodeState) -> None:
    """Discards the facts that only forgotten turns support, and the experience that quotes this turn."""
    for fact in draft.derived(turn):
        if fact.type == "experience" and fact.status == "active" and not (fact.stated or fact.pinned):
            draft.revise(fact, status="discarded")
        may_go = fact.is_extracted and not fact.pinned and fact.status in ("active", "superseded")
        if may_go and all(source.status in ("discarded", "erased") for source in draft.nodes(fact.sources)):
            draft.revise(fact, status="discarded")


def restore_facts(draft: Draft, turn: NodeState) -> None:
    """Restores the facts that were discarded along with a turn, but not those forgotten on their own."""
    for fact in draft.derived(turn):
        if fact.status == "discarded" and not fact.hidden_by:
            sources = [turn, *draft.nodes(fact.sources)]
            if any(source.position == fact.position for source in sources):  # one event discarded both
                draft.revise(fact, status="superseded" if fact.valid_until else "active")


def confirm(draft: Draft, memory: NodeState, repeat: NodeState, since: datetime | None) -> None:
    """Strengthens a memory that was repeated. A turn becomes one of its sources; a memory merges into it."""
    stronger = draft.mark(memory, at=min(memory.at, since or memory.at), updated_at=draft.entry.time)
    stronger.confirmations += 1
    if repeat.layer in ("observation", "branch"):
        draft.link(memory.id, [repeat.id])
        stronger.sources = draft.sources_of(memory).add(repeat.id)
        _outdate(draft, memory, [repeat])
    else:
        draft.mark(repeat, status="superseded", superseded_by=memory.id, valid_until=repeat.at, merged=True)
        stronger.confirmations += repeat.confirmations
        stronger.supersedes = draft.supersedes_of(memory).append(repeat.id)
    if repeat.layer != "branch":
        if TRUST[repeat.source] > TRUST[memory.source]:
            stronger.source = repeat.source
        stronger.said_at = max(memory.last_said, repeat.last_said)
        change_links.follow_confirmation(draft, stronger, repeat)
