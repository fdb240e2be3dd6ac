-- Projections derive data from the tree, apart from the fold. The first of them is search.

-- Every transaction starts with a weak lock on this table, so this keeps the fold out until the end.
LOCK TABLE checkpoints IN ACCESS EXCLUSIVE MODE;

-- The version of the code whose work each projection's rows are, or are being replaced with.
CREATE TABLE projections (
    name    text PRIMARY KEY,
    version integer NOT NULL
);

-- The nodes that have changed since a projection last read them. The fold only inserts here.
CREATE TABLE projection_queue (
    serial     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    projection text COLLATE "C" NOT NULL,
    space_id   uuid NOT NULL,
    id         text COLLATE "C" NOT NULL,
    -- A read that must see this position, or a later one, waits for the entry. Every read waits for
    -- an empty position. None waits for background work, which is done when nothing else is queued.
    position   text COLLATE "C" NOT NULL,
    background boolean NOT NULL DEFAULT false,
    queued_at  timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX projection_queue_by_space ON projection_queue (projection, background, space_id, position);

-- How far each projection has got in each space. `revision` counts its commits there.
CREATE TABLE projection_checkpoints (
    projection text COLLATE "C" NOT NULL,
    space_id   uuid NOT NULL,
    position   text COLLATE "C" NOT NULL,
    revision   bigint NOT NULL,
    PRIMARY KEY (projection, space_id)
);

CREATE TABLE search_documents (
    space_id     uuid NOT NULL,
    id           text COLLATE "C" NOT NULL,
    revision     bigint NOT NULL,   -- of the checkpoint that it was committed with
    node_version bigint NOT NULL,
    version      bigint NOT NULL,   -- of the code that derived it
    source_hash  bytea,             -- of all that it was derived from
    document     text,              -- NULL if the node has no text to search
    text         text,              -- the readable text as a JSON string, where it is not the node's own
    text_hashes  bytea[],           -- one for each passage
    topic        bigint,            -- shared by memories that may repeat or supersede each other
    PRIMARY KEY (space_id, id)
);

-- Release 0.1.0 kept these columns in `nodes`. They serve, as version 0, until they are derived again.
-- It stored no readable text, so an observation that may hold markup is derived again before it is read.
INSERT INTO projections VALUES ('search', 0);
INSERT INTO search_documents (space_id, id, revision, node_version, version, document, text_hashes, topic)
SELECT space_id, id, 1,
       CASE WHEN layer = 'observation' AND content ~ '<|;base64,|# |[0-9a-f]{24}\]' THEN 0 ELSE version END,
       0, gist, text_hashes, topic
FROM nodes WHERE layer <> 'branch';
INSERT INTO projection_queue (projection, space_id, id, position)
SELECT 'search', space_id, id, '' FROM search_documents WHERE node_version = 0;
INSERT INTO projection_checkpoints SELECT 'search', space_id, coalesce(position, ''), 1 FROM spaces;
ALTER TABLE nodes DROP gist, DROP text_hashes, DROP topic;
ALTER TABLE usage DROP saved_at;
ALTER TABLE tasks DROP saved_at;
ALTER TABLE claims DROP saved_at;
CREATE INDEX search_documents_by_revision ON search_documents (space_id, revision);
CREATE INDEX search_documents_by_topic ON search_documents (space_id, topic) WHERE topic IS NOT NULL;

-- Work that has been started and has not ended. A row that is still here at the next start counts a death.
-- The table is unlogged, so a crash of Postgres itself, which ends all work, empties it.
CREATE UNLOGGED TABLE attempts (
    name    text COLLATE "C" PRIMARY KEY,
    started integer NOT NULL
);

-- The events and nodes that a job has given up on. `id` is a node's, and is empty for an event.
CREATE TABLE set_aside (
    job      text NOT NULL,
    space_id uuid NOT NULL,
    position text COLLATE "C" NOT NULL,
    id       text COLLATE "C" NOT NULL,
    cause    text NOT NULL,
    noted_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (job, space_id, position, id)
);

-- The API's role sees only its tenant's rows, as in the first migration.
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['projection_queue', 'projection_checkpoints', 'search_documents', 'set_aside'] LOOP
        EXECUTE format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY', name);
        EXECUTE format('CREATE POLICY own_tenant ON %I USING (%s)', name,
            'substr(uuid_send(space_id), 1, 6) = '
            '(SELECT substr(sha256(convert_to(current_setting(''treemem.tenant'', true), ''UTF8'')), 1, 6))');
    END LOOP;
END $$;
ALTER TABLE attempts ENABLE ROW LEVEL SECURITY;
