-- name: experiences_from
SELECT node.* FROM usage AS used, unnest(used.derived) AS cited (id), LATERAL (
    SELECT {columns} FROM nodes
    WHERE space_id = used.space_id AND id = cited.id AND type = 'experience' AND status = 'active'
      AND used.id = ANY(sources) LIMIT 1
) AS node
WHERE used.space_id = %(space)s AND used.id = %(task)s ORDER BY node.id LIMIT %(rows)s

-- name: experience_ids_with_terms
-- A search document is JSON that lists its terms with spaces between them.
SELECT id FROM (
    SELECT latest.id, position, (
        SELECT count(*) FROM unnest(%(terms)s::text[]) AS term WHERE strpos(words, ' ' || term || ' ') > 0
    ) AS matches
    FROM (
        SELECT id, position FROM nodes WHERE space_id = %(space)s AND type = 'experience' AND status = 'active'
        ORDER BY position DESC LIMIT %(searched)s
    ) AS latest, LATERAL (
        SELECT replace(left(document, 2000), '"', ' ') AS words FROM search_documents
        WHERE space_id = %(space)s AND id = latest.id LIMIT 1
    ) AS stored
) AS counted
WHERE matches > 0 ORDER BY matches DESC, position DESC, id LIMIT %(rows)s

-- name: task_openings
-- Selects a task's first stated goal, and its first turns from the user.
(
    SELECT {columns} FROM nodes
    WHERE space_id = %(space)s AND task = %(task)s AND type = 'goal' AND layer <> 'observation' AND status = 'active'
      AND step_status IS NULL AND stated IS NOT NULL AND source <> 'web'
    ORDER BY created_position LIMIT 1
) UNION ALL (
    SELECT {columns} FROM nodes
    WHERE space_id = %(space)s AND task = %(task)s AND layer = 'observation' AND source = 'user' AND status = 'active'
    ORDER BY created_position LIMIT %(rows)s
)
ORDER BY created_position

-- name: latest_task_turns
SELECT {columns} FROM nodes
WHERE space_id = %(space)s AND task = %(task)s AND layer = 'observation' AND role IS NOT NULL
  AND status IN ('active', 'quarantined') AND (expires_at IS NULL OR expires_at > now())
ORDER BY created_position DESC LIMIT %(rows)s
