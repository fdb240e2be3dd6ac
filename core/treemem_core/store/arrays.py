"""Arrays in Postgres's binary form. psycopg would look at each item in Python, at several times the cost."""

from collections.abc import Sequence
from struct import Struct
from uuid import UUID

from psycopg import adapters, postgres
from psycopg.adapt import Dumper
from psycopg.pq import Format

_HEAD, _SIZE = Struct(">5i").pack, Struct(">i").pack
_TEXT, _UUID, _BYTEA = (postgres.types[name].oid for name in ("text", "uuid", "bytea"))


class Packed(bytes):
    """A parameter that Postgres reads as whichever type the query casts it to."""


class _AsItIs(Dumper):
    format = Format.BINARY

    def dump(self, obj: Packed) -> bytes:
        return obj


adapters.register_dumper(Packed, _AsItIs)


def _packed(kind: int, items: Sequence[bytes]) -> Packed:
    return Packed(b"".join([_HEAD(1, 0, kind, len(items), 1), *[_SIZE(len(item)) + item for item in items]]))


_NO_TEXTS = _packed(_TEXT, [])


def texts(items: Sequence[str]) -> Packed:
    return _packed(_TEXT, [item.encode() for item in items]) if items else _NO_TEXTS


def blobs(items: Sequence[bytes]) -> Packed:
    return _packed(_BYTEA, items)


def uuids(items: Sequence[UUID]) -> Packed:
    return _packed(_UUID, [item.bytes for item in items])


def pairs(items: Sequence[tuple[UUID, str]]) -> dict[str, Packed]:
    """The parameters `spaces` and `ids`."""
    return {"spaces": uuids([space for space, _ in items]), "ids": texts([id for _, id in items])}
