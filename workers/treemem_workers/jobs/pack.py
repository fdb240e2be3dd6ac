"""The pack job: stores a large space's search documents in blocks, from which its index loads quickly."""

import time
from itertools import pairwise

import numpy as np

from treemem_core.runtime import Runtime
from treemem_core.search.blocks import BLOCK_PASSAGES, BLOCK_VERSION, Block
from treemem_core.search.loading import changed_nodes
from treemem_core.search.signs import SignMatrix
from treemem_core.store import search, search_blocks, vectors
from treemem_core.store.database import Connection, Database
from treemem_core.store.search_blocks import DUE_PASSAGES, PACK, DueSpace, Revisions, StoredBlock

MIN_SPACE_PASSAGES = 10_000
"""A smaller space gets no blocks, since its documents load soon enough."""
SLICE_SECONDS = 0.5
_SPACES_AT_ONCE = 20
# A centre outlives the erasure of a vector that went into it, so it must be the mean of many.
_MIN_AVERAGED = 100
# A space waits this long after a failure, or for vectors that are still to be computed.
_RETRY_SECONDS = 10


def pack(runtime: Runtime) -> None:
    """Packs the spaces that are due for a time slice, and queues itself again if work is left."""
    database, deadline = runtime.database, time.monotonic() + SLICE_SECONDS
    with database.lock(PACK) as acquired:
        if not acquired:
            return
        with database.read() as connection:
            due = search_blocks.due(connection, _SPACES_AT_ONCE)
            # The embed workers' model counts. It is recorded as soon as the dispatcher has started.
            model = (
                runtime.settings.embedder and [*vectors.embedders(connection), runtime.settings.embedder][0]
            )
        for entry in due:
            if time.monotonic() < deadline:
                _pack_space(database, entry, model or None, deadline)
    if due:
        runtime.enqueue(PACK)


def _pack_space(database: Database, entry: DueSpace, model: str | None, deadline: float) -> None:
    """Stores the blocks that a space lacks, in order, until the deadline."""
    with database.write() as connection:
        search_blocks.postpone(connection, entry.space, _RETRY_SECONDS)
        # A node that changes is packed again, so the blocks may come to hold mostly outdated copies.
        max_nodes = 2 * entry.node_count + BLOCK_PASSAGES
        search_blocks.drop_unfit(connection, entry.space, BLOCK_VERSION, model, max_nodes)
    while True:
        with database.read() as connection:
            revisions, left = _next_to_pack(connection, entry)
            if not revisions:
                break
            nodes = list(changed_nodes(connection, entry.space, revisions, with_past=False))
            block = Block.of(nodes)
            if not (stored := _with_signs(connection, entry, block, model)):
                return
        with database.write() as connection:
            node_ids = [node.id for node in nodes]
            is_saved = search_blocks.save(
                connection, entry, revisions, BLOCK_VERSION, node_ids, len(block.rows), stored
            )
            if not is_saved or time.monotonic() > deadline:
                search_blocks.postpone(connection, entry.space, 0)
                return
    with database.write() as connection:
        search_blocks.finish(connection, entry, left)
        search_blocks.postpone(connection, entry.space, 0)


def _next_to_pack(connection: Connection, entry: DueSpace) -> tuple[Revisions | None, int]:
    """Returns the revisions of the next block, or else None, and how many passages are left for later."""
    stored = search_blocks.ranges(connection, entry.space, BLOCK_VERSION)
    for earlier, later in pairwise([Revisions(0, 0), *stored]):
        if earlier.through < later.after:  # an erasure has deleted the blocks between the two
            gap = Revisions(earlier.through, later.after)
            return search_blocks.next_revisions(connection, entry.space, gap, BLOCK_PASSAGES)
    last = next(reversed(stored), Revisions(0, 0))
    rest = Revisions(last.through, search.version(connection, entry.space).revision)
    needed = DUE_PASSAGES if stored else MIN_SPACE_PASSAGES
    if (count := search_blocks.next_revisions(connection, entry.space, rest, needed)[1]) < needed:
        return None, count if stored else 0
    # A short last block is packed again with what follows it, so that blocks stay few and the rest short.
    if stored and stored[last] < BLOCK_PASSAGES // 2:
        rest = rest._replace(after=last.after)
    revisions, count = search_blocks.next_revisions(connection, entry.space, rest, BLOCK_PASSAGES)
    if revisions.through <= last.through:  # most of that block's nodes have no passage
        return search_blocks.next_revisions(
            connection, entry.space, rest._replace(after=last.through), BLOCK_PASSAGES
        )
    return revisions, count


def _with_signs(
    connection: Connection, entry: DueSpace, block: Block, model: str | None
) -> StoredBlock | None:
    """Returns a block as it is stored, or None if one of its passages still awaits its vector."""
    if not model:
        return StoredBlock(block.dumps())
    stored = dict(vectors.load(connection, entry.tenant, model, block.passages["hash"].tolist()))
    if len(stored) < len(block.rows):
        return None
    embedded = {row: vector for row, vector in stored.items() if vector is not None}
    dimensions = {len(vector) for vector in embedded.values()}
    centre = search_blocks.centre(connection, entry.space)
    signs = SignMatrix(max(dimensions, default=0), np.frombuffer(centre, np.float32) if centre else None)
    fits = len(embedded) >= _MIN_AVERAGED if signs.centre is None else len(signs.centre) == signs.dimensions
    if len(dimensions) != 1 or not fits:  # The API then reads these vectors itself.
        return StoredBlock(block.dumps(), model)
    signs.grow(len(block.rows))
    signs.put(np.array(list(embedded)), np.array(list(embedded.values()), np.float32))
    assert signs.centre is not None
    return StoredBlock(block.dumps(), model, signs.centre.tobytes(), signs.dumps())
