-- Adds plans to the tree, and the indexes by which `resume` reads a bounded part of a long task.

-- Every transaction starts with a weak lock on this table, so this keeps the fold out until the end.
LOCK TABLE checkpoints IN ACCESS EXCLUSIVE MODE;

ALTER TABLE nodes ADD step_number text, ADD step_status text, ADD step_result text COLLATE "C";
ALTER TABLE history ADD step_number text, ADD step_status text, ADD step_result text COLLATE "C";
ALTER TABLE tasks ADD steps text[] NOT NULL DEFAULT '{}', ADD doing text NOT NULL DEFAULT '{}';

DROP INDEX nodes_by_task;
CREATE INDEX nodes_by_task ON nodes (space_id, task, created_position) WHERE task IS NOT NULL;
CREATE INDEX nodes_of_task_by_type ON nodes (space_id, task, type, importance, position)
WHERE task IS NOT NULL AND layer <> 'observation' AND status = 'active' AND step_status IS NULL;
CREATE INDEX nodes_of_task_from_user ON nodes (space_id, task, created_position)
WHERE task IS NOT NULL AND layer = 'observation' AND source = 'user' AND status = 'active';

DROP INDEX journal_of_stages;
CREATE INDEX journal_of_stages ON journal (space_id, task, position) WHERE outcome = 'applied' AND type IN (
    'treemem.staged.v1', 'treemem.undone.v1', 'treemem.undone.v2', 'treemem.undone.v3', 'treemem.task_reverted.v1'
);
