-- Lets extraction join the trace of the write that it reads.

-- Every transaction starts with a weak lock on this table, so this keeps the fold out until the end.
LOCK TABLE checkpoints IN ACCESS EXCLUSIVE MODE;

ALTER TABLE extract_queue ADD COLUMN traceparent text;
