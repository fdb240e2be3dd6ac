-- Makes every list of ids empty by default, so that a COPY can leave its column out.
-- Every transaction starts with a weak lock on this table, so this keeps the fold out until the end.
LOCK TABLE checkpoints IN ACCESS EXCLUSIVE MODE;

ALTER TABLE nodes ALTER sources SET DEFAULT '{}', ALTER origins SET DEFAULT '{}', ALTER supersedes SET DEFAULT '{}';
ALTER TABLE history ALTER sources SET DEFAULT '{}', ALTER origins SET DEFAULT '{}', ALTER supersedes SET DEFAULT '{}';
ALTER TABLE usage ALTER tasks SET DEFAULT '{}', ALTER derived SET DEFAULT '{}', ALTER inputs SET DEFAULT '{}';
