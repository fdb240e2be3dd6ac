-- name: task_nodes
SELECT {columns}, left(content, %(chars)s) FROM nodes WHERE space_id = %(space)s AND task = %(task)s

-- name: task_selection
-- Each part reads one index from its end, so none costs more in a longer task.
SELECT node.* FROM (
    (SELECT id FROM nodes WHERE space_id = %(space)s AND task = %(task)s
     ORDER BY created_position DESC LIMIT %(latest)s)
    UNION
    (SELECT id FROM nodes WHERE space_id = %(space)s AND (pinned OR type = 'constraint') AND task || '' = %(task)s)
    UNION
    (SELECT id FROM nodes
     WHERE space_id = %(space)s AND task = %(task)s AND layer = 'observation' AND source = 'user' AND status = 'active'
     ORDER BY created_position LIMIT %(first_requests)s)
    UNION
    (SELECT id FROM nodes
     WHERE space_id = %(space)s AND task = %(task)s AND layer = 'observation' AND source = 'user' AND status = 'active'
     ORDER BY created_position DESC LIMIT %(latest_requests)s)
    UNION
    SELECT best.id
    FROM unnest(ARRAY['goal', 'task_state', 'result', 'preference', 'fact', 'experience', 'summary']) AS wanted (type),
    LATERAL (
        SELECT id FROM nodes
        WHERE space_id = %(space)s AND task = %(task)s AND type = wanted.type
          AND layer <> 'observation' AND status = 'active' AND step_status IS NULL
        ORDER BY importance DESC, position DESC LIMIT %(of_each_type)s
    ) AS best
) AS chosen, LATERAL (
    SELECT {columns}, left(content, %(chars)s) FROM nodes WHERE space_id = %(space)s AND id = chosen.id LIMIT 1
) AS node

-- name: task_census
SELECT status, count(*), count(*) FILTER (WHERE created_position < %(snapshot)s),
       count(*) FILTER (WHERE position > %(snapshot)s)
FROM nodes WHERE space_id = %(space)s AND task = %(task)s AND layer <> 'branch' GROUP BY status

-- name: task_claims
SELECT {columns} FROM claims WHERE space_id = %(space)s AND task = %(task)s

-- name: latest_stage_moves
-- Selects the task's last move, and the last one that moved this agent.
WITH moves AS NOT MATERIALIZED (
    SELECT {columns} FROM journal
    WHERE space_id = %(space)s AND task = %(task)s AND outcome = 'applied' AND type IN (
        'treemem.staged.v1', 'treemem.undone.v1', 'treemem.undone.v2', 'treemem.undone.v3', 'treemem.task_reverted.v1'
    )
)
(SELECT * FROM moves ORDER BY position DESC LIMIT 1)
UNION
(SELECT * FROM moves WHERE agent IS NULL OR agent = %(agent)s OR type <> 'treemem.staged.v1'
 ORDER BY position DESC LIMIT 1)
ORDER BY position

-- name: latest_snapshot
SELECT {columns} FROM snapshots WHERE space_id = %(space)s AND task = %(task)s ORDER BY position DESC LIMIT 1
