"""Folds events into a tree. Nothing else changes a tree, whether live, in a rebuild or in time travel."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from treemem_core.tree import change_links, findings, overviews
from treemem_core.tree.commit import Committer
from treemem_core.tree.draft import LoadFailed
from treemem_core.tree.erasure import blanked_id
from treemem_core.tree.handlers.registry import HANDLERS
from treemem_core.tree.importing import as_first_written, with_arrival_time
from treemem_core.tree.state import Change, JournalLine, Tree
from treemem_schemas.data import Origin
from treemem_schemas.errors import Conflict, InvalidInput, NotFound
from treemem_schemas.events import Entry, Event, Skipped
from treemem_schemas.events.envelope import SEALED_TYPE
from treemem_schemas.position import Position


def needed_ids(event: Event) -> set[str]:
    """Returns the ids of the nodes and tasks to load before folding an event. Linked nodes load on demand."""
    if event.data is None:
        return set()
    needed = {*event.data.needed_ids(), *(origin.id for origin in event.data.origins)}
    if subject := event.subject:
        needed.add(subject)
    return needed


def needed_claim_ids(event: Event) -> Iterable[str]:
    """Returns the ids of the claims to load before folding an event."""
    return event.data.needed_claim_ids() if event.data else ()


def skipped_positions(entries: Iterable[Entry]) -> set[Position]:
    """Returns the positions of the events that operators have ordered the fold to pass over."""
    return {
        entry.event.data.position
        for entry in entries
        if isinstance(entry.event.data, Skipped) and entry.event.data.position < entry.position
    }


def fold(
    tree: Tree,
    entries: Iterable[Entry],
    skipped: Collection[Position] = (),
    load: Callable[[set[str]], object] | None = None,
) -> Tree:
    """Folds one space's entries into its tree, in place, until one of them parks the space.

    The events at the `skipped` positions are rejected. For a partial tree, `load` adds the nodes with the
    given ids to the tree, and adds those ids to `tree.looked_up`. An error from `load` is raised as it is.

    Entries are taken one at a time, so a generator of entries can look at the nodes after each event. That
    is cheaper than one call for each, since a call may end with a pass over the history and the snapshots.
    """
    space, committer = tree.space, Committer(tree)
    tree.load = load
    try:
        for entry in entries:
            if space.parked_at:
                break
            if space.clock and entry.time < space.clock:
                entry = replace(entry, time=space.clock)
            if entry.event.data is None and entry.position not in skipped:
                park(tree, entry, _why_unreadable(entry.event))
                break
            try:
                line, changes = _decide(tree, entry, entry.position in skipped)
            except LoadFailed as failure:
                raise failure.__cause__ or failure from None
            except Exception as error:
                park(tree, entry, f"folding a {entry.event.type} event raised {type(error).__name__}")
            else:
                committer.commit(entry, line, changes)
    finally:
        tree.load = None
        committer.finish()
    return tree


def park(tree: Tree, entry: Entry, reason: str) -> None:
    """Stops a space at an event. Neither that event nor any later one is folded until an operator acts."""
    tree.space.parked_at, tree.space.parked_reason = entry.position, reason


def _why_unreadable(event: Event) -> str:
    if event.type == SEALED_TYPE:
        return "the event is encrypted, and no key of this log opens it"
    return f"this release does not know events of type {event.type}"


def _decide(tree: Tree, entry: Entry, is_skipped: bool) -> tuple[JournalLine, list[Change]]:
    """Returns an event's outcome and its changes, without changing the tree."""
    event = entry.event
    first = tree.seen.get(event.id) or (tree.seen.get(blanked_id(event)) if tree.space.reset else None)
    line = JournalLine(
        position=entry.position,
        id=event.id,
        first=first is None,
        type=event.type,
        time=entry.time,
        agent=event.agent,
        release=event.release,
        token_id=event.authid,
        task=getattr(event.data, "task", None),
        subject=first.subject if first else event.subject,
        outcome="duplicate" if first else "applied",
    )
    if first and first.outcome == "rejected":
        # Calling the retry a duplicate would hide the rejection from its writer.
        return replace(line, outcome="rejected", error=first.error, reason=first.reason), []
    if first:
        return line, []
    try:
        if is_skipped or event.data is None:
            raise InvalidInput("an operator skipped this event")
        _check_origins(tree, event.data.origins)
        original = as_first_written(entry)
        changes = HANDLERS[type(event.data)](tree, original, event.data)
        changes = change_links.settle(tree, original, changes)
        changes = overviews.withdraw_outdated(tree, original, changes)
        changes = findings.close_approved(tree, original, changes)
        return line, with_arrival_time(changes, original.time, entry.time)
    except (Conflict, InvalidInput, NotFound) as error:
        return replace(line, outcome="rejected", error=error.code, reason=str(error)), []


def _check_origins(tree: Tree, origins: list[Origin]) -> None:
    """Rejects an event if a node that its writer read is missing, or has changed since."""
    for origin in origins:
        if not (node := tree.nodes.get(origin.id)):
            raise NotFound(f"the origin {origin.id} is not a node of this space")
        if node.version != origin.version or origin.position not in (None, node.position):
            raise Conflict(f"the origin {origin.id} has changed since it was read")
