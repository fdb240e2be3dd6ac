"""Connections, transactions and locks, and what Postgres's errors mean."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from copy import copy
from secrets import token_hex
from typing import Any, Self
from zlib import crc32

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import Literal
from psycopg_pool import ConnectionPool, PoolTimeout

from treemem_core.store.queries import query
from treemem_schemas.errors import InvalidInput, TreememError, Unavailable

Connection = psycopg.Connection[tuple[Any, ...]]
CONNECT_SECONDS = 5
LEASE_SECONDS = 7
_LEASED = " lease"


class Unstorable(TreememError):
    """Postgres refuses the data itself, so trying again cannot help."""


class NoTables(Unavailable):
    """The schema, or a part of it, is missing."""


def scalar(connection: Connection, name: str, /, **parameters: Any) -> Any:
    row = connection.execute(query(name), parameters).fetchone()
    return row[0] if row else None


class Database:
    """One schema of treemem's tables.

    Each transaction begins by locking `checkpoints` in the weakest mode. A rebuild takes the strongest
    to switch schemas, so no transaction ever sees some tables of each.
    """

    def __init__(self, url: str, schema: str, max_connections: int = 16, role: str | None = None) -> None:
        try:
            conninfo_to_dict(url)
        except psycopg.ProgrammingError:
            raise InvalidInput("TREEMEM_DATABASE_URL is not a Postgres connection string") from None
        self.url = url
        self.schema = schema
        self.quoted = f'"{schema}"'
        self.role = role or f"{schema}_tenant"
        self._confinement = b""
        self._suspects: list[int] = []
        self._kin = f"treemem {crc32(schema.encode()):08x} "
        self._session = f"{self._kin}{os.getpid()} {token_hex(4)}"
        self._options: dict[str, Any] = {
            "autocommit": True,
            "connect_timeout": CONNECT_SECONDS,
            "client_encoding": "utf8",
            "application_name": self._session,
        }
        self._pool: ConnectionPool[Connection] = ConnectionPool(
            url,
            kwargs=self._options,
            configure=self._configure,
            min_size=1,
            max_size=max_connections,
            timeout=CONNECT_SECONDS,
            reconnect_timeout=2,
            open=True,
        )

    def of(self, tenant: str) -> Self:
        """The same connections, on which Postgres itself hides every other tenant's rows."""
        confined = copy(self)
        confined._confinement = query("confine", role=f'"{self.role}"') + Literal(tenant).as_bytes()
        return confined

    def read(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one moment."""
        return self._transaction("begin_read")

    def write(self) -> AbstractContextManager[Connection]:
        return self._transaction("begin_write")

    @contextmanager
    def lock(self, name: str, leased: bool = True) -> Iterator[bool]:
        with self.locks([name], leased) as held:
            yield bool(held)

    def lease(self) -> AbstractContextManager[object]:
        """Lets `terminate_stale_sessions` free the rows that this process holds meanwhile."""
        return self.locks([])

    @contextmanager
    def locks(self, names: list[str], leased: bool = True) -> Iterator[list[str]]:
        """Tries advisory locks, which Postgres frees at once if their holder dies. Gives those that it got.

        A holder that is `leased` sends a heartbeat each second, or `terminate_stale_sessions` ends it.
        """
        with self.connection() as connection:
            session = self._session + _LEASED * leased
            held = scalar(connection, "try_locks", schema=self.schema, names=names, session=session)
            done = threading.Event()
            beating = threading.Thread(target=_beat, args=(connection, done), name="lease", daemon=True)
            beating.start()
            try:
                yield held
            finally:
                done.set()
                beating.join()
                scalar(connection, "unlock", schema=self.schema, names=held, session=self._session)

    def locked(self, names: list[str]) -> list[str]:
        """Those of the advisory locks that someone holds."""
        with self.connection() as connection:
            return list(scalar(connection, "locked", schema=self.schema, names=names))

    def terminate_stale_sessions(self) -> int:
        """Ends every session of a process that is paused or unreachable, which frees its locks and rows.

        It has to be silent at two calls in a row: just after Postgres itself has stalled, all seem to be.
        """
        with self.connection() as connection:
            given = {
                "kin": self._kin,
                "leased": _LEASED,
                "seconds": LEASE_SECONDS,
                "suspects": self._suspects,
            }
            ((self._suspects, ended),) = connection.execute(query("terminate_stale_sessions"), given)
        return int(ended)

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        try:
            with self._pool.connection() as connection:
                yield connection
        except (errors.UndefinedTable, errors.UndefinedColumn, errors.InvalidSchemaName):
            raise NoTables(
                f"the schema {self.schema} lacks its tables; run `treemem rebuild` to make them from the log"
            ) from None
        except (psycopg.DataError, errors.ProgramLimitExceeded) as error:
            raise Unstorable(f"Postgres cannot hold the data: {type(error).__name__}") from None
        except errors.InsufficientPrivilege as error:
            raise InvalidInput(f"Postgres refused: {error.diag.message_primary}") from None
        except PoolTimeout:
            raise Unavailable(f"Postgres is unavailable: {self._why_unreachable()}") from None
        except (psycopg.OperationalError, errors.IdleInTransactionSessionTimeout) as error:
            with suppress(psycopg.Error):
                self._pool.check()  # after a restart, the other idle connections are dead too
            raise Unavailable(f"Postgres is unavailable: {_first_line(error)}") from None

    def close(self) -> None:
        self._pool.close(timeout=0.5)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        # The pool commits on the way out, or rolls back after an error.
        with self.connection() as connection:
            steps = query(begin), self._confinement, query("lock_in", schema=self.quoted)
            connection.execute(b";".join(filter(None, steps)), prepare=False)
            yield connection

    def _configure(self, connection: Connection) -> None:
        connection.execute(query("use_schema"), {"schema": self.schema})

    def _why_unreachable(self) -> str:
        """The pool keeps the cause to itself, so ask once more."""
        try:
            psycopg.connect(self.url, **self._options).close()
        except psycopg.Error as error:
            return _first_line(error)
        return "no connection was free in time"


def _beat(connection: Connection, done: threading.Event) -> None:
    with suppress(psycopg.Error):  # the holder hears of it when it unlocks
        while not done.wait(1):
            connection.execute(query("beat"))


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
