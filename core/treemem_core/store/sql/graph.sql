-- name: latest_graph_ids
SELECT id FROM graph_nodes WHERE space_id = %(space)s ORDER BY states DESC, position DESC LIMIT %(rows)s

-- name: graph_ids_by_key
SELECT ARRAY(
    SELECT id FROM graph_keys WHERE space_id = %(space)s AND key = wanted.key AND states = %(states)s
    ORDER BY position DESC LIMIT %(rows)s
) FROM unnest(%(keys)b::bigint[]) AS wanted (key)

-- name: graph_evidence
SELECT stored.graph, node.* FROM unnest(%(ids)b::text[]) AS wanted (id)
LEFT JOIN LATERAL (SELECT graph FROM graph_nodes WHERE space_id = %(space)s AND id = wanted.id LIMIT 1) AS stored ON true,
LATERAL (SELECT {columns} FROM nodes WHERE space_id = %(space)s AND id = wanted.id LIMIT 1) AS node
