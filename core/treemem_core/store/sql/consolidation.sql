-- name: nodes_with_findings
SELECT node.* FROM usage, LATERAL (
    SELECT {columns} FROM nodes WHERE space_id = usage.space_id AND id = usage.id LIMIT 1
) AS node
WHERE usage.space_id = %(space)s AND findings IS NOT NULL AND status IN ('active', 'quarantined')
