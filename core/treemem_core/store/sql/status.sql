-- name: summed_counts
SELECT key, sum(value::bigint)::bigint FROM spaces, json_each_text(counts::json) GROUP BY key

-- name: totals
SELECT (SELECT count(*) FROM spaces),
       (SELECT count(*) FROM spaces WHERE parked_at IS NOT NULL),
       (SELECT count(*) FROM dead_letters),
       (SELECT count(*) FROM embed_queue),
       (SELECT count(*) FROM extract_queue),
       (SELECT coalesce(sum(pg_total_relation_size(pg_class.oid)), 0)::bigint
        FROM pg_class JOIN pg_namespace ON relnamespace = pg_namespace.oid
        WHERE nspname = %(schema)s AND relkind = 'r')

-- name: parked_spaces
SELECT {columns} FROM spaces WHERE parked_at IS NOT NULL ORDER BY tenant, name LIMIT %(rows)s

-- name: dead_letters
SELECT {columns} FROM dead_letters ORDER BY time DESC, position DESC LIMIT %(rows)s

-- name: audit
SELECT time, action, type, outcome, name, token_id, agent, release, subject, journal.position
FROM spaces JOIN journal USING (space_id), LATERAL (
    SELECT CASE WHEN type = ANY(%(erasures)s) THEN 'erase' WHEN type = %(export)s THEN 'export' ELSE 'write' END
) AS classified (action)
WHERE tenant = %(tenant)s AND (token_id IS NOT NULL OR type <> ALL(%(background)s))
  AND (%(space)s::text IS NULL OR name = %(space)s)
  AND (%(action)s::text IS NULL OR action = %(action)s)
  AND (%(token)s::text IS NULL OR token_id = %(token)s)
  AND (%(agent)s::text IS NULL OR agent = %(agent)s)
  AND (%(since)s::timestamptz IS NULL OR time >= %(since)s)
  AND (%(until)s::timestamptz IS NULL OR time <= %(until)s)
ORDER BY time DESC, journal.position DESC LIMIT %(limit)s

-- name: has_other_writers
SELECT EXISTS (
    SELECT FROM journal WHERE space_id = %(space)s AND outcome = 'applied'
      AND token_id IS DISTINCT FROM %(token)s AND type <> ALL(%(harmless)s)
)
