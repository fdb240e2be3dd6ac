"""Forgets the memories of earlier imports that the other tool has since deleted, edited or invalidated.

Each gets a mark in its metadata. By that a later import tells it from a memory that a person has forgotten,
and restores it if it returns to the file.
"""

from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from datetime import datetime

from treemem._files.dates import DateReader
from treemem._outbox import batch, current_batch
from treemem._space import Space
from treemem_schemas import events
from treemem_schemas.api import Node, Nodes, Page
from treemem_schemas.errors import InvalidInput, Unauthorized

# The field of a memory's metadata that names the file which holds it.
FILE_FIELD = "imported_from"
_OUTDATED_FIELD = "outdated_by_import"


@dataclass
class Changes:
    """What the files of an import say about the memories of earlier ones.

    Attributes:
        files: The names of the files that list all that is current, so that whatever they lack is gone.
        kept: The ids of the nodes that those files hold.
        ended: For each memory that is marked as ended, the field of the metadata that has its id, and the id.
        updated: When each memory was last changed, by the `id` in its metadata.
    """

    files: set[str] = field(default_factory=set)
    kept: set[str] = field(default_factory=set)
    ended: set[tuple[str, str]] = field(default_factory=set)
    updated: dict[str, datetime] = field(default_factory=dict)

    def is_outdated(self, node: Node) -> bool:
        """Returns whether a node is of an earlier import, and is no longer current."""
        metadata = node.metadata or {}
        if str(metadata.get(FILE_FIELD)) in self.files:
            return node.id not in self.kept
        if changed_at := self.updated.get(str(metadata.get("id"))):
            with suppress(InvalidInput):
                imported_state_at = DateReader(None).read(metadata.get("updated_at"), 0)
                if imported_state_at != changed_at:  # The file may be the older of the two.
                    return imported_state_at < changed_at
        return any((name, value) in self.ended for name, value in metadata.items() if isinstance(value, str))


async def retire(space: Space, changes: Changes, task: str | None) -> list[str]:
    """Forgets what is outdated and restores what has returned, within a task. Returns notices about it."""
    if not (changes.files or changes.ended or changes.updated):
        return []
    try:
        nodes = await space.read_all("nodes", Nodes, Page[Node], {}, status=None, layer="memory", task=task)
    except Unauthorized:
        return ["this token may not read, so what an earlier import wrote stays, even if the file lacks it"]
    nodes = [node for node in nodes if node.task == task]
    # A memory that a turn has since confirmed has sources, and stays.
    outdated = [
        node for node in nodes if node.status == "active" and not node.sources and changes.is_outdated(node)
    ]
    marked = [node for node in nodes if _OUTDATED_FIELD in (node.metadata or {})]
    returned = [node for node in marked if node.id in changes.kept and node.status in ("active", "discarded")]
    async with nullcontext() if current_batch(space.transport) else batch(space.transport):
        for node in outdated:
            metadata = {**(node.metadata or {}), _OUTDATED_FIELD: True}
            await space.write(events.Updated, {"id": node.id, "metadata": metadata})
            await space.write(events.ForgottenV2, {"id": node.id})
        for node in returned:
            metadata = {
                name: value for name, value in (node.metadata or {}).items() if name != _OUTDATED_FIELD
            }
            await space.write(events.RestoredV2, {"id": node.id})
            await space.write(events.Updated, {"id": node.id, "metadata": metadata})
    outcomes = {"are no longer current, and are forgotten": outdated, "are current again": returned}
    return [
        f"memories of an earlier import that {what}: {len(found):,}"
        for what, found in outcomes.items()
        if found
    ]
