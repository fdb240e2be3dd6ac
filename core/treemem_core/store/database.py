"""Manages connections, transactions and locks, and turns Postgres's errors into treemem's."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from copy import copy
from functools import partial
from secrets import token_hex
from typing import Any, Self
from zlib import crc32

import psycopg
from psycopg import errors
from psycopg.adapt import PyFormat
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import Literal
from psycopg_pool import ConnectionPool, PoolTimeout

from treemem_core.settings import database_variable
from treemem_core.store.queries import query
from treemem_core.store.silence import WatchedConnection
from treemem_events.placement import MAIN_DATABASE
from treemem_schemas.errors import InvalidInput, TreememError, Unavailable

Connection = psycopg.Connection[tuple[Any, ...]]
CONNECT_SECONDS = 5
MAX_CONNECTIONS = 16
LEASE_SECONDS = 7
_LEASED_SUFFIX = " lease"
# With these, the kernel notices a lost host within 20 seconds, even on an idle connection.
_TCP_DEFAULTS = {
    "keepalives_idle": 10,
    "keepalives_interval": 3,
    "keepalives_count": 3,
}


class Unstorable(TreememError):
    """Postgres refuses the data itself, so trying again cannot help."""


class NoTables(Unavailable):
    """The schema, or a part of it, is missing."""


def scalar(connection: Connection, name: str, /, **params: Any) -> Any:
    """Runs a named query, and returns the first value of its first row, or None if there is no row."""
    row = connection.execute(query(name), params).fetchone()
    return row[0] if row else None


class Database:
    """A pool of connections to one schema of treemem's tables.

    Each transaction begins by locking `checkpoints` in the weakest mode. A rebuild takes the strongest mode
    to switch schemas, so no transaction ever sees some tables of each.

    Postgres cancels a statement after `statement_seconds`, or never if that is 0.
    """

    def __init__(
        self,
        url: str,
        schema: str,
        max_connections: int = MAX_CONNECTIONS,
        role: str | None = None,
        statement_seconds: int = 0,
        name: str = MAIN_DATABASE,
    ) -> None:
        try:
            given = conninfo_to_dict(url)
        except psycopg.ProgrammingError:
            raise InvalidInput(f"{database_variable(name)} is not a Postgres connection string") from None
        self.name = name
        self.url = url
        self.schema = schema
        self.quoted = f'"{schema}"'
        self.role = role or f"{schema}_tenant"
        self._unavailable = (
            "Postgres is unavailable" if name == MAIN_DATABASE else f"Postgres ({name}) is unavailable"
        )
        self._statement_seconds = statement_seconds
        self._tenant_sql = b""
        self._silent_pids: list[int] = []
        self._session_prefix = f"treemem {crc32(schema.encode()):08x} "
        self._session = f"{self._session_prefix}{os.getpid()} {token_hex(4)}"
        self._options: dict[str, Any] = {
            **{name: value for name, value in _TCP_DEFAULTS.items() if name not in given},
            "autocommit": True,
            "connect_timeout": CONNECT_SECONDS,
            "client_encoding": "utf8",
            "application_name": self._session,
        }
        self._pool: ConnectionPool[WatchedConnection] = ConnectionPool(
            url,
            connection_class=WatchedConnection,
            kwargs=self._options,
            configure=self._configure,
            min_size=1,
            max_size=max_connections,
            timeout=CONNECT_SECONDS,
            reconnect_timeout=2,
            open=True,
        )

    def for_tenant(self, tenant: str) -> Self:
        """Returns a view of the same pool in which row-level security hides every other tenant's rows."""
        restricted = copy(self)
        restricted._tenant_sql = (
            query("restrict_to_tenant", role=f'"{self.role}"') + Literal(tenant).as_bytes()
        )
        return restricted

    def read(self) -> AbstractContextManager[Connection]:
        """Opens a read-only transaction, in which all queries see the same snapshot."""
        return self._transaction("begin_read")

    def write(self) -> AbstractContextManager[Connection]:
        """Opens a transaction that commits when the block ends, or rolls back if it raises."""
        return self._transaction("begin_write")

    @contextmanager
    def lock(self, name: str, leased: bool = True) -> Iterator[bool]:
        """Tries to take one advisory lock without waiting, and yields whether it got it. See `locks`."""
        with self.locks([name], leased) as acquired:
            yield bool(acquired)

    def lease(self) -> AbstractContextManager[object]:
        """Sends heartbeats while the block lasts, so that its row locks are freed if this process stalls."""
        return self.locks([])

    @contextmanager
    def locks(self, names: list[str], leased: bool = True) -> Iterator[list[str]]:
        """Tries to take advisory locks without waiting, and yields the names of those that it got.

        Postgres frees them at once if their holder dies. A holder that is `leased` also sends a heartbeat
        each second, and `terminate_stale_sessions` cuts it off if it is paused or unreachable.
        """
        with self.connection() as connection:
            session = self._session + _LEASED_SUFFIX if leased else self._session
            acquired = scalar(connection, "try_locks", schema=self.schema, names=names, session=session)
            done = threading.Event()
            heartbeats = threading.Thread(
                target=_send_heartbeats, args=(connection, done), name="lease", daemon=True
            )
            heartbeats.start()
            try:
                yield acquired
            finally:
                done.set()
                heartbeats.join()
                scalar(connection, "unlock", schema=self.schema, names=acquired, session=self._session)

    def locked(self, names: list[str]) -> list[str]:
        """Returns those of the advisory locks that someone holds."""
        with self.connection() as connection:
            return list(scalar(connection, "locked", schema=self.schema, names=names))

    def terminate_stale_sessions(self) -> int:
        """Ends the sessions of any process whose heartbeats have stopped, and returns how many that was.

        This frees its locks and rows. It has to be silent at two calls in a row, because just after Postgres
        itself has stalled, every process seems to be.
        """
        with self.connection() as connection:
            params = {
                "prefix": self._session_prefix,
                "leased": _LEASED_SUFFIX,
                "seconds": LEASE_SECONDS,
                "suspects": self._silent_pids,
            }
            ((self._silent_pids, ended),) = connection.execute(query("terminate_stale_sessions"), params)
        return int(ended)

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """Lends a connection in autocommit mode, and translates the errors that are raised on it."""
        connection = None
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
            self.ping()  # The pool does not say why it could not connect, but this does.
            raise Unavailable(f"{self._unavailable}: no connection was free in time") from None
        except errors.QueryCanceled as error:
            raise Unavailable(
                f"Postgres ended a statement: {_first_line(error)}; see TREEMEM_STATEMENT_SECONDS"
            ) from None
        except (psycopg.OperationalError, errors.IdleInTransactionSessionTimeout) as error:
            if connection and connection.closed:
                self._pool.drain()  # after a restart or a cut, the other connections are dead too
            raise Unavailable(f"{self._unavailable}: {_first_line(error)}") from None

    def ping(self) -> None:
        """Raises `Unavailable` unless Postgres accepts a new connection. It does not use the pool."""
        try:
            psycopg.connect(self.url, **self._options).close()
        except psycopg.Error as error:
            raise Unavailable(f"{self._unavailable}: {_first_line(error)}") from None

    def close(self) -> None:
        """Closes the pool."""
        self._pool.close(timeout=0.5)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        # The pool commits on the way out, or rolls back after an error.
        with self.connection() as connection:
            steps = query(begin), self._tenant_sql, query("lock_shared", schema=self.quoted)
            connection.execute(b";".join(filter(None, steps)), prepare=False)
            yield connection

    def _configure(self, connection: WatchedConnection) -> None:
        # A COPY chooses its dumpers by type, and would otherwise get one for bytea that is written in Python.
        connection.adapters.register_dumper(None, connection.adapters.get_dumper(bytes, PyFormat.BINARY))
        connection.execute(query("use_schema"), {"schema": self.schema})
        pid = scalar(connection, "limit_session", seconds=str(self._statement_seconds))
        connection.is_working = partial(self._ask_about_session, "session_is_working", pid)
        # Postgres may not have noticed the silence, and would keep the session's locks.
        connection.give_up = partial(self._ask_about_session, "terminate_session", pid)

    def _ask_about_session(self, name: str, pid: int) -> bool:
        """Runs a named query about one of the pool's sessions on a new connection. A failure gives False."""
        try:
            with WatchedConnection.connect(self.url, **self._options) as connection:
                return bool(scalar(connection, name, pid=pid, session=self._session))
        except psycopg.Error:
            return False


def _send_heartbeats(connection: Connection, done: threading.Event) -> None:
    """Runs an empty query each second until `done` is set."""
    with suppress(psycopg.Error):  # the holder hears of it when it unlocks
        while not done.wait(1):
            connection.execute(query("heartbeat"))


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
