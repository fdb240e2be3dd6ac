"""Stores the log: the append-only sequence of events from which everything else is derived.

- `codec` turns events into records and back, and `routing` picks each record's partition.
- `reader`, `writer` and `topics` define the interfaces of a log.
- `kafka` and `sqlite` are their two implementations.
- `archive` keeps old records in Parquet files, and reads them together with the live log.
"""
