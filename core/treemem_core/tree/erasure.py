"""Works out what erasure takes from a space's past: where its replay starts, and what to blank in its log."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from treemem_core.tree.state import JournalLine, SpaceState, Tree
from treemem_schemas import ids
from treemem_schemas.data import ContentByNode
from treemem_schemas.errors import Conflict
from treemem_schemas.events import Blanked, Entry, ErasedAll, Event
from treemem_schemas.fields import Model
from treemem_schemas.position import Position


def blanked_id(event: Event) -> str:
    """Returns the hash of an event's id, which is all that is kept of it once its whole space is erased."""
    return event.id if isinstance(event.data, Blanked) else ids.derive("erased", event.id)


def after_reset(space: SpaceState, entries: Sequence[Entry]) -> tuple[Tree, Sequence[Entry]]:
    """Returns the tree that the last `erase_all` leaves, and the entries from that one on."""
    tree = Tree(space)
    start, space.reset = last_reset(entries)
    note_blanked(tree, islice(entries, start))
    return tree, entries[start:]


def last_reset(entries: Sequence[Entry]) -> tuple[int, Position | None]:
    """Returns the index and the position of the last `erase_all` that is no retry, or else 0 and None."""
    unseen = {blanked_id(entry.event) for entry in entries if isinstance(entry.event.data, ErasedAll)}
    found: tuple[int, Position | None] = 0, None
    for index, entry in enumerate(entries):
        if not unseen:
            break
        if (event_id := blanked_id(entry.event)) in unseen:
            unseen.remove(event_id)
            found = (index, entry.position) if isinstance(entry.event.data, ErasedAll) else found
    return found


def note_blanked(tree: Tree, entries: Iterable[Entry]) -> None:
    """Gives each event from before an `erase_all` only a journal line, so that a late retry is rejected."""
    for entry in entries:
        event_id = blanked_id(entry.event)
        line = JournalLine(
            position=entry.position,
            id=event_id,
            first=event_id not in tree.seen,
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
        if line.first:
            tree.seen[line.id] = line
        tree.space.counts["outcome:applied"] += 1  # so that the total of events folded does not fall


def with_journal_lines(tree: Tree, entries: Iterable[Entry]) -> Iterator[tuple[Entry, JournalLine | None]]:
    """Pairs entries, which must be in order, with their lines in a tree's journal."""
    lines = iter(tree.journal)
    line = next(lines, None)
    for entry in entries:
        while line and line.position < entry.position:
            line = next(lines, None)
        yield entry, line if line and line.position == entry.position else None


def scrubbed(tree: Tree, entries: Iterable[Entry]) -> Iterator[Entry]:
    """Yields a space's entries without the content that has been erased. `tree` is what they all fold to.

    Once anything has been erased, an event that was not applied loses its content too: it may be a late copy
    of what was erased, and nothing needs it.
    """
    return (scrub(tree, entry, line) for entry, line in with_journal_lines(tree, entries))


def scrub(tree: Tree, entry: Entry, line: JournalLine | None) -> Entry:
    """Returns an entry as `scrubbed` does. If nothing of it is erased, that is the same object."""
    event = entry.event
    if entry.position < (tree.space.reset or ""):
        event = Event(blanked_id(event), Blanked.TYPE, event.tenant, event.space, None, None, Blanked())
    elif line and event.data and (content := getattr(event.data, "content", None)):
        may_keep = line.outcome == "applied" or not tree.space.scrub
        kept = _surviving_content(tree, entry, content) if may_keep else None
        if kept is not content:
            event = replace(event, data=event.data.model_copy(update={"content": kept}))
    return entry if event is entry.event or event == entry.event else replace(entry, event=event)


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
