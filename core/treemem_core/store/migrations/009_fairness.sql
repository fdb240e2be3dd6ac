-- Lets the embed job find each tenant's newest entries. A space's id begins with a hash of its tenant.

-- Every transaction starts with a weak lock on this table, so this keeps the fold out until the end.
LOCK TABLE checkpoints IN ACCESS EXCLUSIVE MODE;

CREATE INDEX embed_queue_by_tenant ON embed_queue (substr(uuid_send(space_id), 1, 6), serial);
