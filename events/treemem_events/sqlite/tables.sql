PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS topic (id TEXT NOT NULL);
-- `time` is that of the partition's last record, in milliseconds, so that its times never run backwards.
CREATE TABLE IF NOT EXISTS partitions (
    number INTEGER PRIMARY KEY,
    first  INTEGER NOT NULL DEFAULT 0,
    next   INTEGER NOT NULL DEFAULT 0,
    time   INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS records (
    part     INTEGER NOT NULL,
    position INTEGER NOT NULL,
    time     INTEGER NOT NULL,
    key      BLOB,
    value    BLOB,
    UNIQUE (part, position)
);
CREATE TABLE IF NOT EXISTS control (position INTEGER PRIMARY KEY, value BLOB NOT NULL);
PRAGMA user_version = 1;
COMMIT;
