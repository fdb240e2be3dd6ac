-- Lets one row of the projections' queue stand for several nodes of a space, which are taken from its front.

-- Every transaction starts with a weak lock on this table, so this keeps the fold out until the end.
LOCK TABLE checkpoints IN ACCESS EXCLUSIVE MODE;

ALTER TABLE projection_queue ALTER id TYPE text[] COLLATE "C" USING ARRAY[id];
ALTER TABLE projection_queue RENAME id TO ids;
