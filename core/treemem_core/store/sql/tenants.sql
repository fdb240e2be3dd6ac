-- name: tenant_content_bytes
SELECT coalesce(sum(octet_length(content)), 0)::bigint FROM spaces, LATERAL (
    SELECT content FROM nodes WHERE nodes.space_id = spaces.space_id
    UNION ALL
    SELECT content FROM history WHERE history.space_id = spaces.space_id
    UNION ALL
    SELECT content FROM claims WHERE claims.space_id = spaces.space_id
) AS stored
WHERE tenant = %(tenant)s

-- name: tenant_peak_writes
-- Only two minutes of each writer are stored, its latest and its busiest, so this may be too low.
SELECT coalesce(max(writes), 0)::bigint FROM (
    SELECT sum(stored.writes) AS writes FROM spaces JOIN write_rates AS rates USING (space_id), LATERAL (
        SELECT rates.minute, rates.writes UNION SELECT peak_at, peak
    ) AS stored
    WHERE tenant = %(tenant)s AND stored.minute > now() - interval '1 hour' GROUP BY stored.minute
) AS by_minute

-- name: partitions_with_neighbours
SELECT partition FROM checkpoints WHERE partition = ANY(%(partitions)s) AND EXISTS (
    SELECT FROM spaces WHERE spaces.partition = checkpoints.partition AND tenant <> %(tenant)s
)

-- name: several_tenants
SELECT min(tenant) <> max(tenant) FROM spaces
