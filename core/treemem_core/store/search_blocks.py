"""Stores the packed blocks of large spaces' search documents, and tracks where packing is due.

What a block holds is opaque here. It is derived from the documents, and a reader that finds none for some
revisions reads those documents instead. So any block may be deleted at any time.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple
from uuid import UUID

import orjson

from treemem_core.store.database import Connection, scalar
from treemem_core.store.queries import query

PACK = "pack"
"""The name of the job."""
DUE_PASSAGES = 500
"""Packing is due after this many. The SQL has the same number."""
_KEY_DIGITS = 15


class DueSpace(NamedTuple):
    """A space that is due to be packed, with its entry in the queue as it was read."""

    space: UUID
    tenant: str
    passages: int
    token: UUID
    node_count: int


class Revisions(NamedTuple):
    """The revisions of a space's documents above `after`, and up to `through`."""

    after: int
    through: int


class StoredBlock(NamedTuple):
    """A block's documents, and the signs of their vectors by one model."""

    parts: list[bytes]
    model: str | None = None
    centre: bytes | None = None
    signs: list[bytes] | None = None


def count_unpacked(connection: Connection, passages: Mapping[UUID, int]) -> None:
    """Adds to each space's count of the passages that have been saved since it was last packed."""
    connection.execute(query("count_unpacked"), {"spaces": list(passages), "passages": [*passages.values()]})


def due(connection: Connection, limit: int) -> list[DueSpace]:
    """Returns the spaces that are due to be packed, those that have waited longest first."""
    return [
        DueSpace._make(
            [*entry, sum(n for name, n in orjson.loads(counts).items() if name.startswith("status:"))]
        )
        for *entry, counts in connection.execute(query("next_to_pack"), {"rows": limit}, prepare=False)
    ]


def postpone(connection: Connection, space: UUID, seconds: float) -> None:
    """Keeps a space from being due for a while."""
    connection.execute(query("postpone_packing"), {"space": space, "seconds": seconds})


def finish(connection: Connection, entry: DueSpace, left: int) -> None:
    """Records that only `left` of an entry's passages are unpacked, unless an erasure has come between."""
    connection.execute(query("finish_packing"), entry._asdict() | {"left": left})


def pack_again(connection: Connection, model: str) -> None:
    """Makes packing due wherever a block has the signs of another model."""
    connection.execute(query("pack_again"), {"model": model})


def discard(connection: Connection, space: UUID, node_ids: Iterable[str]) -> None:
    """Deletes the blocks that hold any version of these nodes, and voids a block that is being packed."""
    connection.execute(query("void_packing"), {"space": space})
    params = {"space": space, "keys": _keys(node_ids)}
    connection.execute(query("drop_blocks_of_nodes"), params, prepare=False)


def drop_unfit(connection: Connection, space: UUID, version: int, model: str | None, max_nodes: int) -> None:
    """Deletes a space's blocks of another version or model, or all if they list more than `max_nodes`."""
    params = {"space": space, "version": version, "model": model, "max_nodes": max_nodes}
    connection.execute(query("drop_unfit_blocks"), params)


def ranges(connection: Connection, space: UUID, version: int, since: int = 0) -> dict[Revisions, int]:
    """Returns, in order, each block that has only revisions above `since`: those, and its number of rows."""
    rows = connection.execute(query("block_ranges"), {"space": space, "version": version, "since": since})
    return {Revisions(after, through): row_count for after, through, row_count in rows}


def next_revisions(
    connection: Connection, space: UUID, within: Revisions, passages: int
) -> tuple[Revisions, int]:
    """Returns the first of some revisions that have so many passages, or else all, and about their count."""
    params = {"space": space, "after": within.after, "until": within.through, "passages": passages}
    ((through, count),) = connection.execute(query("next_revisions"), params)
    return Revisions(within.after, through), int(count)


def load(connection: Connection, space: UUID, revisions: Revisions) -> StoredBlock:
    """Returns a block that `ranges` has listed in the same transaction."""
    (row,) = connection.execute(query("load_block"), {"space": space, "after": revisions.after}, binary=True)
    return StoredBlock(*row)


def centre(connection: Connection, space: UUID) -> bytes | None:
    """Returns the centre that a space's blocks share, if any has one."""
    found: bytes | None = scalar(connection, "centre_of_blocks", space=space)
    return found


def save(
    connection: Connection,
    entry: DueSpace,
    revisions: Revisions,
    version: int,
    node_ids: Iterable[str],
    row_count: int,
    block: StoredBlock,
) -> bool:
    """Stores a block in the place of any that it overlaps, and returns True.

    It returns False instead if an erasure or a rebuild has come since the entry was read.
    """
    if not scalar(connection, "lock_pack_entry", space=entry.space, token=entry.token):
        return False
    params = entry._asdict() | revisions._asdict() | block._asdict()
    params |= {"version": version, "keys": _keys(node_ids), "rows": row_count}
    for name in ("drop_overlapping_blocks", "save_block"):
        connection.execute(query(name), params)
    return True


def _keys(node_ids: Iterable[str]) -> list[int]:
    return [int(node_id[:_KEY_DIGITS], 16) for node_id in node_ids]
