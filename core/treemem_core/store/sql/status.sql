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
