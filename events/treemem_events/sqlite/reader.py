"""Reads the log from its SQLite file."""

import sqlite3
import time
from collections.abc import Mapping
from contextlib import closing
from datetime import datetime
from typing import Any

import orjson

from treemem_events.codec import Record, time_from_milliseconds
from treemem_events.control import Control
from treemem_events.encryption.keyring import Keyring
from treemem_events.epochs import Epoch
from treemem_events.reader import BATCH_BYTES, BATCH_RECORDS, Batch, LogReader, Trimmed, Watcher
from treemem_events.sqlite.file import LogFile
from treemem_schemas.position import Position

# A watcher notices this process's appends at once, and those of other processes within this time.
_POLL_SECONDS = 0.25
_CONTROL_SECONDS = 10.0
_SELECT_RECORDS = """
    SELECT position, time, key, value FROM records
    WHERE part = ? AND position >= ? AND position < ? ORDER BY position
"""


class SqliteReader(LogReader):
    """Implements `LogReader` on a SQLite file. Closing the reader closes the file."""

    def __init__(self, file: LogFile, keyring: Keyring | None = None) -> None:
        super().__init__(file.topic, Control(self.read_control, _CONTROL_SECONDS), keyring)
        self.file = file

    def read_control(self, offset: int) -> tuple[list[dict[str, Any]], int]:
        if not self.file.exists:
            return [], 0
        with self.file.read() as connection:
            (end,) = connection.execute("SELECT count(*) FROM control").fetchone()
            start = offset if offset <= end else 0
            rows = connection.execute(
                "SELECT value FROM control WHERE position > ? ORDER BY position", [start]
            )
            return [orjson.loads(value) for (value,) in rows], end

    def end_offsets(self, partitions: range) -> list[int]:
        with self.file.connection() as connection:
            ends = dict(connection.execute("SELECT number, next FROM partitions").fetchall())
        return [ends[partition] for partition in partitions]

    def start_offset(self, partition: int) -> int:
        with self.file.connection() as connection:
            return _start_offset(connection, partition)

    def first_offset_since(self, partition: int, moment: datetime) -> int:
        end = self.end_offset(partition)
        with self.file.connection() as connection:
            rows = connection.execute(
                "SELECT position FROM records WHERE part = ? AND time >= ? ORDER BY position LIMIT 1",
                [partition, int(moment.timestamp() * 1000)],
            ).fetchall()
        return min(end, int(rows[0][0])) if rows else end

    def read(self, epoch: Epoch, partition: int, start: int, end: int, limit: int = BATCH_RECORDS) -> Batch:
        records, batch_bytes = [], 0
        with self.file.read() as connection:
            if start < min(end, _start_offset(connection, partition)):
                raise Trimmed(f"offset {start} of partition {partition} is no longer in {self.file.path}")
            with closing(connection.execute(_SELECT_RECORDS, [partition, start, end])) as rows:
                for offset, milliseconds, key, value in rows:
                    position = Position.of(epoch.number, partition, offset)
                    records.append(Record(position, time_from_milliseconds(milliseconds), key, value))
                    batch_bytes += len(value or b"")
                    if batch_bytes >= BATCH_BYTES or len(records) == limit:
                        return Batch(records, offset + 1)
        return Batch(records, end)

    def tail(self, epoch: Epoch, starts: Mapping[int, int], timeout: float) -> dict[int, Batch]:
        partitions = range(epoch.partitions)
        with self.file.appended:
            ends = self.end_offsets(partitions)
            if all(ends[partition] <= start for partition, start in starts.items()):
                self.file.appended.wait(timeout)
                ends = self.end_offsets(partitions)
        return {
            partition: self.read(epoch, partition, start, ends[partition])
            for partition, start in starts.items()
            if start < ends[partition]
        }

    def watch(self, end_offsets: list[int]) -> Watcher:
        return _SqliteWatcher(self, end_offsets)

    def close(self) -> None:
        self.file.close()


def _start_offset(connection: sqlite3.Connection, partition: int) -> int:
    """Returns the first offset of a partition that has not been trimmed."""
    rows = connection.execute("SELECT first FROM partitions WHERE number = ?", [partition]).fetchall()
    return int(rows[0][0])


class _SqliteWatcher:
    """Implements `Watcher` by comparing the partitions' end offsets with those that it saw last."""

    def __init__(self, reader: SqliteReader, end_offsets: list[int]) -> None:
        self._reader = reader
        self._last_ends = end_offsets

    def wait_for_appends(self, timeout: float) -> list[int]:
        deadline = time.monotonic() + timeout
        previous, appended = self._last_ends, self._reader.file.appended
        with appended:
            while (ends := self._reader.end_offsets(range(len(previous)))) == previous:
                if (remaining := deadline - time.monotonic()) <= 0:
                    break
                appended.wait(min(remaining, _POLL_SECONDS))
        self._last_ends = ends
        return [partition for partition, end in enumerate(ends) if end > previous[partition]]

    def close(self) -> None:
        """Does nothing, because this watcher has no connection of its own."""
