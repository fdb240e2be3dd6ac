"""Maps the tree's records to rows. A column has the name of the field that it holds."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import blake2b, sha256
from itertools import chain
from operator import attrgetter, methodcaller
from types import UnionType
from typing import Any, Generic, TypeVar, get_args, get_origin
from uuid import UUID

import orjson

from treemem_core.store import arrays
from treemem_core.store.database import Connection
from treemem_core.store.queries import query
from treemem_core.tree.state import (
    ClaimState,
    JournalLine,
    NodeState,
    SnapshotState,
    SpaceState,
    TaskState,
    Usage,
)
from treemem_events.codec import DeadLetter
from treemem_schemas.ids import stream_key
from treemem_schemas.position import Position

R = TypeVar("R")


@lru_cache(maxsize=65536)
def space_id(tenant: str, space: str) -> UUID:
    """It begins with a hash of its tenant, by which row-level security knows whose a row is."""
    own = blake2b(stream_key(tenant, space).encode(), digest_size=10).digest()
    return UUID(bytes=sha256(tenant.encode()).digest()[:6] + own)


# A field's type -> its type in Postgres, and what restores a value that is read from there.
_KINDS: dict[Any, tuple[str, Callable[[Any], Any] | None]] = {
    str: ("text", None),
    int: ("int8", None),
    float: ("float8", None),
    bool: ("bool", None),
    list: ("text[]", None),
    datetime: ("timestamptz", methodcaller("astimezone", UTC)),
    Position: ("text", Position),
    dict: ("json", orjson.loads),
    Counter: ("json", lambda text: Counter(orjson.loads(text))),
}


# These are sent as the bytes that Postgres expects.
_ENCODERS: dict[str, Callable[[Any], bytes]] = {"json": orjson.dumps, "text[]": arrays.texts}


def _column(annotation: Any) -> tuple[str, Callable[[Any], Any] | None]:
    present = get_args(annotation)[0] if isinstance(annotation, UnionType) else annotation
    return _KINDS[get_origin(present) or present]


class Table(Generic[R]):
    def __init__(self, name: str, record: type[Any], order: str) -> None:
        self.name = name
        self.order = order
        self._record = record
        self._fields = [field.name for field in fields(record)]
        columns = [_column(field.type) for field in fields(record)]
        self._types = ["bytea" if kind in _ENCODERS else kind for kind, _ in columns]
        self._encoders = [(at, _ENCODERS[kind]) for at, (kind, _) in enumerate(columns) if kind in _ENCODERS]
        self._restorers = [(index, restore) for index, (_, restore) in enumerate(columns) if restore]
        self._values = attrgetter(*self._fields)
        self.columns = ", ".join(self._fields)

    def record(self, row: Sequence[Any]) -> R:
        values = list(row)
        for index, restore in self._restorers:
            if values[index] is not None:
                values[index] = restore(values[index])
        record: R = self._record(**dict(zip(self._fields, values, strict=True)))
        return record

    def select(self, connection: Connection, name: str, *, bare: bool = False, **parameters: Any) -> list[R]:
        """Runs a named query for whole records, or `bare` ones without their content."""
        columns = self.columns.replace("content", "NULL") if bare else self.columns
        sql = query(name, columns=columns, table=self.name, order=self.order)
        return [self.record(row) for row in connection.execute(sql, parameters, binary=True)]

    def insert(self, connection: Connection, rows: Iterable[tuple[R, Sequence[Any]]], **extra: str) -> None:
        """Each record comes with its values for the `extra` columns, which are given with their types.

        Postgres stores the first rows while the later ones are still being made.
        """
        if not (first := next(rows := iter(rows), None)):
            return
        sql = query("copy_rows", table=self.name, columns=", ".join([*self._fields, *extra]))
        with connection.cursor() as cursor, cursor.copy(sql) as copy:
            copy.set_types([*self._types, *extra.values()])
            for record, more in chain([first], rows):
                row = [*self._values(record), *more]
                for index, encode in self._encoders:
                    if row[index] is not None:
                        row[index] = encode(row[index])
                copy.write_row(row)


SPACES: Table[SpaceState] = Table("spaces", SpaceState, "name")
NODES: Table[NodeState] = Table("nodes", NodeState, "created_position, id")
HISTORY: Table[NodeState] = Table("history", NodeState, "id, version")
USAGE: Table[Usage] = Table("usage", Usage, "id")
TASKS: Table[TaskState] = Table("tasks", TaskState, "created_at, name")
CLAIMS: Table[ClaimState] = Table("claims", ClaimState, "position")
SNAPSHOTS: Table[SnapshotState] = Table("snapshots", SnapshotState, "position")
JOURNAL: Table[JournalLine] = Table("journal", JournalLine, "position")
DEAD_LETTERS: Table[DeadLetter] = Table("dead_letters", DeadLetter, "position")

OF_A_SPACE = [
    "spaces",
    "nodes",
    "history",
    "usage",
    "tasks",
    "claims",
    "snapshots",
    "journal",
    "embed_queue",
    "extract_queue",
    "refolds",
    "write_rates",
    "dominant_nodes",
]
NAMES = {
    *OF_A_SPACE,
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
