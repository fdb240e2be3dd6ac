"""Looks for a text wherever a deployment could keep it."""

from pathlib import Path

import pyarrow.parquet as pq

from treemem_core.projections.verify import verify
from treemem_core.store.tables import NAMES


def segment_files(deployment):
    return sorted(Path(deployment.settings.archive).rglob("*.parquet"))


def in_kafka(deployment):
    reader = deployment.runtime.reader
    start, end, records = reader.start_offset(0), reader.end_offset(0), []
    while start < end:
        batch, start = reader.live.read(reader.require_epoch(), 0, start, end)
        records += batch
    return records


def traces(deployment, text):
    """The names of the places that hold it, in any case."""
    places = {table: deployment.sql(f"SELECT * FROM {table}") for table in NAMES}
    places["archive"] = [pq.read_table(file).to_pylist() for file in segment_files(deployment)]
    places["kafka"] = in_kafka(deployment)
    return {name for name, held in places.items() if text.lower() in repr(held).lower()}


def problems(deployment):
    return [verdict for verdict in verify(deployment.runtime) if verdict.problem]
