"""What follows for the nodes around one that is superseded, replaced, forgotten or restored."""

from dataclasses import replace
from datetime import datetime

from treemem_core.tree.draft import Draft
from treemem_core.tree.state import NodeState

TRUST = {"user": 3, "system": 2, "agent": 1, "tool": 1, "web": 0}


def may_supersede(source: str, old: NodeState) -> bool:
    return not old.pinned and TRUST[source] >= TRUST[old.source]


def supersede(draft: Draft, old: NodeState, new: NodeState, at: datetime) -> None:
    old = draft.mark(old, status="superseded", superseded_by=new.id, valid_until=at)
    if old.id not in new.supersedes:
        draft.mark(new, supersedes=[*new.supersedes, old.id])
    outdate(draft, old, [source for source in old.sources if source not in new.sources])


def outdate(draft: Draft, memory: NodeState, sources: list[str]) -> None:
    """Marks the turns in which a superseded memory was said. They stay active: they were said."""
    for turn in draft.nodes(sources):
        if turn.layer == "observation" and turn.status == "active" and memory.superseded_by:
            draft.mark(turn, superseded_by=memory.superseded_by, valid_until=memory.valid_until)


def reinstate(draft: Draft, memory: NodeState) -> None:
    """Takes the marks off the turns of a memory that was superseded."""
    for turn in draft.nodes(memory.sources if memory.superseded_by else []):
        if turn.layer == "observation" and turn.superseded_by == memory.superseded_by:
            draft.mark(turn, superseded_by=None, valid_until=None)


def withdraw(draft: Draft, document: NodeState, at: datetime) -> None:
    """A document's text is replaced, so the facts that rest on it alone are retired."""
    for fact in draft.derived(document):
        if fact.status not in ("active", "pending") or fact.pinned or fact.type in ("summary", "experience"):
            continue
        if not (others := [source for source in fact.sources if source != document.id]):
            until = max(at, fact.at) if fact.status == "active" else fact.at
            draft.mark(fact, status="superseded", valid_until=until, superseded_by=None)
        elif fact.is_extracted:
            draft.mark(fact, sources=others, confirmations=max(0, fact.confirmations - 1))


def discard_facts(draft: Draft, turn: NodeState) -> None:
    """A forgotten turn takes along the facts that no other turn bears out, and experience that quotes it."""
    for fact in draft.derived(turn):
        if fact.type == "experience" and fact.status == "active" and not (fact.stated or fact.pinned):
            draft.revise(fact, status="discarded")
        goes = fact.is_extracted and not fact.pinned and fact.status in ("active", "superseded")
        if goes and all(source.status in ("discarded", "erased") for source in draft.nodes(fact.sources)):
            draft.revise(fact, status="discarded")


def restore_facts(draft: Draft, turn: NodeState) -> None:
    """Brings back the facts that went with a forgotten turn, as against those forgotten on their own."""
    for fact in draft.derived(turn):
        if fact.status == "discarded":
            sources = [turn, *draft.nodes(fact.sources)]
            if any(source.position == fact.position for source in sources):
                draft.revise(fact, status="superseded" if fact.valid_until else "active")


def confirm(draft: Draft, memory: NodeState, by: NodeState, since: datetime | None) -> None:
    """A turn that repeats a memory becomes one of its sources. A memory that repeats one merges into it."""
    if by.layer in ("observation", "branch"):
        draft.link(memory.id, [by.id])
        sources = list(dict.fromkeys([*memory.sources, by.id]))
        stronger = replace(memory, confirmations=memory.confirmations + 1, sources=sources)
        outdate(draft, memory, [by.id])
    else:
        draft.mark(by, status="superseded", superseded_by=memory.id, valid_until=by.at, merged=True)
        confirmations = memory.confirmations + by.confirmations + 1
        stronger = replace(memory, confirmations=confirmations, supersedes=[*memory.supersedes, by.id])
    if by.layer != "branch":
        stronger.source = max(memory.source, by.source, key=TRUST.__getitem__)
        stronger.said_at = max(memory.last_said, by.last_said)
    draft.mark(stronger, at=min(memory.at, since or memory.at), updated_at=draft.entry.time)
