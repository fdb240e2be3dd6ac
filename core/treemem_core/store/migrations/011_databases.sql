-- Lets a deployment have several databases. Each has a checkpoint for every partition, and holds some of them.

-- Every transaction starts with a weak lock on this table, so this keeps the fold out until the end.
LOCK TABLE checkpoints IN ACCESS EXCLUSIVE MODE;

ALTER TABLE checkpoints ADD is_held boolean NOT NULL DEFAULT true;
