-- name: index_version
-- A whole rebuild makes a new table, which has a new oid.
SELECT concat('nodes'::regclass::oid, (SELECT token FROM refolds WHERE space_id = %(space)s)),
       coalesce((SELECT position FROM spaces WHERE space_id = %(space)s), ''),
       ARRAY(SELECT model FROM embedders ORDER BY chosen_at DESC)

-- name: changed_nodes
SELECT id, version, created_position, layer, type, key, task, path, session, role, at, expires_at,
       status, valid_until, superseded_by, sources,
       stated IS NULL AND layer <> 'observation' AND type NOT IN ('summary', 'experience'),
       CASE WHEN status = ANY(%(statuses)s) THEN gist END, text_hashes
FROM nodes WHERE space_id = %(space)s AND position > %(since)s AND layer <> 'branch'

-- name: changed_history
SELECT {columns} FROM history
WHERE space_id = %(space)s AND status = 'superseded'
  AND id IN (SELECT id FROM nodes WHERE space_id = %(space)s AND position > %(since)s AND last_version > 1)
ORDER BY id

-- name: short_nodes_since
SELECT {columns} FROM nodes
WHERE space_id = %(space)s AND position > %(since)s AND status = 'active' AND octet_length(content) <= %(bytes)s

-- name: rows_since
SELECT {columns} FROM {table} WHERE space_id = %(space)s AND saved_at > %(since)s
