"""Works out from a space's log which attachments it still has, and deletes the bytes of the others.

The log decides, and not the tables, because a purged node can be restored from the log with its references.
"""

import time
from collections.abc import Sequence

from treemem_core.projections.replay import SpaceLog
from treemem_core.runtime import Runtime
from treemem_core.store import attachments as stored
from treemem_core.store.tables import space_id
from treemem_core.tree.erasure import scrub, with_journal_lines
from treemem_core.tree.state import Tree
from treemem_events.blobs import SpaceBlobs, Upload
from treemem_schemas.attachments import hashes_in
from treemem_schemas.events import Entry

GRACE_SECONDS = 24 * 3600
"""How long an upload is kept while no event refers to it. Its event may wait in a batch or an import."""


def surviving_hashes(tree: Tree, entries: Sequence[Entry]) -> list[str]:
    """Returns the attachments that any version of a node refers to, unless that node has been erased.

    `tree` is what the entries fold to. A fork's copy needs no entry of its own, since it is erased
    together with its original.
    """
    lines = with_journal_lines(tree, entries)
    return hashes_in(
        scrub(tree, entry, line).event for entry, line in lines if not line or line.outcome == "applied"
    )


def delete_unused(runtime: Runtime, blobs: SpaceBlobs) -> int:
    """Deletes a space's uploads that were erased or never got their event, and returns how many those were.

    After an erasure it must run before the log is scrubbed, while the log still shows which uploads had
    their event.
    """
    if not (uploads := blobs.uploads()):  # listed before the log is read, so that no later upload is judged
        return 0
    space_log = SpaceLog(runtime.reader, runtime.reader.require_epoch(), blobs.tenant, blobs.space).read_to()
    tree = runtime.tree_projection.refold(space_log, outcomes_only=True)
    surviving = set(surviving_hashes(tree, space_log.entries))
    last_used = _last_uses(space_log.entries)

    def is_needed(upload: Upload) -> bool:
        is_recent = time.time() - upload.unix_time < GRACE_SECONDS
        if upload.sha256 in surviving:
            return upload.is_complete or is_recent
        event_may_follow = upload.log_end > max(last_used.get(upload.sha256, ""), tree.space.reset or "")
        return is_recent and event_may_follow

    unused = [upload for upload in uploads if not is_needed(upload)]
    for upload in unused:
        blobs.delete(upload)
    return len(unused)


def _last_uses(entries: Sequence[Entry]) -> dict[str, str]:
    """Returns, for each attachment that the entries refer to, the last position that may have referred to it.

    An entry that an earlier scrub has blanked no longer shows its references, so it counts for them all.
    """
    blanked = (entry.position for entry in entries if getattr(entry.event.data, "content", True) is None)
    last_blanked = max(blanked, default="")
    return {hash: max(entry.position, last_blanked) for entry in entries for hash in hashes_in([entry.event])}


def delete_abandoned(runtime: Runtime) -> int:
    """Deletes the unused uploads of every space, and returns how many those were.

    It reads the log of a space only if the tables do not account for all of the space's uploads.
    """
    deleted = 0
    for blobs in runtime.archive.spaces_with_blobs():
        home = runtime.home_of_space(blobs.tenant, blobs.space)
        with home.database.read() as connection:
            in_use = stored.hashes_of_space(connection, space_id(blobs.tenant, blobs.space))
        if not all(upload.is_complete and upload.sha256 in in_use for upload in blobs.uploads()):
            deleted += delete_unused(home, blobs)
    return deleted
