-- name: outline_nodes
-- A content can run to megabytes, so only its start is read.
SELECT {columns}, left(content, %(chars)s) FROM nodes WHERE space_id = %(space)s
ORDER BY (layer = 'branch' OR step_status IS NOT NULL) DESC,
         status IN ('pending', 'quarantined') DESC, position DESC, id DESC LIMIT %(rows)s

-- name: event_count
SELECT count(*) FROM journal WHERE space_id = %(space)s AND type <> 'treemem.blanked.v1'

-- name: nth_event
SELECT position FROM journal WHERE space_id = %(space)s AND type <> 'treemem.blanked.v1'
ORDER BY position OFFSET %(number)s::bigint - 1 LIMIT 1

-- name: numbered_snapshots
SELECT number, position, task, name, stage FROM snapshots JOIN (
    SELECT position, row_number() OVER (ORDER BY position) AS number FROM journal
    WHERE space_id = %(space)s AND type <> 'treemem.blanked.v1'
) AS numbered USING (position)
WHERE space_id = %(space)s ORDER BY position DESC LIMIT %(rows)s
