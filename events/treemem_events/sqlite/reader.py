"""Reads the log's file."""

import sqlite3
import time
from collections.abc import Mapping
from contextlib import closing
from datetime import datetime
from typing import Any

import orjson

from treemem_events.codec import Record
from treemem_events.reader import (
    BATCH_BYTES,
    BATCH_RECORDS,
    Batch,
    Epoch,
    LogReader,
    Trimmed,
    Watcher,
    time_of,
)
from treemem_events.sqlite.file import LogFile
from treemem_schemas.position import Position

# An append by this process is noticed at once, and another's within this time.
_POLL_SECONDS = 0.25
_BETWEEN = """
    SELECT position, time, key, value FROM records
    WHERE part = ? AND position >= ? AND position < ? ORDER BY position
"""


class SqliteReader(LogReader):
    def __init__(self, file: LogFile) -> None:
        self.file, self.topic = file, file.topic

    def read_control(self, offset: int) -> tuple[list[dict[str, Any]], int]:
        if not self.file.exists:
            return [], 0
        with self.file.read() as connection:
            (end,) = connection.execute("SELECT count(*) FROM control").fetchone()
            since = offset if offset <= end else 0
            rows = connection.execute(
                "SELECT value FROM control WHERE position > ? ORDER BY position", [since]
            )
            return [orjson.loads(value) for (value,) in rows], end

    def end_offsets(self, partitions: range) -> list[int]:
        with self.file.connection() as connection:
            ends = dict(connection.execute("SELECT number, next FROM partitions").fetchall())
        return [ends[partition] for partition in partitions]

    def start_offset(self, partition: int) -> int:
        with self.file.connection() as connection:
            return _first(connection, partition)

    def first_offset_since(self, partition: int, moment: datetime) -> int:
        end = self.end_offset(partition)
        with self.file.connection() as connection:
            found = connection.execute(
                "SELECT position FROM records WHERE part = ? AND time >= ? ORDER BY position LIMIT 1",
                [partition, int(moment.timestamp() * 1000)],
            ).fetchall()
        return min([end, *(offset for (offset,) in found)])

    def read(self, epoch: Epoch, partition: int, start: int, end: int, limit: int = BATCH_RECORDS) -> Batch:
        records, size = [], 0
        with self.file.read() as connection:
            if start < min(end, _first(connection, partition)):
                raise Trimmed(f"offset {start} of partition {partition} is no longer in {self.file.path}")
            with closing(connection.execute(_BETWEEN, [partition, start, end])) as rows:
                for offset, milliseconds, key, value in rows:
                    records.append(
                        Record(
                            Position.of(epoch.number, partition, offset), time_of(milliseconds), key, value
                        )
                    )
                    if (size := size + len(value or b"")) >= BATCH_BYTES or len(records) == limit:
                        return Batch(records, offset + 1)
        return Batch(records, end)

    def tail(self, epoch: Epoch, starts: Mapping[int, int], timeout: float) -> dict[int, Batch]:
        with self.file.appended:
            ends = self.end_offsets(partitions := range(epoch.partitions))
            if all(ends[partition] <= start for partition, start in starts.items()):
                self.file.appended.wait(timeout)
                ends = self.end_offsets(partitions)
        return {p: self.read(epoch, p, start, ends[p]) for p, start in starts.items() if start < ends[p]}

    def watch(self, ends: list[int]) -> Watcher:
        return _Watcher(self, ends)

    def close(self) -> None:
        self.file.close()


def _first(connection: sqlite3.Connection, partition: int) -> int:
    return int(
        connection.execute("SELECT first FROM partitions WHERE number = ?", [partition]).fetchall()[0][0]
    )


class _Watcher:
    def __init__(self, reader: SqliteReader, ends: list[int]) -> None:
        self._reader, self._ends = reader, ends

    def wait_for_appends(self, timeout: float) -> list[int]:
        deadline, appended = time.monotonic() + timeout, self._reader.file.appended
        with appended:
            while (ends := self._reader.end_offsets(range(len(self._ends)))) == self._ends:
                if (left := deadline - time.monotonic()) <= 0:
                    break
                appended.wait(min(left, _POLL_SECONDS))
        before, self._ends = self._ends, ends
        return [partition for partition, end in enumerate(ends) if end > before[partition]]

    def close(self) -> None:
        """It holds nothing open."""
