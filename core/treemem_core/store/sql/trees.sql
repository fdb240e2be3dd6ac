-- name: rows_by_id
-- A lateral look-up keeps to the index however stale the statistics of a fast-growing table are.
SELECT record.* FROM unnest(%(spaces)b::uuid[], %(ids)b::text[]) AS wanted (space_id, id),
LATERAL (
    SELECT space_id, {columns} FROM {table} WHERE space_id = wanted.space_id AND id = wanted.id {only} LIMIT 1
) AS record

-- name: rows_of_space
SELECT {columns} FROM {table} WHERE space_id = %(space)s ORDER BY {order}

-- name: spaces_by_id
SELECT space_id, {columns} FROM spaces WHERE space_id = ANY(%(spaces)b::uuid[])

-- name: delete_by_id
DELETE FROM {table} WHERE ctid = ANY(ARRAY(
    SELECT (SELECT ctid FROM {table} WHERE space_id = unwanted.space_id AND id = unwanted.id)
    FROM unnest(%(spaces)b::uuid[], %(ids)b::text[]) AS unwanted (space_id, id)
))

-- name: delete_spaces
DELETE FROM {table} WHERE space_id = ANY(%(spaces)b::uuid[])

-- name: note_refold
INSERT INTO refolds (space_id) VALUES (%(space)s)

-- name: copy_rows
COPY {table} ({columns}) FROM STDIN (FORMAT BINARY)
