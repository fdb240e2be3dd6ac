-- name: begin_attempt
-- Returns how many earlier attempts never ended.
INSERT INTO attempts AS old SELECT name, 1 FROM unnest(%(names)s::text[]) AS name ORDER BY name
ON CONFLICT (name) DO UPDATE SET started = old.started + 1
RETURNING started - 1

-- name: end_attempt
DELETE FROM attempts WHERE name = ANY(%(names)s)

-- name: set_item_aside
INSERT INTO set_aside VALUES (%(job)s, %(space)s, %(position)s, %(id)s, %(cause)s) ON CONFLICT DO NOTHING

-- name: items_set_aside
SELECT space_id, position, id, cause FROM set_aside WHERE job = %(job)s

-- name: latest_set_aside
SELECT job, tenant, name, set_aside.position, nullif(id, ''), cause FROM set_aside JOIN spaces USING (space_id)
ORDER BY noted_at DESC LIMIT %(rows)s

-- name: count_set_aside
SELECT job, count(*) FROM set_aside GROUP BY job

-- name: retry_job
DELETE FROM set_aside WHERE job = %(job)s

-- name: retry_space
-- An event that an operator has skipped stays, so that a rebuild does not try to fold it.
DELETE FROM set_aside WHERE space_id = %(space)s AND NOT (job = 'fold' AND position = ANY(%(kept)s))

-- name: drop_erased_set_aside
DELETE FROM set_aside WHERE space_id = %(space)s AND id <> '' AND position < %(reset)s

-- name: copy_set_aside
INSERT INTO set_aside TABLE {other}.set_aside
