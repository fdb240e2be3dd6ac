"""Converts between a range of one partition's records and a *segment*, which is a Parquet file.

The rows are sorted by key, so one space's records lie together and can be read without the rest.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from treemem_events.codec import Record, time_from_milliseconds
from treemem_schemas.position import Position

# What `unpack` raises for a file that it cannot read.
READ_ERRORS = (pa.ArrowException, OSError)
_ROWS_PER_GROUP = 1000
_SCHEMA = pa.schema(
    [
        ("key", pa.binary()),
        ("offset", pa.int64()),
        ("time", pa.timestamp("ms", "UTC")),
        ("value", pa.large_binary()),
        ("dead", pa.string()),  # `Record.dead_letter_reason`
    ]
)
# Arrow's own allocator keeps what it has freed, which adds about 25 MB to a process.
pa.set_memory_pool(pa.system_memory_pool())


def pack(records: Sequence[Record]) -> bytes:
    """Returns the Parquet file that holds these records."""
    rows = sorted(records, key=lambda record: (record.key or b"", record.position))
    attributes = ("key", "position.offset", "time", "value", "dead_letter_reason")
    columns = [list(map(attrgetter(attribute), rows)) for attribute in attributes]
    output = pa.BufferOutputStream()
    pq.write_table(
        pa.table(columns, schema=_SCHEMA),
        output,
        row_group_size=_ROWS_PER_GROUP,
        compression="zstd",
        use_dictionary=["key"],
        write_statistics=["key", "offset"],
        write_page_checksum=True,
    )
    return bytes(output.getvalue())


def unpack(source: Any, epoch_number: int, partition: int, key: bytes | None = None) -> list[Record]:
    """Returns a segment's records in order of offset. `source` is its bytes, or a file that can seek.

    With a `key`, returns only the records that have it, and reads only the row groups that may hold them.
    """
    file = pq.ParquetFile(
        pa.BufferReader(source) if isinstance(source, bytes) else source,
        page_checksum_verification=True,
        pre_buffer=False,
    )
    records = []
    for group in range(file.num_row_groups):
        key_range = file.metadata.row_group(group).column(0).statistics
        has_range = key_range and key_range.has_min_max
        if key is not None and has_range and not key_range.min <= key <= key_range.max:
            continue
        rows = file.read_row_group(group, use_threads=False)
        if key is not None:
            rows = rows.filter(pc.equal(rows["key"], key))
        # Times are read as integers, because Arrow is slow at making datetime objects.
        columns = rows["offset"], rows["time"].cast(pa.int64()), rows["key"], rows["value"], rows["dead"]
        records += [
            Record(Position.of(epoch_number, partition, offset), time_from_milliseconds(time_ms), *rest)
            for offset, time_ms, *rest in zip(*(column.to_pylist() for column in columns), strict=True)
        ]
    return sorted(records, key=lambda record: record.position)
