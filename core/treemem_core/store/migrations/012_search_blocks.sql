-- Lets a large space's search index load quickly, from packed blocks. A space works without them, slowly.

-- Every transaction starts with a weak lock on this table, so this keeps the fold out until the end.
LOCK TABLE checkpoints IN ACCESS EXCLUSIVE MODE;

-- Each holds the documents that had a revision above `after` and up to `through` when it was packed.
CREATE TABLE search_blocks (
    space_id   uuid NOT NULL,
    after      bigint NOT NULL,
    through    bigint NOT NULL,
    version    integer NOT NULL,   -- of the code that packed it
    node_count integer NOT NULL,
    row_count  integer NOT NULL,
    model      text COLLATE "C",   -- whose vectors `signs` stands for
    centre     bytea,
    node_keys  bigint[] NOT NULL,  -- the starts of its nodes' ids, by which an erasure finds it
    parts      bytea[] NOT NULL,
    signs      bytea[],
    PRIMARY KEY (space_id, after)
);
ALTER TABLE search_blocks
    ALTER node_keys SET STORAGE EXTERNAL, ALTER parts SET STORAGE EXTERNAL, ALTER signs SET STORAGE EXTERNAL;

-- How many passages search has saved in each space since it was last packed. From 500, packing is due.
CREATE TABLE pack_queue (
    space_id   uuid PRIMARY KEY,
    passages   bigint NOT NULL,
    not_before timestamptz NOT NULL DEFAULT now(),
    -- An erasure changes this, which voids a block that was being packed meanwhile.
    token      uuid NOT NULL DEFAULT gen_random_uuid()
);
CREATE INDEX pack_queue_due ON pack_queue (not_before) WHERE passages >= 500;
INSERT INTO pack_queue SELECT space_id, count(*) FROM search_documents GROUP BY space_id;

-- The API's role sees only its tenant's rows, as in the first migration.
ALTER TABLE search_blocks ENABLE ROW LEVEL SECURITY;
ALTER TABLE pack_queue ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_tenant ON search_blocks USING (substr(uuid_send(space_id), 1, 6) = (
    SELECT substr(sha256(convert_to(current_setting('treemem.tenant', true), 'UTF8')), 1, 6)
));
CREATE POLICY own_tenant ON pack_queue USING (substr(uuid_send(space_id), 1, 6) = (
    SELECT substr(sha256(convert_to(current_setting('treemem.tenant', true), 'UTF8')), 1, 6)
));
