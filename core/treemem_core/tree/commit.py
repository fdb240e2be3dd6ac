"""Applies the changes that handlers return to a tree."""

import math
from dataclasses import replace

from treemem_core.tree import state
from treemem_core.tree.draft import IdList
from treemem_core.tree.state import Change, JournalLine, Tree
from treemem_schemas.events import Entry


class Committer:
    """Applies a run of events to one tree, each in time that depends on the event and not on the tree.

    Deletions from the history and the snapshots wait for `finish`, which makes them all in one pass. No
    handler reads those lists, so the result is the same as if each were made at once.
    """

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        # The lists of links that this run has copied, and so may extend in place, by node id and field.
        self._links: dict[tuple[str, str], IdList] = {}
        # Each deletion from the history, with the length that the history had when it was ordered.
        self._clearings: list[tuple[int, state.ClearHistory]] = []
        # For each task, the position before which its snapshots are dropped.
        self._snapshot_cutoffs: dict[str, str] = {}

    def commit(self, entry: Entry, line: JournalLine, changes: list[Change]) -> None:
        """Applies one event's changes, and adds its line to the journal."""
        tree, space, data = self._tree, self._tree.space, entry.event.data
        for change in changes:
            self._apply(change, entry)
        space.counts[f"outcome:{line.outcome}"] += 1
        tree.journal.append(line)
        if line.first:
            tree.seen[line.id] = line
        if line.outcome == "applied":
            needs_scrub = entry.event.erases
        else:  # it may be a late copy of erased content
            needs_scrub = bool(space.scrub and data and data.content_model())
        if needs_scrub:
            space.scrub = entry.position
        space.position, space.clock = entry.position, entry.time

    def _apply(self, change: Change, entry: Entry) -> None:
        tree = self._tree
        match change:
            case state.NodeState():
                if change.layer != "branch":
                    if old := tree.nodes.get(change.id):
                        tree.space.counts[f"status:{old.status}"] -= 1
                    tree.space.counts[f"status:{change.status}"] += 1
                tree.nodes[change.id] = change
                for source in change.sources if tree.watched else ():
                    if source in tree.watched:
                        tree.watched[source].add(change.id)
            case state.PastVersion():
                tree.history.append(change.node)
            case state.Usage():
                tree.usage[change.id] = change
            case state.Link():
                self._link(change)
            case state.WatchDerived():
                tree.watched[change.document_id] = set()
            case state.TaskState():
                tree.tasks[change.id] = change
            case state.ClaimState():
                tree.claims[change.id] = change
            case state.SnapshotState():
                tree.snapshots.append(change)
            case state.Increment():
                tree.space.counts[change.name] += 1
            case state.MoveCursor():
                tree.space.extracted[change.job] = change.position
            case state.RestartExtraction():
                tree.space.extracted.pop("facts", None)
                tree.space.restarted = entry.position
            case state.ClearHistory():
                self._clearings.append((len(tree.history), change))
            case state.DropSnapshots():
                cutoff = min(change.before, entry.position)  # later snapshots do not exist yet
                self._snapshot_cutoffs[change.task] = max(cutoff, self._snapshot_cutoffs.get(change.task, ""))
        if tree.looked_up is not None and isinstance(change, state.Deletion):
            tree.deletions.append(change)

    def _link(self, link: state.Link) -> None:
        usage = self._tree.usage.get(link.node_id) or state.Usage(id=link.node_id)
        key = link.node_id, link.field
        if key not in self._links:
            self._links[key] = IdList(getattr(usage, link.field))
            self._tree.usage[usage.id] = usage = replace(usage)
            setattr(usage, link.field, self._links[key].ids)
        self._links[key].add(link.other_id)

    def finish(self) -> None:
        """Ends the run, and makes the deletions that have been put off."""
        self._tree.watched.clear()
        history, snapshots = self._tree.history, self._tree.snapshots
        if cutoffs := self._snapshot_cutoffs:
            snapshots[:] = [mark for mark in snapshots if mark.position >= cutoffs.get(mark.task, "")]
        # Going backwards, each version meets exactly the deletions that were ordered after it was added.
        below: dict[str, float] = {}
        for index in reversed(range(self._clearings[-1][0] if self._clearings else 0)):
            while self._clearings and self._clearings[-1][0] > index:
                for node_id, version in self._clearings.pop()[1].below.items():
                    below[node_id] = max(below.get(node_id, 0), version or math.inf)
            if history[index].version < below.get(history[index].id, 0):
                history[index] = replace(history[index], content=None)
