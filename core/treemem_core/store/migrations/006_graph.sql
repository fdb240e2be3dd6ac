-- The graph projection: what each node says about entities. Entities and relations are worked out on reading.

-- Every transaction starts with a weak lock on this table, so this keeps the fold out until the end.
LOCK TABLE checkpoints IN ACCESS EXCLUSIVE MODE;

-- From here on the fold queues what it changes. Version 0 has the older nodes derived in the background.
INSERT INTO projections VALUES ('graph', 0);

-- A node that names no entity has no row.
CREATE TABLE graph_nodes (
    space_id uuid NOT NULL,
    id       text COLLATE "C" NOT NULL,
    states   boolean NOT NULL,           -- whether it states a relation or an alias, beyond mentioning names
    position text COLLATE "C" NOT NULL,  -- where the node last changed
    graph    text NOT NULL,              -- its statements and mentions, as JSON
    PRIMARY KEY (space_id, id)
);
CREATE INDEX graph_nodes_in_order ON graph_nodes (space_id, states, position);

-- Finds nodes by a hash of a name or of a part of one. Under row-level security a GIN index would not be used.
CREATE TABLE graph_keys (
    space_id uuid NOT NULL,
    id       text COLLATE "C" NOT NULL,
    states   boolean NOT NULL,
    position text COLLATE "C" NOT NULL,
    key      bigint NOT NULL,
    PRIMARY KEY (space_id, id, key)
);
CREATE INDEX graph_keys_in_order ON graph_keys (space_id, key, states, position);

-- The API's role sees only its tenant's rows, as in the first migration.
ALTER TABLE graph_nodes ENABLE ROW LEVEL SECURITY;
ALTER TABLE graph_keys ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_tenant ON graph_nodes USING (substr(uuid_send(space_id), 1, 6) = (
    SELECT substr(sha256(convert_to(current_setting('treemem.tenant', true), 'UTF8')), 1, 6)
));
CREATE POLICY own_tenant ON graph_keys USING (substr(uuid_send(space_id), 1, 6) = (
    SELECT substr(sha256(convert_to(current_setting('treemem.tenant', true), 'UTF8')), 1, 6)
));
