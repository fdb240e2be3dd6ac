-- name: oldest_ids
-- Ids are in hex, so all that begin with a prefix sort before that prefix with a "g" after it.
-- `OFFSET 0` keeps Postgres from walking the whole space in order of creation instead.
SELECT prefix, oldest.id FROM unnest(%(prefixes)s::text[]) AS prefix, LATERAL (
    SELECT id FROM (
        SELECT id, created_position FROM nodes
        WHERE space_id = %(space)s AND id >= prefix AND id < prefix || 'g' OFFSET 0
    ) AS alike
    ORDER BY created_position, id LIMIT 1
) AS oldest
