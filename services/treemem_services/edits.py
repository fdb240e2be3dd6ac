"""Works out from the journal who made each version of a node, and who changed that version afterwards.

A node's `agent` is whoever wrote its text, and its `position` is that of the last event that touched it.
The tree records neither who forgot, restored or approved it, nor which event began a version.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from operator import attrgetter

from treemem_core.store.reads import SpaceReader
from treemem_core.tree.state import JournalLine, NodeState
from treemem_schemas.api import NodeEdit

# The events, by their short types, that can give a node a successor.
_SUPERSEDING_BY_AGENTS = ("approved", "forgotten", "restored", "refilled", "undone")
_SUPERSEDING_BY_WORKERS = ("extracted", "consolidated", "tended")


def read_edits(space: SpaceReader, versions: Sequence[NodeState]) -> list[list[NodeEdit]]:
    """Returns the edits of each of these versions: the one that made it, then the latest to change it."""
    ids = {id for version in versions for id in (version.id, version.superseded_by) if id}
    versions_of: dict[str, list[NodeState]] = defaultdict(list)
    for version in sorted(space.bare_versions(ids), key=attrgetter("version")):
        versions_of[version.id].append(version)
    lines = space.journal_lines({p for one in versions for p in (one.position, one.created_position)})
    previous = {
        (later.id, later.version): earlier
        for of_node in versions_of.values()
        for earlier, later in pairwise(of_node)
    }

    def edits_of(version: NodeState) -> list[NodeEdit]:
        before, last = previous.get((version.id, version.version)), lines.get(version.position)
        if version.version == 1 and not version.copy_of:
            first = lines.get(version.created_position)
        elif last and last.subject == version.id and last.time == version.updated_at:
            first = last
        else:
            after = before.position if before and before.position < version.position else ""
            first = space.line_that_made(version, after)
        edits = [_edit(first, _short_type(first), first.agent)] if first else []
        if last and first and last.position > first.position:
            edits += _later_edit(version, before, last, versions_of[version.superseded_by or ""])
        return edits

    return [edits_of(version) for version in versions]


def _later_edit(
    version: NodeState, before: NodeState | None, line: JournalLine, successor: Sequence[NodeState]
) -> list[NodeEdit]:
    """Describes an event that changed a version in place. One that only linked it to a node is left out."""
    if version.superseded_by and version.superseded_by != (before and before.superseded_by):
        return _succession(version, line, successor)
    if version.status == "archived" and not (before and before.status == "archived"):
        return [_edit(line, "archived", line.agent)]
    if version.status == "superseded" and version.valid_until and not version.superseded_by:
        return [_edit(line, "superseded", line.agent)]  # the text that it was drawn from has been replaced
    if version.confirmations and version.updated_at == line.time:
        return [_edit(line, "confirmed", line.agent)]
    return []


def _succession(version: NodeState, line: JournalLine, successor: Sequence[NodeState]) -> list[NodeEdit]:
    """Says who put another node in a version's place. `successor` holds that node's versions."""
    action = "merged" if version.merged else "superseded"
    if _short_type(line) in _SUPERSEDING_BY_AGENTS:
        return [_edit(line, action, line.agent)]
    # A worker has no name. It acts on a newer statement, so that statement's writer made the change.
    if _short_type(line) in _SUPERSEDING_BY_WORKERS:
        said = [one for one in successor if (one.stated or one.created_position) <= line.position]
        return [_edit(line, action, said[-1].agent if said else None)]
    # Another event has touched the version since, such as the erasure of its successor.
    return [
        NodeEdit(action=action, agent=first.agent, time=first.created_at, position=first.created_position)
        for first in successor[:1]
    ]


def _short_type(line: JournalLine) -> str:
    """Returns the middle of an event's type, such as `forgotten` for `treemem.forgotten.v2`."""
    return line.type.split(".")[1]


def _edit(line: JournalLine, action: str, agent: str | None) -> NodeEdit:
    return NodeEdit(action=action, agent=agent, time=line.time, position=line.position)
