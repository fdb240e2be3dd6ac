"""Appends to the log's file. A write is on the disk before it is acknowledged."""

import time
from collections.abc import Sequence
from concurrent.futures import Future

from treemem_events.codec import Message
from treemem_events.reader import Epoch
from treemem_events.routing import partition_of
from treemem_events.sqlite.reader import SqliteReader
from treemem_events.writer import LogWriter
from treemem_schemas.position import Position


class SqliteWriter(LogWriter):
    def __init__(self, reader: SqliteReader) -> None:
        self._reader, self._file = reader, reader.file
        self._epoch: Epoch | None = None

    def send(self, messages: Sequence[Message]) -> Future[list[Position]]:
        epoch = self._epoch = self._epoch or self._reader.require_epoch()
        positions, now = [], time.time_ns() // 10**6
        with self._file.write() as connection:
            for key, value in messages:
                partition = partition_of(key, epoch.partitions)
                ((offset, moment),) = connection.execute(
                    "UPDATE partitions SET next = next + 1, time = max(time, ?) WHERE number = ? "
                    "RETURNING next - 1, time",
                    [now, partition],
                )
                connection.execute(
                    "INSERT INTO records VALUES (?, ?, ?, ?, ?)", [partition, offset, moment, key, value]
                )
                positions.append(Position.of(epoch.number, partition, offset))
        with self._file.appended:
            self._file.appended.notify_all()
        done: Future[list[Position]] = Future()
        done.set_result(positions)
        return done

    def close(self) -> None:
        """The file is its reader's to close."""
