"""Creates, describes and trims the log's file."""

from secrets import token_hex

from treemem_events.sqlite.reader import SqliteReader
from treemem_events.topics import Topics
from treemem_schemas.errors import Unavailable


class SqliteTopics(Topics):
    def __init__(self, reader: SqliteReader) -> None:
        super().__init__(reader)
        self._file = reader.file

    def create_missing(self, partitions: int, event_bytes: int) -> None:
        self._file.create()
        with self._file.write() as connection:
            if not connection.execute("SELECT id FROM topic").fetchall():
                connection.execute("INSERT INTO topic (id) VALUES (?)", [token_hex(16)])
                connection.executemany("INSERT INTO partitions (number) VALUES (?)", zip(range(partitions)))

    def trim(self, partition: int, offset: int) -> None:
        """Their bytes are overwritten, in the write-ahead log too."""
        with self._file.write() as connection:
            connection.execute("DELETE FROM records WHERE part = ? AND position < ?", [partition, offset])
            connection.execute(
                "UPDATE partitions SET first = max(first, ?) WHERE number = ?", [offset, partition]
            )
        with self._file.connection() as connection:
            if connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]:
                raise Unavailable(f"another program is holding {self._file.path} open in a transaction")

    def close(self) -> None:
        """The file is its reader's to close."""

    def _describe(self) -> tuple[str, int] | None:
        if not self._file.exists:
            return None
        with self._file.connection() as connection:
            found = connection.execute("SELECT id, (SELECT count(*) FROM partitions) FROM topic").fetchall()
        return found[0] if found else None

    def _write_control(self, value: bytes) -> None:
        with self._file.write() as connection:
            connection.execute("INSERT INTO control (value) VALUES (?)", [value])
