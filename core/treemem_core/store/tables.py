"""Maps dataclasses to table rows. Each column has the name of the field that it holds."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import blake2b, sha256
from itertools import chain, repeat
from operator import attrgetter, methodcaller
from types import UnionType
from typing import Any, Generic, NamedTuple, TypeVar, get_args, get_origin
from uuid import UUID

import orjson

from treemem_core.store.database import Connection
from treemem_core.store.queries import query
from treemem_core.tree import state
from treemem_events.codec import DeadLetter
from treemem_schemas.ids import stream_key
from treemem_schemas.position import Position

R = TypeVar("R")


@lru_cache(maxsize=10_000)
def space_id(tenant: str, space: str) -> UUID:
    """Returns a space's id. It begins with a hash of the tenant, which row-level security checks."""
    space_hash = blake2b(stream_key(tenant, space).encode(), digest_size=10).digest()
    return UUID(bytes=sha256(tenant.encode()).digest()[:6] + space_hash)


class _ColumnType(NamedTuple):
    """How a Python type is sent to Postgres, and how a value is converted on its way in and out."""

    sent_as: str
    decode: Callable[[Any], Any] | None = None
    encode: Callable[[Any], Any] | None = None


# JSON is stored as text. In a binary COPY, text and bytea look the same, so orjson's bytes go as they are.
_COLUMN_TYPES: dict[Any, _ColumnType] = {
    str: _ColumnType("text"),
    int: _ColumnType("int8"),
    float: _ColumnType("float8"),
    bool: _ColumnType("bool"),
    bytes: _ColumnType("bytea"),
    list[str]: _ColumnType("text[]"),
    list[bytes]: _ColumnType("bytea[]"),
    datetime: _ColumnType("timestamptz", methodcaller("astimezone", UTC)),
    Position: _ColumnType("text", Position),
    dict: _ColumnType("bytea", orjson.loads, orjson.dumps),
    Counter: _ColumnType("bytea", lambda text: Counter(orjson.loads(text)), orjson.dumps),
}


def _column_type(annotation: Any) -> _ColumnType:
    """Returns the column type for a field's annotation, which may be optional or generic."""
    if isinstance(annotation, UnionType):
        annotation = get_args(annotation)[0]
    return _COLUMN_TYPES.get(annotation) or _COLUMN_TYPES[get_origin(annotation)]


class Table(Generic[R]):
    """A table whose rows are instances of one dataclass. `order` sorts the rows of a space."""

    def __init__(self, name: str, record: type[Any], order: str) -> None:
        self.name = name
        self.order = order
        self._record = record
        self._fields = [field.name for field in fields(record)]
        assert not any(field.kw_only for field in fields(record)), "a row is passed by position, for speed"
        types = [_column_type(field.type) for field in fields(record)]
        self._types = [column.sent_as for column in types]
        self._encoders = [(index, column.encode) for index, column in enumerate(types) if column.encode]
        self._decoders = [(index, column.decode) for index, column in enumerate(types) if column.decode]
        self._values = attrgetter(*self._fields)
        self.columns = ", ".join(self._fields)

    def record(self, row: Sequence[Any]) -> R:
        """Converts a row of this table's columns to its dataclass."""
        values = list(row)
        for index, decode in self._decoders:
            if values[index] is not None:
                values[index] = decode(values[index])
        record: R = self._record(*values)
        return record

    def select(self, connection: Connection, name: str, *, bare: bool = False, **params: Any) -> list[R]:
        """Runs a named query that selects `{columns}`. With `bare`, the records come without content."""
        columns = self.columns.replace("content", "NULL") if bare else self.columns
        sql = query(name, columns=columns, table=self.name, order=self.order)
        return [self.record(row) for row in connection.execute(sql, params, binary=True)]

    def insert(self, connection: Connection, rows: Iterable[tuple[R, Sequence[Any]]], **extra: str) -> None:
        """Inserts records with COPY.

        `extra` names the columns that are not fields of the record, with their Postgres types. Each record
        comes paired with its values for those columns.
        """
        rows = iter(rows)
        first = next(rows, None)
        if first is None:
            return
        sql = query("copy_rows", table=self.name, columns=", ".join([*self._fields, *extra]))
        with connection.cursor() as cursor, cursor.copy(sql) as copy:
            copy.set_types([*self._types, *extra.values()])
            for record, extra_values in chain([first], rows):
                row = [*self._values(record), *extra_values]
                for index, encode in self._encoders:
                    if row[index] is not None:
                        row[index] = encode(row[index])
                copy.write_row(row)

    def insert_by_space(self, connection: Connection, records: Mapping[UUID, Iterable[R]]) -> None:
        """Inserts each space's records, with its id in the column `space_id`."""
        # In a binary COPY, a uuid looks the same as its bytes, which take less time to send.
        rows = (zip(of_space, repeat((space.bytes,))) for space, of_space in records.items())
        self.insert(connection, chain.from_iterable(rows), space_id="bytea")


@dataclass(slots=True)
class StoredDocument:
    """A row of `search_documents`. The second migration describes its columns."""

    id: str
    node_version: int
    version: int
    source_hash: bytes | None
    document: str | None = None
    text: str | None = None
    text_hashes: list[bytes] | None = None
    topic: int | None = None
    category: str | None = None


SPACES: Table[state.SpaceState] = Table("spaces", state.SpaceState, "name")
NODES: Table[state.NodeState] = Table("nodes", state.NodeState, "created_position, id")
HISTORY: Table[state.NodeState] = Table("history", state.NodeState, "id, version")
USAGE: Table[state.Usage] = Table("usage", state.Usage, "id")
TASKS: Table[state.TaskState] = Table("tasks", state.TaskState, "created_at, name")
CLAIMS: Table[state.ClaimState] = Table("claims", state.ClaimState, "position")
SNAPSHOTS: Table[state.SnapshotState] = Table("snapshots", state.SnapshotState, "position")
JOURNAL: Table[state.JournalLine] = Table("journal", state.JournalLine, "position")
DEAD_LETTERS: Table[DeadLetter] = Table("dead_letters", DeadLetter, "position")
DOCUMENTS: Table[StoredDocument] = Table("search_documents", StoredDocument, "id")

PROJECTION_TABLES = ["search_documents", "graph_nodes", "graph_keys"]
"""The tables that projections fill, keyed by space and node. An erasure deletes its nodes' rows there."""

SPACE_TABLES = [
    *(table.name for table in (SPACES, NODES, HISTORY, USAGE, TASKS, CLAIMS, SNAPSHOTS, JOURNAL)),
    "projection_queue",
    "embed_queue",
    "extract_queue",
    "ocr_queue",
    "pack_queue",  # before the blocks, since deleting its row waits for a block that is being saved
    "search_blocks",
    "consolidations",
    "consolidation_keys",
    "refolds",
    "write_rates",
    "dominant_nodes",
]
"""The other tables from which a space's rows are deleted when it is folded again."""

NAMES = {
    *SPACE_TABLES,
    *PROJECTION_TABLES,
    "projections",
    "projection_checkpoints",
    "attempts",
    "set_aside",
    "dead_letters",
    "vectors",
    "embedders",
    "extract_holds",
    "llm_spending",
    "archives",
    "scrubs",
    "checkpoints",
    "migrations",
}
"""Every table of the schema."""
