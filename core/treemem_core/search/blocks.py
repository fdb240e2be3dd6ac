"""Packs the documents of a run of a space's revisions into a few arrays, which load without any parsing."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Any, NamedTuple, Self, TypedDict

import lz4.frame
import numpy as np
import orjson

from treemem_core.search.document import HASH_BYTES
from treemem_core.search.index import ROW_TYPE, IndexEntry
from treemem_core.search.layout import Array
from treemem_core.search.memory_index import MemoryIndex

BLOCK_VERSION = 1
"""Raise this whenever a block's layout or meaning changes. Older blocks are then ignored, and replaced."""
BLOCK_PASSAGES = 2000
KEY_BITS = 44
ID_TYPE = np.dtype([("head", ">i8"), ("tail", "V4")])
"""The bytes of a node's id. Within a space, `head` is enough to tell nodes apart."""
NODE_TYPE = np.dtype([("id", ID_TYPE), ("row_count", "<i4")])
PASSAGE_TYPE = np.dtype([("hash", f"V{HASH_BYTES}"), ("version", "<i4")])
LINK_TYPE = np.dtype([("node", "<i4"), ("kind", "u1"), ("to", ID_TYPE)])
SUPERSEDED_BY, CHANGED_BY, SOURCE = range(3)
_POSTING_LIST_TYPE = np.dtype([("key", "<i8"), ("length", "<i4")])
_ARRAY_TYPES: list[Any] = [NODE_TYPE, ROW_TYPE, PASSAGE_TYPE, LINK_TYPE, _POSTING_LIST_TYPE, "<u4", "<i8"]


class BlockNames(TypedDict):
    """Holds what a block has besides numbers. Each item is the attribute of that name of an `Index`."""

    codes: list[str | None]
    comparables: dict[str, list[tuple[int, float | str]]]
    speakers: list[str]
    subjects: list[str]
    paths: list[str]
    """This is kept for the APIs of earlier releases, which may still be running during an upgrade."""


class Block(NamedTuple):
    """Holds what a `PackedIndex` needs of some nodes. Nodes, rows and codes are numbered from 0 in each."""

    nodes: Array
    """Each node with its number of rows, which is 0 if it must not be found."""
    rows: Array
    passages: Array
    links: Array
    posting_lists: Array
    """The hash of each list's key, in order, with the number of `postings` that are its own."""
    postings: Array
    periods: Array
    names: BlockNames

    @classmethod
    def of(cls, entries: list[IndexEntry]) -> Self:
        """Indexes some nodes, and packs the result."""
        index = MemoryIndex()
        index.put(entries)
        nodes = np.empty(len(entries), NODE_TYPE)
        nodes["id"] = packed_ids(entry.id for entry in entries)
        nodes["row_count"] = [len(index.rows_of(entry.id)) for entry in entries]
        rows = np.empty(index.row_count, ROW_TYPE)
        for name, values in index.columns.items():
            rows[name] = values
        passages = [
            (text_hash, node.version) for text_hash, node in zip(index.hashes, index.nodes, strict=True)
        ]
        lists = sorted((key_hash(key), listed) for key, listed in index.posting_lists.items())
        return cls(
            nodes,
            rows,
            np.array(passages, PASSAGE_TYPE),
            _packed_links(index, entries),
            np.array([(key, len(listed)) for key, listed in lists], _POSTING_LIST_TYPE),
            np.frombuffer(b"".join(listed for _, listed in lists), np.intc).astype("<u4"),
            index.mentioned_periods.ravel(),
            {
                "codes": list(index.codes),
                "comparables": index.comparables,
                "speakers": sorted(index.speakers),
                "subjects": sorted(index.subjects),
                "paths": sorted(index.paths),
            },
        )

    def dumps(self) -> list[bytes]:
        """Returns the block's fields, compressed."""
        parts = [*(array.tobytes() for array in self[:-1]), orjson.dumps(self.names)]
        return list(map(lz4.frame.compress, parts))

    @classmethod
    def loads(cls, parts: list[bytes]) -> Self:
        """Reads a block from what `dumps` gave."""
        *arrays, names = map(lz4.frame.decompress, parts)
        return cls._make([*map(np.frombuffer, arrays, _ARRAY_TYPES), orjson.loads(names)])


def key_hash(key: str) -> int:
    """Returns the `KEY_BITS` bits by which a posting list is found."""
    return int.from_bytes(blake2b(key.encode(), digest_size=8).digest()) >> (64 - KEY_BITS)


def packed_ids(node_ids: Iterable[str]) -> Array:
    """Returns nodes' ids as an array of `ID_TYPE`."""
    return np.frombuffer(bytes.fromhex("".join(node_ids)), ID_TYPE)


def _packed_links(index: MemoryIndex, entries: list[IndexEntry]) -> Array:
    found = []
    for number, entry in enumerate(entries):
        if links := index.links.get(entry.id):
            successors = (SUPERSEDED_BY, links.superseded_by), (CHANGED_BY, links.changed_by)
            found += [(number, kind, node_id) for kind, node_id in successors if node_id]
            found += [(number, SOURCE, node_id) for node_id in links.sources]
    packed = np.empty(len(found), LINK_TYPE)
    packed["node"], packed["kind"] = [link[0] for link in found], [link[1] for link in found]
    packed["to"] = packed_ids(link[2] for link in found)
    return packed
