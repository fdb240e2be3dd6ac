-- Lets NULL stand for an empty list, which takes less room and less time to send. Stored lists stay as they are.
-- Every transaction starts with a weak lock on this table, so this keeps the fold out until the end.
LOCK TABLE checkpoints IN ACCESS EXCLUSIVE MODE;

ALTER TABLE nodes
    ALTER sources DROP NOT NULL,
    ALTER origins DROP NOT NULL,
    ALTER supersedes DROP NOT NULL,
    ALTER changers DROP NOT NULL, ALTER changers DROP DEFAULT,
    ALTER hidden_by DROP NOT NULL, ALTER hidden_by DROP DEFAULT;

ALTER TABLE history
    ALTER sources DROP NOT NULL,
    ALTER origins DROP NOT NULL,
    ALTER supersedes DROP NOT NULL,
    ALTER changers DROP NOT NULL, ALTER changers DROP DEFAULT,
    ALTER hidden_by DROP NOT NULL, ALTER hidden_by DROP DEFAULT;

ALTER TABLE usage
    ALTER tasks DROP NOT NULL,
    ALTER derived DROP NOT NULL,
    ALTER inputs DROP NOT NULL,
    ALTER changes DROP NOT NULL, ALTER changes DROP DEFAULT,
    ALTER overviews DROP NOT NULL, ALTER overviews DROP DEFAULT;

ALTER TABLE tasks
    ALTER steps DROP NOT NULL, ALTER steps DROP DEFAULT;
