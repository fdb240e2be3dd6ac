-- name: nodes_of_topics
SELECT latest.* FROM unnest(%(topics)s::bigint[]) AS wanted (topic), LATERAL (
    SELECT node.* FROM search_documents AS stored, LATERAL (
        SELECT {columns} FROM nodes WHERE space_id = stored.space_id AND id = stored.id LIMIT 1
    ) AS node
    WHERE stored.space_id = %(space)s AND topic = wanted.topic ORDER BY position DESC LIMIT %(rows)s
) AS latest

-- name: nodes_of_categories
SELECT node.* FROM unnest(%(categories)s::text[]) AS wanted (category), LATERAL (
    SELECT id FROM search_documents WHERE space_id = %(space)s AND category = wanted.category
    ORDER BY revision DESC LIMIT %(rows)s
) AS latest, LATERAL (
    SELECT {columns} FROM nodes WHERE space_id = %(space)s AND id = latest.id AND status = 'active' LIMIT 1
) AS node

-- name: facts_from
SELECT node.* FROM (
    SELECT DISTINCT unnest(derived) AS id FROM unnest(%(turns)s::text[]) AS turn (id), LATERAL (
        SELECT derived FROM usage WHERE space_id = %(space)s AND id = turn.id LIMIT 1
    ) AS used
) AS derived, LATERAL (
    SELECT {columns} FROM nodes WHERE space_id = %(space)s AND id = derived.id
      AND type IN ('fact', 'preference', 'constraint', 'goal') AND step_status IS NULL LIMIT 1
) AS node

-- name: requests_answered
SELECT wanted.id, before.id FROM unnest(%(replies)s::text[]) AS wanted (id), LATERAL (
    SELECT session, created_position FROM nodes WHERE space_id = %(space)s AND id = wanted.id LIMIT 1
) AS reply, LATERAL (
    SELECT id, obeyed, status FROM (
        SELECT id, obeyed, status, session, layer, created_position FROM nodes
        WHERE space_id = %(space)s AND created_position < reply.created_position
        ORDER BY created_position DESC LIMIT 50
    ) AS latest
    WHERE layer = 'observation' AND session IS NOT DISTINCT FROM reply.session
    ORDER BY created_position DESC LIMIT 1
) AS before
WHERE obeyed AND status = 'discarded'

-- name: earlier_turns
SELECT {columns} FROM nodes
WHERE space_id = %(space)s AND session = %(session)s AND created_position < %(position)s
  AND layer = 'observation' AND status = 'active' AND stated IS NOT NULL
ORDER BY created_position DESC LIMIT %(rows)s

-- name: earlier_turns_of_no_session
SELECT {columns} FROM (
    SELECT * FROM nodes WHERE space_id = %(space)s AND created_position < %(position)s
    ORDER BY created_position DESC LIMIT 50
) AS latest
WHERE session IS NULL AND layer = 'observation' AND status = 'active' AND stated IS NOT NULL
ORDER BY created_position DESC LIMIT %(rows)s

-- name: latest_memories
SELECT {columns} FROM nodes
WHERE space_id = %(space)s AND status = 'active' AND type IN ('fact', 'preference', 'constraint', 'goal')
  AND step_status IS NULL
ORDER BY position DESC LIMIT %(rows)s

-- name: nearest_memories
-- Compares the vectors that are already stored, so that the extract worker needs no embedding model.
WITH turns AS MATERIALIZED (
    SELECT model, embedding FROM search_documents JOIN vectors ON tenant = %(tenant)s AND text_hash = text_hashes[1]
    WHERE space_id = %(space)s AND id = ANY(%(turns)s) AND embedding IS NOT NULL
      AND model = (SELECT model FROM embedders ORDER BY chosen_at DESC LIMIT 1)
), memories AS MATERIALIZED (
    SELECT id, embedding FROM search_documents JOIN vectors ON tenant = %(tenant)s AND text_hash = text_hashes[1]
    WHERE space_id = %(space)s AND id = ANY(%(memories)s) AND model = (SELECT model FROM turns LIMIT 1)
)
SELECT DISTINCT near.id FROM turns, LATERAL (
    SELECT id FROM memories WHERE vector_dims(embedding) = vector_dims(turns.embedding)
    ORDER BY embedding <#> turns.embedding LIMIT %(rows)s
) AS near

-- name: task_turn_ids
SELECT id FROM nodes
WHERE space_id = %(space)s AND task = %(task)s AND layer = 'observation' AND status IN ('active', 'quarantined')
  AND stated IS NOT NULL AND (expires_at IS NULL OR expires_at > now())
  AND created_position > %(after)s AND created_position <= %(through)s
ORDER BY created_position

-- name: task_memories
-- In a long task, the goals and the stages are kept before any later memory.
SELECT {columns} FROM (
    SELECT * FROM nodes
    WHERE space_id = %(space)s AND task = %(task)s AND layer <> 'observation' AND status = 'active'
      AND step_status IS NULL AND (type <> 'summary' OR stated IS NOT NULL)
    ORDER BY type IN ('goal', 'branch') DESC, created_position DESC LIMIT %(rows)s
) AS kept
ORDER BY created_position DESC

-- name: experiences
SELECT {columns} FROM nodes WHERE space_id = %(space)s AND type = 'experience' AND status = 'active'
ORDER BY position DESC, id LIMIT %(rows)s

-- name: used_by_task
-- Selects what was read for the task and, if no other task was worked on meanwhile, all that was read while it ran.
SELECT id FROM usage JOIN nodes USING (space_id, id)
WHERE space_id = %(space)s AND status = 'active' AND layer IN ('memory', 'plan')
  AND task IS DISTINCT FROM %(task)s
  AND (%(task)s = ANY(tasks) OR (accessed_at >= %(since)s AND accessed_at <= %(until)s AND NOT EXISTS (
      SELECT FROM tasks WHERE space_id = %(space)s AND name <> %(task)s AND updated_at > %(since)s
  )))
ORDER BY accessed_at DESC LIMIT %(rows)s
