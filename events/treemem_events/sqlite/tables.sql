-- Creates the tables of an embedded log. They imitate a Kafka topic and its control topic.
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
-- Holds one row: a random id, which tells this log from any that replaces it.
CREATE TABLE IF NOT EXISTS topic (id TEXT NOT NULL);
-- `first` is the first offset that has not been trimmed, and `next` the offset of the next record.
-- `time` is the append time of the last record, in Unix milliseconds, so that times never run backwards.
CREATE TABLE IF NOT EXISTS partitions (
    number INTEGER PRIMARY KEY,
    first  INTEGER NOT NULL DEFAULT 0,
    next   INTEGER NOT NULL DEFAULT 0,
    time   INTEGER NOT NULL DEFAULT 0
);
-- `part` is the record's partition, and `position` its offset within that partition.
CREATE TABLE IF NOT EXISTS records (
    part     INTEGER NOT NULL,
    position INTEGER NOT NULL,
    time     INTEGER NOT NULL,
    key      BLOB,
    value    BLOB,
    UNIQUE (part, position)
);
-- Holds the control topic's events. `position` counts from 1, so it is one more than the offset.
CREATE TABLE IF NOT EXISTS control (position INTEGER PRIMARY KEY, value BLOB NOT NULL);
PRAGMA user_version = 1;
COMMIT;
