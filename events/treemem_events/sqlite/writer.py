"""Appends to the log in its SQLite file."""

import time
from collections.abc import Sequence
from concurrent.futures import Future

from treemem_events.codec import Message
from treemem_events.encryption.sealing import seal_all
from treemem_events.epochs import Epoch
from treemem_events.routing import partition_of
from treemem_events.sqlite.reader import SqliteReader
from treemem_events.writer import LogWriter
from treemem_schemas.position import Position

# Returns the offset and the append time for a partition's next record. That time never runs backwards.
_ALLOCATE_OFFSET = """
    UPDATE partitions SET next = next + 1, time = max(time, ?) WHERE number = ? RETURNING next - 1, time
"""


class SqliteWriter(LogWriter):
    """Implements `LogWriter` on the file that `reader` has open."""

    def __init__(self, reader: SqliteReader) -> None:
        self._reader = reader
        self._file = reader.file
        self._epoch: Epoch | None = None

    def send(self, messages: Sequence[Message]) -> Future[list[Position]]:
        """Writes the messages to disk in one transaction, and returns a future that is already done."""
        epoch = self._epoch = self._epoch or self._reader.require_epoch()
        messages = seal_all(messages, self._reader.keyring, self._reader.control.state())
        positions, now_ms = [], time.time_ns() // 10**6
        with self._file.write() as connection:
            for key, value in messages:
                partition = partition_of(key, epoch.partitions)
                ((offset, time_ms),) = connection.execute(_ALLOCATE_OFFSET, [now_ms, partition])
                connection.execute(
                    "INSERT INTO records VALUES (?, ?, ?, ?, ?)", [partition, offset, time_ms, key, value]
                )
                positions.append(Position.of(epoch.number, partition, offset))
        with self._file.appended:  # a condition variable, on which readers wait for new records
            self._file.appended.notify_all()
        future: Future[list[Position]] = Future()
        future.set_result(positions)
        return future

    def close(self) -> None:
        """Does nothing, because the reader owns the file."""
