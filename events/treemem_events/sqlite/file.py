"""Manages connections to the log's SQLite file, and translates SQLite's errors into treemem's."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path

from treemem_schemas.errors import Halted, Unavailable

# The newest format that this release can read. tables.sql stores it in `PRAGMA user_version`.
FORMAT_VERSION = 1
_BUSY_TIMEOUT_SECONDS = 10


class LogFile:
    """Pools the connections to one log file. Any number of threads and processes may use the same file."""

    def __init__(self, path: Path, topic: str) -> None:
        self.path = path
        self.topic = topic
        self.appended = threading.Condition()
        """Notified whenever a writer in this process has appended records."""
        self._idle_connections: list[sqlite3.Connection] = []
        self._write_lock = threading.Lock()

    @property
    def exists(self) -> bool:
        """Tells whether the file and its tables exist. Raises `Halted` if a later release created them."""
        if not self.path.exists():
            return False
        with self.connection() as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise Halted(f"the log in {self.path} is of a later format; upgrade treemem")
        return bool(version)

    def create(self) -> None:
        """Creates the file and its tables, unless they exist. Only their owner can read them."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.touch(0o600)
        if not self.exists:
            with self.connection() as connection:
                connection.executescript((files(__package__) / "tables.sql").read_text())

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """Opens a read transaction, whose queries all see the same state of the file."""
        with self.connection() as connection, connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        """Opens a write transaction, which commits when the block ends without an error."""
        # SQLite waits for a busy file by sleeping and retrying, so this process's threads queue on a lock.
        with self._write_lock, self.connection() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        """Lends a connection that is in no transaction, and translates SQLite's errors within the block."""
        try:
            connection = self._acquire()
            try:
                yield connection
            finally:
                self._idle_connections.append(connection)
        except sqlite3.OperationalError as error:
            raise Unavailable(f"cannot use the log in {self.path}: {error}") from None
        except sqlite3.DatabaseError as error:
            raise Halted(f"the log in {self.path} is damaged: {error}") from None

    def close(self) -> None:
        """Closes the connections that are not in use."""
        idle, self._idle_connections = self._idle_connections, []
        for connection in idle:
            connection.close()

    def _acquire(self) -> sqlite3.Connection:
        """Takes an idle connection, or opens one whose commits reach the disk and whose deletes overwrite."""
        with suppress(IndexError):
            return self._idle_connections.pop()
        uri = f"{self.path.as_uri()}?mode=rw"  # this mode never creates the file
        connection = sqlite3.connect(
            uri, timeout=_BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )
        connection.executescript(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON"
        )
        return connection
