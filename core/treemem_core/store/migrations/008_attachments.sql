-- Attachments. Their bytes are in the archive's store, and the text that is read in them is in the log.

-- Every transaction starts with a weak lock on this table, so this keeps the fold out until the end.
LOCK TABLE checkpoints IN ACCESS EXCLUSIVE MODE;

-- The few nodes that may refer to an attachment.
CREATE INDEX nodes_with_attachments ON nodes (space_id, position) WHERE strpos(content, ';sha256:') > 0;

-- The changed turns that have images, for the `ocr` job. The search projection inserts here.
CREATE TABLE ocr_queue (
    serial     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    space_id   uuid NOT NULL,
    id         text COLLATE "C" NOT NULL,
    -- Entries are taken in this order. Each is placed a second after its space's last, so spaces take turns.
    place      timestamptz NOT NULL,
    -- A worker that takes an entry moves this on, so that the entry comes back if that worker fails.
    not_before timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ocr_queue_in_order ON ocr_queue (place);
CREATE INDEX ocr_queue_by_space ON ocr_queue (space_id, place);

-- The API's role sees only its tenant's rows, as in the first migration.
ALTER TABLE ocr_queue ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_tenant ON ocr_queue USING (substr(uuid_send(space_id), 1, 6) = (
    SELECT substr(sha256(convert_to(current_setting('treemem.tenant', true), 'UTF8')), 1, 6)
));
