"""The fold: the one function that changes a tree, live, in a rebuild and in time travel."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any

from treemem_core.tree import erasure, importing
from treemem_core.tree.draft import Unloaded
from treemem_core.tree.handlers import edits, extractions, statements, tasks, undo, upkeep
from treemem_core.tree.state import (
    Change,
    ClaimState,
    ClearHistory,
    Cursor,
    DropSnapshots,
    JournalLine,
    NodeState,
    Past,
    SnapshotState,
    TaskState,
    Tree,
    Usage,
)
from treemem_schemas import events, ids
from treemem_schemas.data import Origin
from treemem_schemas.errors import Conflict, InvalidInput, NotFound
from treemem_schemas.events import Entry, Event
from treemem_schemas.position import Position


def _skip(tree: Tree, entry: Entry, data: events.Skipped) -> list[Change]:
    """A skip acts backwards, through `skipped_by`, so nothing is left to do where it stands."""
    if data.position >= entry.position:
        raise InvalidInput("only an earlier event can be skipped")
    return []


def _note(tree: Tree, entry: Entry, data: events.Exported | events.Imported) -> list[Change]:
    """Its line in the journal is all that it is for."""
    return []


# Each returns its changes without making them, so an event that raises leaves the tree as it was.
HANDLERS: dict[type[events.Data], Callable[[Tree, Entry, Any], list[Change]]] = {
    events.Remembered: statements.remember,
    events.Observed: statements.observe,
    events.Updated: edits.update,
    events.Forgotten: edits.forget,
    events.Restored: edits.restore,
    events.Refilled: edits.refill,
    events.Approved: edits.approve,
    events.Erased: erasure.erase,
    events.ErasedAll: erasure.no_change,
    events.Blanked: erasure.no_change,
    events.Rated: edits.rate,
    events.Accessed: edits.access,
    events.Exported: _note,
    events.Imported: _note,
    events.SessionEnded: extractions.end_session,
    events.Staged: tasks.stage,
    events.Snapshotted: tasks.snapshot,
    events.Finished: tasks.finish,
    events.Claimed: tasks.claim,
    events.ClaimEnded: tasks.end_claim,
    events.Extracted: extractions.extract,
    events.Tended: upkeep.tend,
    events.Undone: undo.undo,
    events.Skipped: _skip,
}


def needed_ids(event: Event) -> set[str]:
    """The ids of the nodes, tasks and claims that an event names. Those that they link to come on demand."""
    data = event.data
    if data is None:
        return set()
    wanted = {origin.id for origin in data.origins}
    if subject := event.subject:
        wanted.add(subject)
    match data:
        case events.Statement():
            wanted.update(ids.branch_ids(data.scope()))
            wanted.update(data.sources if isinstance(data, events.Remembered) else ())
        case events.AboutTask():
            wanted.update(ids.branch_ids(ids.task_path(data.task)))
        case events.Accessed():
            wanted.update(data.counts)
        case events.Extracted():
            wanted.update(extractions.named(data))
        case events.Tended():
            wanted.update(upkeep.named(data))
        case events.Undone():
            wanted.update(undo.named(data))
    return wanted


def needed_claim_ids(event: Event) -> Collection[str]:
    """Of the ids that an event `needs`, those that may be a claim's."""
    return needed_ids(event) if isinstance(event.data, events.AboutClaim | events.Undone) else ()


def skipped_positions(entries: Iterable[Entry]) -> set[Position]:
    """The positions that operators have ordered to be passed over."""
    return {
        entry.event.data.position
        for entry in entries
        if isinstance(entry.event.data, events.Skipped) and entry.event.data.position < entry.position
    }


def fold(
    tree: Tree,
    entries: Iterable[Entry],
    skipped: Collection[Position] = (),
    load: Callable[[set[str]], object] = len,
) -> Tree:
    """Folds one space's entries into its tree, in place, until one of them parks it.

    `load` adds more records to a part of a tree.
    """
    space = tree.space
    for entry in entries:
        if space.parked_at:
            break
        if space.clock and entry.time < space.clock:
            entry = replace(entry, time=space.clock)
        if entry.event.data is None and entry.position not in skipped:
            park(tree, entry, f"this release does not know events of type {entry.event.type}")
            break
        while lacking := _apply(tree, entry, entry.position in skipped):
            load(lacking)
    return tree


def _apply(tree: Tree, entry: Entry, skipped: bool) -> set[str] | None:
    """Returns the ids that have to be loaded first, if there are any."""
    try:
        line, changes = _decide(tree, entry, skipped)
    except Unloaded as unloaded:
        return unloaded.ids
    except Exception as error:
        park(tree, entry, f"folding a {entry.event.type} event raised {type(error).__name__}")
    else:
        _commit(tree, entry, line, changes)
    return None


def park(tree: Tree, entry: Entry, reason: str) -> None:
    tree.space.parked_at, tree.space.parked_reason = entry.position, reason


def _decide(tree: Tree, entry: Entry, skipped: bool) -> tuple[JournalLine, list[Change]]:
    event = entry.event
    first = tree.seen.get(event.id) or (
        tree.seen.get(erasure.blanked_id(event)) if tree.space.reset else None
    )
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
        # Otherwise a retry would hide the rejection from its writer.
        return replace(line, outcome="rejected", error=first.error, reason=first.reason), []
    if first:
        return line, []
    try:
        if skipped or event.data is None:
            raise InvalidInput("an operator skipped this event")
        _check_origins(tree, event.data.origins)
        first_written = importing.as_first_written(entry)
        changes = HANDLERS[type(event.data)](tree, first_written, event.data)
        return line, importing.fresh(changes, first_written.time, entry.time)
    except (Conflict, InvalidInput, NotFound) as error:
        return replace(line, outcome="rejected", error=error.code, reason=str(error)), []


def _check_origins(tree: Tree, origins: list[Origin]) -> None:
    for origin in origins:
        if not (node := tree.nodes.get(origin.id)):
            raise NotFound(f"the origin {origin.id} is not a node of this space")
        if node.version != origin.version or origin.position not in (None, node.position):
            raise Conflict(f"the origin {origin.id} has changed since it was read")


def _commit(tree: Tree, entry: Entry, line: JournalLine, changes: list[Change]) -> None:
    counts = tree.space.counts
    for change in changes:
        match change:
            case NodeState():
                if change.layer != "branch":
                    if old := tree.nodes.get(change.id):
                        counts[f"status:{old.status}"] -= 1
                    counts[f"status:{change.status}"] += 1
                tree.nodes[change.id] = change
            case Past():
                tree.history.append(change.node)
            case Usage():
                tree.usage[change.id] = change
            case TaskState():
                tree.tasks[change.id] = change
            case ClaimState():
                tree.claims[change.id] = change
            case SnapshotState():
                tree.snapshots.append(change)
            case ClearHistory():
                tree.history[:] = [replace(n, content=None) if change.takes(n) else n for n in tree.history]
                tree.deletions += [change] * (tree.looked_up is not None)
            case DropSnapshots():
                tree.snapshots[:] = [
                    s for s in tree.snapshots if s.task != change.task or s.position >= change.before
                ]
                tree.deletions += [change] * (tree.looked_up is not None)
            case Cursor():
                tree.space.extracted[change.job] = change.position
    counts[f"outcome:{line.outcome}"] += 1
    if line.outcome == "applied" and isinstance(entry.event.data, events.Rated):
        counts[f"verdict:{entry.event.data.verdict}"] += 1
    tree.journal.append(line)
    if line.first:
        tree.seen[line.id] = line
    data = entry.event.data
    if line.outcome == "applied":
        erases = isinstance(data, events.Erased | events.ErasedAll)
    else:  # it may be a late copy of what was erased
        erases = bool(tree.space.scrub and data and "content" in type(data).model_fields)
    if erases:
        tree.space.scrub = entry.position
    tree.space.position, tree.space.clock = entry.position, entry.time
