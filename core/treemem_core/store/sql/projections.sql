-- name: projection_versions
SELECT name, version FROM projections

-- name: set_projection_version
INSERT INTO projections VALUES (%(projection)s, %(version)s) ON CONFLICT (name) DO UPDATE SET version = excluded.version

-- name: enqueue_changed_nodes
INSERT INTO projection_queue (projection, space_id, ids, position)
SELECT name, space_id, string_to_array(ids, ' '), position
FROM projections, unnest(%(spaces)b::uuid[], %(ids)b::text[], %(positions)b::text[]) AS changed (space_id, ids, position)

-- name: enqueue_all_nodes
WITH dropped AS (DELETE FROM projection_queue WHERE projection = %(projection)s AND background)
INSERT INTO projection_queue (projection, space_id, ids, position, background)
SELECT %(projection)s, space_id, array_agg(id), '', true FROM (
    SELECT space_id, id, (row_number() OVER (PARTITION BY space_id) - 1) / %(per_row)s AS part
    FROM nodes WHERE layer <> 'branch'
) AS numbered GROUP BY space_id, part

-- name: projections_with_work
SELECT name FROM projections
WHERE (SELECT space_id FROM projection_queue WHERE projection = name ORDER BY background LIMIT 1) IS NOT NULL

-- name: projection_has_more_than
SELECT unnest(ids) FROM projection_queue WHERE projection = %(projection)s AND NOT background
ORDER BY space_id OFFSET %(nodes)s LIMIT 1

-- name: spaces_with_work
-- Each step jumps through the index to the next space, however many entries the previous one has.
WITH RECURSIVE spaces_seen (space_id) AS (
    SELECT %(after)s::uuid
    UNION ALL
    SELECT (
        SELECT space_id FROM projection_queue
        WHERE projection = %(projection)s AND background = %(background)s AND space_id > previous.space_id
        ORDER BY space_id LIMIT 1
    ) FROM spaces_seen AS previous WHERE space_id IS NOT NULL
)
SELECT space_id FROM spaces_seen WHERE space_id > %(after)s LIMIT %(rows)s

-- name: projection_entries
-- The ids of a row have to come in their order, because they are dequeued by their count. So nothing sorts them.
SELECT serial, wanted.space_id, entry.id, position,
       coalesce((SELECT octet_length(content) FROM nodes WHERE space_id = wanted.space_id AND id = entry.id), 0)
FROM unnest(%(spaces)b::uuid[]) AS wanted (space_id), LATERAL (
    SELECT serial, unnest(ids) AS id, position FROM projection_queue
    WHERE projection = %(projection)s AND background = %(background)s AND space_id = wanted.space_id
    ORDER BY position LIMIT %(rows)s
) AS entry

-- name: projection_revisions
-- A rebuild replaces the table, and the oid tells the new one from the old.
SELECT wanted.space_id, coalesce((
    SELECT revision FROM projection_checkpoints WHERE projection = %(projection)s AND space_id = wanted.space_id
), 0), 'projection_checkpoints'::regclass::oid::bigint
FROM unnest(%(spaces)b::uuid[]) AS wanted (space_id)

-- name: advance_projection
INSERT INTO projection_checkpoints AS old
SELECT %(projection)s, space_id, position, revision + 1
FROM unnest(%(spaces)b::uuid[], %(positions)b::text[], %(revisions)b::bigint[]) AS read (space_id, position, revision)
WHERE 'projection_checkpoints'::regclass::oid::bigint = %(table)s ORDER BY space_id
ON CONFLICT (projection, space_id) DO UPDATE
SET position = greatest(old.position, excluded.position), revision = excluded.revision
WHERE old.revision = excluded.revision - 1
RETURNING space_id

-- name: dequeue_projection_entries
-- Removes the first ids of each of these rows, and the row itself if it has no others.
WITH taken AS (
    SELECT * FROM unnest(%(serials)b::bigint[], %(counts)b::int[]) AS taken (serial, count)
), emptied AS (
    DELETE FROM projection_queue AS row USING taken
    WHERE row.serial = ANY(%(serials)b::bigint[]) AND row.serial = taken.serial AND cardinality(ids) <= count
)
UPDATE projection_queue AS row SET ids = ids[count + 1:] FROM taken
WHERE row.serial = ANY(%(serials)b::bigint[]) AND row.serial = taken.serial AND cardinality(ids) > count

-- name: fence_projections
INSERT INTO projection_checkpoints AS old
SELECT name, space_id, '', 1 FROM projections, unnest(%(spaces)b::uuid[]) AS space_id ORDER BY name, space_id
ON CONFLICT (projection, space_id) DO UPDATE SET revision = old.revision + 1

-- name: delete_rows_of_nodes
-- The offset keeps each look-up on the index, however stale the table's statistics are.
DELETE FROM {table} WHERE ctid = ANY(ARRAY(
    SELECT found.ctid FROM unnest(%(spaces)b::uuid[], %(ids)b::text[]) AS unwanted (space_id, id),
    LATERAL (SELECT ctid FROM {table} WHERE space_id = unwanted.space_id AND id = unwanted.id OFFSET 0) AS found
))

-- name: oldest_projection_entry
SELECT position, extract(epoch FROM now() - queued_at)::float8 FROM projection_queue
WHERE projection = %(projection)s AND NOT background AND space_id = %(space)s AND position <= %(position)s
ORDER BY position LIMIT 1

-- name: projection_backlogs
SELECT name, coalesce(sum(cardinality(ids)), 0), coalesce(sum(cardinality(ids)) FILTER (WHERE background), 0),
       coalesce(extract(epoch FROM now() - min(queued_at) FILTER (WHERE NOT background)), 0)::float8
FROM projections LEFT JOIN projection_queue ON projection = name GROUP BY name
