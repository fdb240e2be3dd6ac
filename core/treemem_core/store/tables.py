"""Maps dataclasses to table rows. Each column has the name of the field that it holds."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from functools import lru_cache
from hashlib import blake2b, sha256
from itertools import chain, islice, repeat
from operator import attrgetter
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
    datetime: _ColumnType("timestamptz"),
    Position: _ColumnType("text", Position),
    dict: _ColumnType("bytea", orjson.loads, orjson.dumps),
    Counter: _ColumnType("bytea", lambda text: Counter(orjson.loads(text)), orjson.dumps),
}
_ROWS_PER_COPY = 5000


def _column_type(annotation: Any) -> _ColumnType:
    """Returns the column type for a field's annotation, which may be optional or generic."""
    if isinstance(annotation, UnionType):
        annotation = get_args(annotation)[0]
    return _COLUMN_TYPES.get(annotation) or _COLUMN_TYPES[get_origin(annotation)]


class Table(Generic[R]):
    """A table whose rows are instances of one dataclass. `order` sorts the rows of a space.

    A field is often None, or an empty list, in all the records that are inserted together. Its column is not
    sent, so the default of a column must be the empty array for a `list[str]`, and NULL for any other.
    """

    def __init__(self, name: str, record: type[Any], order: str) -> None:
        self.name = name
        self.order = order
        self._record = record
        self._fields = [field.name for field in fields(record)]
        assert not any(field.kw_only for field in fields(record)), "a row is passed by position, for speed"
        self._types = [_column_type(field.type) for field in fields(record)]
        self._decoders = [(index, type.decode) for index, type in enumerate(self._types) if type.decode]
        self._lists = {field.name for field in fields(record) if field.type == list[str]}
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

    def insert(self, connection: Connection, records: Iterable[R]) -> None:
        """Inserts records that belong to no space."""
        self._copy(connection, ((record,) for record in records), {})

    def insert_by_space(
        self,
        connection: Connection,
        records: Mapping[UUID, Iterable[R]],
        **extra: tuple[str, Mapping[UUID, Any]],
    ) -> None:
        """Inserts each space's records, with its id in the column `space_id`.

        `extra` names further columns, each with its Postgres type and its value for each space.
        """
        # In a binary COPY, a uuid looks the same as its bytes, which take less time to send.
        types = {"space_id": "bytea"} | {name: type for name, (type, _) in extra.items()}
        rows = (
            zip(of_space, repeat(space.bytes), *(repeat(values[space]) for _, values in extra.values()))
            for space, of_space in records.items()
        )
        self._copy(connection, chain.from_iterable(rows), types)

    def _copy(self, connection: Connection, rows: Iterator[tuple[Any, ...]], extra: dict[str, str]) -> None:
        """Sends rows with COPY. Each is a record and its values for the `extra` columns, of these types."""
        while part := list(islice(rows, _ROWS_PER_COPY)):
            records, *extra_values = zip(*part, strict=True)
            columns = [*self._columns_of(records), *zip(extra, extra.values(), extra_values, strict=True)]
            names, types, values = zip(*columns, strict=True)
            sql = query("copy_rows", table=self.name, columns=", ".join(names))
            with connection.cursor() as cursor, cursor.copy(sql) as copy:
                copy.set_types(types)
                for row in zip(*values, strict=True):
                    copy.write_row(row)

    def _columns_of(self, records: Sequence[R]) -> Iterator[tuple[str, str, Sequence[Any]]]:
        """Yields the name, the type and the values of each column that is not at its default throughout."""
        columns = zip(*map(self._values, records), strict=True)
        for name, (sent_as, _, encode), values in zip(self._fields, self._types, columns, strict=True):
            default: object = [] if name in self._lists else None
            if values[0] != default or values.count(default) < len(values):
                yield name, sent_as, [None if v is None else encode(v) for v in values] if encode else values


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
