"""Erasure: what it takes from a tree, and what has then to be blanked in the log."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from treemem_core.tree.draft import Draft
from treemem_core.tree.state import Change, ClearHistory, JournalLine, NodeState, SpaceState, Tree
from treemem_schemas import ids
from treemem_schemas.errors import Conflict, InvalidInput, NotFound
from treemem_schemas.events import Blanked, Entry, Erased, ErasedAll, Event, Undone
from treemem_schemas.events.worker_events import ExtractedContent, WorkerResult


def erase(tree: Tree, entry: Entry, data: Erased) -> list[Change]:
    if not (root := tree.nodes.get(data.id)):
        raise NotFound("there is no node with that id in this space")
    if root.layer == "branch":
        raise InvalidInput("that id is a branch's; name the memories in it instead")
    draft = Draft(tree, entry)
    named = _spread(draft, [root], holders=False)
    linked: list[NodeState] = []
    for node in named:
        usage = draft.usage(node.id)
        if node.layer == "observation":
            linked += draft.nodes(usage.derived)
        else:
            linked += [n for n in draft.nodes([*usage.inputs, *node.sources]) if n.layer == "observation"]
    doomed = _spread(draft, [*named, *linked], holders=True)
    for node in doomed:
        draft.usage(node.id).erased = entry.position
        if node.status != "erased":
            draft.revise(node, status="erased", content=None, purged=None)
    for summary in doomed:
        for other in draft.nodes(summary.sources if summary.type == "summary" else []):
            if (other.status, other.absorbed_by) == ("archived", summary.id):
                draft.mark(other, status="active", archived_at=None, absorbed_by=None)
    return [*draft.changes(), ClearHistory(dict.fromkeys(node.id for node in doomed))]


def _spread(draft: Draft, nodes: list[NodeState], holders: bool) -> list[NodeState]:
    """With their copies and duplicates, and with `holders` every summary and experience that has held one."""
    found = {node.id: node for node in nodes}
    waiting = list(found.values())
    while waiting:
        node = waiting.pop()
        near = [n for n in draft.nodes(node.supersedes) if n.merged]
        near += draft.nodes([node.superseded_by] if node.merged and node.superseded_by else [])
        near += draft.nodes([node.copy_of] if node.copy_of else [])
        near += [
            other
            for other in draft.nodes(draft.usage(node.id).derived)
            if node.id in other.origins or (holders and other.type in ("summary", "experience"))
        ]
        waiting += [other for other in near if other.id not in found]
        found |= {other.id: other for other in near}
    return list(found.values())


def no_change(tree: Tree, entry: Entry, data: ErasedAll | Blanked) -> list[Change]:
    """Erasing all acts backwards, through `after_reset`, so nothing is left to do where it stands."""
    return []


def blanked_id(event: Event) -> str:
    """All that is kept of an event from before its space was erased."""
    return event.id if isinstance(event.data, Blanked) else ids.derive("erased", event.id)


def after_reset(space: SpaceState, entries: list[Entry]) -> tuple[Tree, list[Entry]]:
    """The tree that the last erasure of all starts from, and the entries from that one on."""
    tree, start = Tree(space), 0
    if any(isinstance(entry.event.data, ErasedAll) for entry in entries):
        seen: set[str] = set()
        for number, entry in enumerate(entries):
            if isinstance(entry.event.data, ErasedAll) and blanked_id(entry.event) not in seen:
                start, space.reset = number, entry.position
            seen.add(blanked_id(entry.event))
    for entry in entries[:start]:
        line = JournalLine(
            position=entry.position,
            id=blanked_id(entry.event),
            first=blanked_id(entry.event) not in tree.seen,
            type=Blanked.TYPE,
            time=entry.time,
            agent=None,
            release=None,
            task=None,
            subject=None,
            outcome="rejected",
            error=Conflict.code,
            reason="the space has been erased since this was first written",
        )
        tree.journal.append(line)
        tree.seen.setdefault(line.id, line)
        space.counts["outcome:applied"] += 1  # so that the total of events folded does not fall
    return tree, entries[start:]


def scrubbed(tree: Tree, entries: Iterable[Entry]) -> Iterator[Entry]:
    """A space's entries without what has been erased. `tree` is what all of them fold to.

    An event that was not applied may be a late copy of anything, and nothing needs its content.
    """
    lines = {line.position: line for line in tree.journal}
    for entry in entries:
        event, line = entry.event, lines.get(entry.position)
        if entry.position < (tree.space.reset or ""):
            event = Event(blanked_id(event), Blanked.TYPE, event.tenant, event.space, None, None, Blanked())
        elif line and event.data and getattr(event.data, "content", None):
            kept = _kept(tree, entry) if line.outcome == "applied" or not tree.space.scrub else None
            event = replace(event, data=event.data.model_copy(update={"content": kept}))
        yield entry if event == entry.event else replace(entry, event=event)


def _kept(tree: Tree, entry: Entry) -> object:
    def lives(node_id: str | None) -> bool:
        usage = tree.usage.get(node_id or "")
        return not (usage and usage.erased and usage.erased > entry.position)

    data = entry.event.data
    if isinstance(data, WorkerResult | Undone) and data.content:
        return ExtractedContent(
            nodes={id: content for id, content in data.content.nodes.items() if lives(id)}
        )
    return getattr(data, "content", None) if lives(entry.event.subject) else None
