"""Creates, describes and trims the log in its SQLite file."""

from secrets import token_hex

from treemem_events.sqlite.reader import SqliteReader
from treemem_events.topics import Topics
from treemem_schemas.errors import InvalidInput, Unavailable


class SqliteTopics(Topics):
    """Implements `Topics` on the file that `reader` has open."""

    def __init__(self, reader: SqliteReader) -> None:
        super().__init__(reader)
        self._file = reader.file

    def create_missing(self, partition_count: int, max_event_bytes: int) -> None:
        self._file.create()
        with self._file.write() as connection:
            if not connection.execute("SELECT id FROM topic").fetchall():
                connection.execute("INSERT INTO topic (id) VALUES (?)", [token_hex(16)])
                rows = [[number] for number in range(partition_count)]
                connection.executemany("INSERT INTO partitions (number) VALUES (?)", rows)

    def start_new_file(self, partition: int) -> None:
        """Does nothing, because `trim` leaves no record in the one file."""

    def grow(self, partition_count: int, validate_only: bool = False) -> None:
        raise InvalidInput("an embedded log keeps its partitions; run `treemem move-to-kafka` first")

    def trim(self, partition: int, offset: int) -> None:
        """Deletes a partition's records before `offset`, and overwrites them, in the write-ahead log too."""
        with self._file.write() as connection:
            connection.execute("DELETE FROM records WHERE part = ? AND position < ?", [partition, offset])
            connection.execute(
                "UPDATE partitions SET first = max(first, ?) WHERE number = ?", [offset, partition]
            )
        with self._file.connection() as connection:
            ((blocked, _, _),) = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            if blocked:
                raise Unavailable(f"another program is holding {self._file.path} open in a transaction")

    def close(self) -> None:
        """Does nothing, because the reader owns the file."""

    def _describe(self) -> tuple[str, int] | None:
        if not self._file.exists:
            return None
        with self._file.connection() as connection:
            rows = connection.execute("SELECT id, (SELECT count(*) FROM partitions) FROM topic").fetchall()
        return rows[0] if rows else None

    def _write_control(self, value: bytes) -> None:
        with self._file.write() as connection:
            connection.execute("INSERT INTO control (value) VALUES (?)", [value])
