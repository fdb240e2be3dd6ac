-- name: applied_lines
SELECT {columns} FROM journal
WHERE space_id = %(space)s AND position > %(since)s AND outcome = 'applied' AND type <> ALL(%(left_out)s)
ORDER BY position LIMIT %(rows)s

-- name: changed_versions
-- The nodes that a run of events names, created or last changed, each with its versions since the run began.
WITH changed AS (
    SELECT id FROM nodes WHERE space_id = %(space)s AND position BETWEEN %(first)s AND %(last)s
    UNION SELECT id FROM nodes WHERE space_id = %(space)s AND created_position BETWEEN %(first)s AND %(last)s
    UNION SELECT unnest(%(subjects)s::text[])
)
SELECT version.* FROM changed, LATERAL (
    SELECT id, version, type, task, created_position, position, octet_length(content), true AS is_current
    FROM nodes WHERE space_id = %(space)s AND id = changed.id AND layer <> 'branch'
    UNION ALL
    SELECT id, version, type, task, created_position, position, octet_length(content), false
    FROM history WHERE space_id = %(space)s AND id = changed.id AND position >= %(first)s
) AS version
ORDER BY version.id, is_current, version.version

-- name: past_versions
SELECT record.* FROM unnest(%(ids)s::text[], %(versions)s::bigint[]) AS wanted (id, version),
LATERAL (
    SELECT {columns} FROM history WHERE space_id = %(space)s AND id = wanted.id AND version = wanted.version LIMIT 1
) AS record

-- name: space_heads
SELECT space_id, position, parked_at FROM spaces WHERE space_id = ANY(%(spaces)b::uuid[])
