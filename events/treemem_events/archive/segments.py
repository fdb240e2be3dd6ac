"""A run of one partition's records as a Parquet file, sorted by space so that one space reads quickly."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from treemem_events.codec import Record
from treemem_events.reader import time_of
from treemem_schemas.position import Position

UNREADABLE = (pa.ArrowException, OSError)
_GROUP_ROWS = 1000
_SCHEMA = pa.schema(
    [
        ("key", pa.binary()),
        ("offset", pa.int64()),
        ("time", pa.timestamp("ms", "UTC")),
        ("value", pa.large_binary()),
        ("dead", pa.string()),
    ]
)


def pack(records: Sequence[Record]) -> bytes:
    rows = sorted(records, key=lambda record: (record.key or b"", record.position))
    fields = ("key", "position.offset", "time", "value", "dead_letter_reason")
    columns = [[*map(attrgetter(field), rows)] for field in fields]
    out = pa.BufferOutputStream()
    pq.write_table(
        pa.table(columns, schema=_SCHEMA),
        out,
        row_group_size=_GROUP_ROWS,
        compression="zstd",
        use_dictionary=["key"],
        write_statistics=["key", "offset"],
        write_page_checksum=True,
    )
    return bytes(out.getvalue())


def unpack(source: Any, epoch: int, partition: int, key: bytes | None = None) -> list[Record]:
    """In order of offset. `source` is the file, or its bytes. A `key` spares limit of the reading."""
    file = pq.ParquetFile(
        pa.BufferReader(source) if isinstance(source, bytes) else source,
        page_checksum_verification=True,
        pre_buffer=False,
    )
    records = []
    for group in range(file.num_row_groups):
        keys = file.metadata.row_group(group).column(0).statistics
        if key is None or not (keys and keys.has_min_max) or keys.min <= key <= keys.max:
            rows = file.read_row_group(group, use_threads=False)
            if key is not None:
                rows = rows.filter(pc.equal(rows["key"], key))
            # As numbers, since Arrow is slow to make a datetime.
            columns = rows["offset"], rows["time"].cast(pa.int64()), rows["key"], rows["value"], rows["dead"]
            records += [
                Record(Position.of(epoch, partition, offset), time_of(time), *rest)
                for offset, time, *rest in zip(*(column.to_pylist() for column in columns), strict=True)
            ]
    return sorted(records, key=lambda record: record.position)
