-- Adds the links between a node and what probably changes it, what a forgetting hides, a writer's time zone,
-- and the restart of extraction. The defaults are what the events of earlier releases fold to.

-- Every transaction starts with a weak lock on this table, so this keeps the fold out until the end.
LOCK TABLE checkpoints IN ACCESS EXCLUSIVE MODE;

ALTER TABLE nodes
    ADD utc_offset    bigint,
    ADD changed_by    text COLLATE "C",
    ADD changers      text[] NOT NULL DEFAULT '{}',
    ADD hidden_by     text[] NOT NULL DEFAULT '{}',
    ADD hidden_status text,
    ADD obeyed        boolean NOT NULL DEFAULT false;

ALTER TABLE history
    ADD utc_offset    bigint,
    ADD changed_by    text COLLATE "C",
    ADD changers      text[] NOT NULL DEFAULT '{}',
    ADD hidden_by     text[] NOT NULL DEFAULT '{}',
    ADD hidden_status text,
    ADD obeyed        boolean NOT NULL DEFAULT false;

ALTER TABLE usage ADD changes text[] NOT NULL DEFAULT '{}';
ALTER TABLE spaces ADD restarted text COLLATE "C";

-- With `nodes_in_order`, this lists a space's texts in the order in which they were written.
CREATE INDEX nodes_restated ON nodes (space_id, stated) WHERE stated <> created_position;

DROP INDEX journal_of_stages;
CREATE INDEX journal_of_stages ON journal (space_id, task)
WHERE type IN ('treemem.staged.v1', 'treemem.undone.v1', 'treemem.undone.v2');
