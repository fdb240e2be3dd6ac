-- Everything here is derived from the log, and can be dropped.
-- Positions are padded text, so they sort in log order. Content is JSON text, not jsonb, which would
-- refuse NUL, reorder keys and rewrite numbers.

CREATE TABLE checkpoints (
    partition   integer PRIMARY KEY,
    epoch       integer NOT NULL,
    topic_id    text NOT NULL,
    partitions  integer NOT NULL,
    next_offset bigint NOT NULL DEFAULT 0,
    -- The last record folded, by which the fold knows the log to be the one that it left.
    last_offset bigint,
    last_time   timestamptz,
    -- The log's end when these tables were made. Until the fold gets there, they are only part of the truth.
    ready_at    bigint NOT NULL,
    -- Which server and table that holds for. In a restored backup they are others, and it has to be set anew.
    life        text NOT NULL,
    stopped     text
);

CREATE TABLE spaces (
    space_id      uuid PRIMARY KEY,
    tenant        text NOT NULL,
    name          text COLLATE "C" NOT NULL,
    position      text COLLATE "C",
    clock         timestamptz,
    parked_at     text COLLATE "C",
    parked_reason text,
    counts        text NOT NULL,
    extracted     text NOT NULL,
    reset         text COLLATE "C",
    scrub         text COLLATE "C",
    partition     integer NOT NULL
);
CREATE INDEX spaces_to_scrub ON spaces (partition) WHERE scrub IS NOT NULL;
CREATE INDEX spaces_by_name ON spaces (tenant, name);

CREATE TABLE history (
    space_id         uuid NOT NULL,
    id               text COLLATE "C" NOT NULL,
    parent_id        text COLLATE "C",
    path             text NOT NULL,
    layer            text NOT NULL,
    type             text NOT NULL,
    key              text,
    task             text COLLATE "C",
    agent            text,
    session          text,
    role             text,
    source           text NOT NULL,
    confidence       double precision NOT NULL,
    importance       double precision NOT NULL,
    pinned           boolean NOT NULL,
    stated           text COLLATE "C",
    sources          text[] NOT NULL,
    origins          text[] NOT NULL,
    confirmations    bigint NOT NULL,
    supersedes       text[] NOT NULL,
    superseded_by    text COLLATE "C",
    merged           boolean NOT NULL,
    at               timestamptz NOT NULL,
    said_at          timestamptz,
    valid_until      timestamptz,
    created_at       timestamptz NOT NULL,
    updated_at       timestamptz NOT NULL,
    expires_at       timestamptz,
    version          bigint NOT NULL,
    last_version     bigint NOT NULL,
    created_position text COLLATE "C" NOT NULL,
    position         text COLLATE "C" NOT NULL,
    status           text NOT NULL,
    screening        text,
    copy_of          text COLLATE "C",
    archived_at      timestamptz,
    absorbed_by      text COLLATE "C",
    purged           text COLLATE "C",
    content          text,
    PRIMARY KEY (space_id, id, version)
);

CREATE TABLE nodes (
    LIKE history,
    -- Derived from the content, for search, and outside the digest.
    gist        text,
    text_hashes bytea[],  -- one for each passage
    topic       bigint,   -- shared by memories that may repeat or supersede each other
    PRIMARY KEY (space_id, id)
);
CREATE INDEX nodes_in_order ON nodes (space_id, created_position);
CREATE INDEX nodes_by_change ON nodes (space_id, position);
CREATE INDEX nodes_by_task ON nodes (space_id, task) WHERE task IS NOT NULL;
CREATE INDEX nodes_by_session ON nodes (space_id, session, created_position) WHERE session IS NOT NULL;
CREATE INDEX nodes_by_topic ON nodes (space_id, topic) WHERE topic IS NOT NULL;
CREATE INDEX nodes_of_experience ON nodes (space_id, position) WHERE type = 'experience';
CREATE INDEX nodes_essential ON nodes (space_id) WHERE pinned OR type = 'constraint';

-- A new token says that the space was folded again, so that its rows may have changed at old positions.
CREATE TABLE refolds (
    space_id uuid PRIMARY KEY,
    token    uuid NOT NULL DEFAULT gen_random_uuid()
);

CREATE TABLE usage (
    space_id     uuid NOT NULL,
    id           text COLLATE "C" NOT NULL,
    accessed_at  timestamptz,
    access_count bigint NOT NULL,
    useful       bigint NOT NULL,
    irrelevant   bigint NOT NULL,
    outdated     bigint NOT NULL,
    tasks        text[] NOT NULL,
    credit       bigint NOT NULL,
    derived      text[] NOT NULL,
    inputs       text[] NOT NULL,
    erased       text COLLATE "C",
    emptied_below bigint NOT NULL,
    saved_at     text COLLATE "C",  -- the space's position when this row was written
    PRIMARY KEY (space_id, id)
);

CREATE TABLE tasks (
    space_id     uuid NOT NULL,
    id           text COLLATE "C" NOT NULL,
    name         text NOT NULL,
    status       text NOT NULL,
    stage        text,
    agent_stages text NOT NULL,
    node_count   bigint NOT NULL,
    finished     text COLLATE "C",
    snapshot     text COLLATE "C",
    created_at   timestamptz NOT NULL,
    updated_at   timestamptz NOT NULL,
    saved_at     text COLLATE "C",
    PRIMARY KEY (space_id, id)
);

CREATE TABLE claims (
    space_id   uuid NOT NULL,
    id         text COLLATE "C" NOT NULL,
    task       text COLLATE "C" NOT NULL,
    key        text NOT NULL,
    owner      text,
    attempt    text NOT NULL,
    effect_key text NOT NULL,
    state      text NOT NULL,
    expires_at timestamptz NOT NULL,
    position   text COLLATE "C" NOT NULL,
    content    text,
    saved_at   text COLLATE "C",
    PRIMARY KEY (space_id, id)
);
CREATE INDEX claims_by_task ON claims (space_id, task);

CREATE TABLE snapshots (
    space_id   uuid NOT NULL,
    position   text COLLATE "C" NOT NULL,
    task       text COLLATE "C" NOT NULL,
    name       text,
    stage      text,
    node_count bigint NOT NULL,
    time       timestamptz NOT NULL,
    PRIMARY KEY (space_id, position)
);
CREATE INDEX snapshots_by_task ON snapshots (space_id, task, position);

CREATE TABLE journal (
    space_id uuid NOT NULL,
    position text COLLATE "C" NOT NULL,
    id       text COLLATE "C" NOT NULL,
    first    boolean NOT NULL,
    type     text NOT NULL,
    time     timestamptz NOT NULL,
    agent    text,
    release  text,
    token_id text,
    task     text COLLATE "C",
    subject  text,
    outcome  text NOT NULL,
    error    text,
    reason   text,
    PRIMARY KEY (space_id, position)
);
CREATE UNIQUE INDEX journal_by_id ON journal (space_id, id) WHERE first;
CREATE INDEX journal_of_stages ON journal (space_id, task) WHERE type IN ('treemem.staged.v1', 'treemem.undone.v1');

CREATE TABLE dead_letters (
    position text COLLATE "C" PRIMARY KEY,
    time     timestamptz NOT NULL,
    key      text,
    reason   text NOT NULL
);

-- The fold only ever inserts here, so it never waits for an embedder's row lock.
CREATE TABLE embed_queue (
    serial   bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    space_id uuid NOT NULL,
    id       text COLLATE "C" NOT NULL
);
CREATE INDEX embed_queue_by_space ON embed_queue (space_id, serial);

-- What awaits extraction. The fold adds a row with its node, and deletes it with the result that covers it.
CREATE TABLE extract_queue (
    space_id  uuid NOT NULL,
    job       text NOT NULL,
    position  text COLLATE "C" NOT NULL,
    id        text COLLATE "C" NOT NULL,
    queued_at timestamptz NOT NULL DEFAULT now(),
    -- Set if it is not to wait for more turns, or for idleness.
    due_at    timestamptz
);
CREATE INDEX extract_queue_by_space ON extract_queue (space_id, job, position);
CREATE INDEX extract_queue_hurried ON extract_queue (due_at) WHERE due_at IS NOT NULL;

-- The next two are the workers' own, and not in the log. Losing them resets a back-off and a day's budget.
-- A hold covers one space, a tenant (the space is empty), or everyone (so is the tenant).
CREATE TABLE extract_holds (
    job      text NOT NULL,
    tenant   text NOT NULL,
    space    text COLLATE "C" NOT NULL,
    until    timestamptz NOT NULL,
    failures integer NOT NULL,
    cause    text NOT NULL,
    PRIMARY KEY (job, tenant, space)
);

CREATE TABLE llm_spending (
    tenant text PRIMARY KEY,
    day    date NOT NULL,
    tokens bigint NOT NULL
);

-- What upkeep last found of each partition's archive, and how far each space's erasures are finished.
CREATE TABLE archives (
    partition   integer PRIMARY KEY,
    archived_to bigint NOT NULL,
    ran_at      timestamptz NOT NULL,
    verified_at timestamptz,
    problem     text
);

CREATE TABLE scrubs (
    space_id uuid PRIMARY KEY,
    done_to  text COLLATE "C" NOT NULL
);

-- The embedding models that have vectors here. There are several only until the latest has all of its own.
CREATE TABLE embedders (
    model     text COLLATE "C" PRIMARY KEY,
    chosen_at timestamptz NOT NULL DEFAULT clock_timestamp()
);

-- A null embedding marks a text that the model failed on, or cannot read.
CREATE TABLE vectors (
    tenant    text COLLATE "C" NOT NULL,
    model     text COLLATE "C" NOT NULL,
    text_hash bytea NOT NULL,
    embedding vector,
    PRIMARY KEY (tenant, model, text_hash)
);
ALTER TABLE vectors ALTER embedding SET STORAGE MAIN;

-- Signs of poisoning. For each writer of a space: its latest minute, and its busiest of late.
CREATE TABLE write_rates (
    space_id uuid NOT NULL,
    writer   text NOT NULL,
    minute   timestamptz NOT NULL,
    writes   integer NOT NULL,
    peak_at  timestamptz NOT NULL,
    peak     integer NOT NULL,
    PRIMARY KEY (space_id, writer)
);

CREATE TABLE dominant_nodes (
    space_id uuid NOT NULL,
    id       text COLLATE "C" NOT NULL,
    led      integer NOT NULL,
    out_of   integer NOT NULL,
    noted_at timestamptz NOT NULL,
    PRIMARY KEY (space_id, id)
);

-- The tables' owner, who is the workers, sees all. Any other role sees the tenant in `treemem.tenant`.
DO $$
DECLARE
    name text;
    rule text;
    tenant constant text := 'current_setting(''treemem.tenant'', true)';
BEGIN
    FOR name, rule IN
        SELECT table_name, CASE
            WHEN bool_or(column_name = 'tenant') THEN format('tenant = (SELECT %s)', tenant)
            WHEN bool_or(column_name = 'space_id') THEN format(
                'substr(uuid_send(space_id), 1, 6) = (SELECT substr(sha256(convert_to(%s, ''UTF8'')), 1, 6))', tenant
            )
            ELSE 'false'
        END
        FROM information_schema.columns
        WHERE table_schema = current_schema() AND table_name NOT IN ('checkpoints', 'embedders', 'migrations')
        GROUP BY table_name
    LOOP
        EXECUTE format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY', name);
        EXECUTE format('CREATE POLICY own_tenant ON %I USING (%s)', name, rule);
    END LOOP;
END $$;
CREATE POLICY of_everyone ON extract_holds FOR SELECT USING (tenant = '');
