-- Adds what consolidation needs: overviews and findings in the tree, and a cursor and an index of its own.

-- Every transaction starts with a weak lock on this table, so this keeps the fold out until the end.
LOCK TABLE checkpoints IN ACCESS EXCLUSIVE MODE;

ALTER TABLE nodes ADD overview text;
ALTER TABLE history ADD overview text;
ALTER TABLE usage ADD overviews text[] NOT NULL DEFAULT '{}', ADD findings text;
CREATE INDEX usage_with_findings ON usage (space_id) WHERE findings IS NOT NULL;
CREATE INDEX journal_of_session_ends ON journal (space_id, subject, position) WHERE type = 'treemem.session_ended.v1';

-- How far consolidation has read each space. Without a row of its own version, it starts from the beginning.
CREATE TABLE consolidations (
    space_id       uuid PRIMARY KEY,
    version        integer NOT NULL,
    through        text COLLATE "C" NOT NULL,
    open_sessions  text[] NOT NULL,  -- each gets its overview once it has ended
    overviews_from timestamptz       -- what was written before this starts no overview
);
-- An upgrade does not summarise the past, which would change every space and could spend many LLM tokens.
INSERT INTO consolidations SELECT space_id, 0, '', '{}', now() FROM spaces;

-- The nodes that consolidation has read, under hashes of their words and topics, to find those that are alike.
CREATE TABLE consolidation_keys (
    space_id         uuid NOT NULL,
    id               text COLLATE "C" NOT NULL,
    key              bigint NOT NULL,
    created_position text COLLATE "C" NOT NULL
);
CREATE INDEX consolidation_keys_by_node ON consolidation_keys (space_id, id);
CREATE INDEX consolidation_keys_by_key ON consolidation_keys (space_id, key, created_position);

-- Only workers read these two. With no policy, the API's role sees none of their rows.
ALTER TABLE consolidations ENABLE ROW LEVEL SECURITY;
ALTER TABLE consolidation_keys ENABLE ROW LEVEL SECURITY;
