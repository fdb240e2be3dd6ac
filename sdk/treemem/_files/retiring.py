"""Finds the memories of earlier imports that the other tool has since deleted, edited or invalidated."""

from contextlib import suppress

from treemem._files.changes import ORIGIN_FIELD, Changes
from treemem._files.dates import DateReader
from treemem._files.marks import Revisions, may_be_marked, read_marked
from treemem._space import Space
from treemem_schemas.api import Node, Nodes, Page
from treemem_schemas.errors import InvalidInput


async def compare_memories(space: Space, changes: Changes, task: str | None) -> Revisions:
    """Returns a task's memories that are outdated or have returned. Call it after the import's writes."""
    revisions = Revisions("memories")
    if not (changes.files or changes.ended or changes.updated or changes.versions):
        return revisions
    nodes = await space.read_all("nodes", Nodes, Page[Node], {}, status=None, layer="memory", task=task)
    active = {node.id for node in nodes if node.status == "active"}
    for node in (node for node in nodes if node.task == task):
        # A memory that a turn has since confirmed has sources, and stays.
        if node.id in active and not node.sources and _is_outdated(node, changes, active):
            revisions.outdated.append((node, True))
        elif node.id in changes.kept and may_be_marked(node) and (marked := await read_marked(space, node)):
            revisions.returned.append(marked)
    return revisions


def _is_outdated(node: Node, changes: Changes, active: set[str]) -> bool:
    """Returns whether a memory is of an earlier import, and is no longer current."""
    metadata = node.metadata
    if str(metadata.get(ORIGIN_FIELD)) in changes.files:
        return node.id not in changes.kept
    if changed_at := changes.updated.get(str(metadata.get("id"))):
        with suppress(InvalidInput):
            imported_state_at = DateReader(None).read(metadata.get("updated_at"), 0)
            if imported_state_at != changed_at:  # The file may be the older of the two.
                return imported_state_at < changed_at
    fields = [(name, value) for name, value in metadata.items() if isinstance(value, str)]
    # An older file's version of a memory has been forgotten already, and then replaces nothing.
    successors = {changes.versions.get(one) for one in fields} - {node.id}
    return not (changes.ended.isdisjoint(fields) and active.isdisjoint(successors))
