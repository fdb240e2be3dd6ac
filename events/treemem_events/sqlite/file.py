"""Connections to the log's file, and what SQLite's errors mean."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from treemem_schemas.errors import Halted, Unavailable

FORMAT = 1
_BUSY_SECONDS = 10


class LogFile:
    """Any number of threads and processes may use one file."""

    def __init__(self, path: Path, topic: str) -> None:
        self.path, self.topic = path, topic
        self.appended = threading.Condition()
        self._idle: list[sqlite3.Connection] = []
        self._writing = threading.Lock()

    @property
    def exists(self) -> bool:
        if not self.path.exists():
            return False
        with self.connection() as connection:
            (found,) = connection.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise Halted(f"the log in {self.path} is of a later format; upgrade treemem")
        return bool(found)

    def create(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.touch(0o600)
        if not self.exists:
            with self.connection() as connection:
                connection.executescript((files(__package__) / "tables.sql").read_text())

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        with self.connection() as connection, connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        # SQLite's own waiting sleeps in steps, so this process's threads queue here.
        with self._writing, self.connection() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._take()
            try:
                yield connection
            finally:
                self._idle.append(connection)
        except sqlite3.OperationalError as error:
            raise Unavailable(f"cannot use the log in {self.path}: {error}") from None
        except sqlite3.DatabaseError as error:
            raise Halted(f"the log in {self.path} is damaged: {error}") from None

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()

    def _take(self) -> sqlite3.Connection:
        try:
            return self._idle.pop()
        except IndexError:
            name = f"{self.path.as_uri()}?mode=rw"
        connection = sqlite3.connect(
            name, _BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )
        connection.executescript(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON"
        )
        return connection
