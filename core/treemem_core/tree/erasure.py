"""Works out what erasure takes from a space's past: where its replay starts, and what to blank in its log."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from treemem_core.tree.state import JournalLine, SpaceState, Tree
from treemem_schemas import ids
from treemem_schemas.data import ContentByNode
from treemem_schemas.errors import Conflict
from treemem_schemas.events import Blanked, Entry, ErasedAll, Event
from treemem_schemas.fields import Model


def blanked_id(event: Event) -> str:
    """Returns the hash of an event's id, which is all that is kept of it once its whole space is erased."""
    return event.id if isinstance(event.data, Blanked) else ids.derive("erased", event.id)


def after_reset(space: SpaceState, entries: list[Entry]) -> tuple[Tree, list[Entry]]:
    """Returns the tree that the last `erase_all` leaves, and the entries to fold into it, from that one on.

    The tree has only a journal line for each earlier event, so that a late retry of one is rejected.
    """
    tree, start = Tree(space), 0
    if any(isinstance(entry.event.data, ErasedAll) for entry in entries):
        seen: set[str] = set()
        for index, entry in enumerate(entries):
            if isinstance(entry.event.data, ErasedAll) and blanked_id(entry.event) not in seen:
                start, space.reset = index, entry.position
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
    """Yields a space's entries without the content that has been erased. `tree` is what they all fold to.

    Once anything has been erased, an event that was not applied loses its content too: it may be a late copy
    of what was erased, and nothing needs it.
    """
    lines = {line.position: line for line in tree.journal}
    for entry in entries:
        event, line = entry.event, lines.get(entry.position)
        if entry.position < (tree.space.reset or ""):
            event = Event(blanked_id(event), Blanked.TYPE, event.tenant, event.space, None, None, Blanked())
        elif line and event.data and (content := getattr(event.data, "content", None)):
            may_keep = line.outcome == "applied" or not tree.space.scrub
            kept = _surviving_content(tree, entry, content) if may_keep else None
            event = replace(event, data=event.data.model_copy(update={"content": kept}))
        yield entry if event == entry.event else replace(entry, event=event)


def _surviving_content(tree: Tree, entry: Entry, content: Model) -> Model | None:
    """Returns the part of an event's content whose nodes were not erased after the event."""

    def survives(node_id: str | None) -> bool:
        usage = tree.usage.get(node_id or "")
        return not (usage and usage.erased and usage.erased > entry.position)

    if isinstance(content, ContentByNode):
        by_node = {name: getattr(content, name) for name in content.model_fields_set}
        if not survives(turn_id := entry.event.subject):
            # The texts were read in an erased turn. Only those that became nodes are still needed.
            taken_up = set(tree.usage[turn_id or ""].derived)
            by_node = {name: {id: p[id] for id in p if id in taken_up} for name, p in by_node.items()}
        kept = {name: {id: parts[id] for id in parts if survives(id)} for name, parts in by_node.items()}
        return content.model_copy(update=kept)
    return content if survives(entry.event.subject) else None
