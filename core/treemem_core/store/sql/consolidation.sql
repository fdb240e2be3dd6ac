-- name: nodes_with_findings
SELECT node.* FROM usage, LATERAL (
    SELECT {columns} FROM nodes WHERE space_id = usage.space_id AND id = usage.id LIMIT 1
) AS node
WHERE usage.space_id = %(space)s AND findings IS NOT NULL AND status IN ('active', 'quarantined')

-- name: consolidation_cursor
SELECT CASE WHEN version = %(version)s THEN through ELSE '' END, open_sessions, overviews_from
FROM consolidations WHERE space_id = %(space)s

-- name: save_consolidation_cursor
INSERT INTO consolidations VALUES (%(space)s, %(version)s, %(through)s, %(sessions)s::text[])
ON CONFLICT (space_id) DO UPDATE
SET version = excluded.version, through = excluded.through, open_sessions = excluded.open_sessions

-- name: first_unready
-- A node waits for search before it waits for its vector.
SELECT least(
    (SELECT min(position) FROM extract_queue WHERE space_id = %(space)s AND job = 'facts'),
    (SELECT min((SELECT position FROM nodes WHERE space_id = %(space)s AND id = waiting.id)) FROM (
        SELECT id FROM embed_queue WHERE space_id = %(space)s
        UNION ALL
        SELECT unnest(ids) FROM projection_queue WHERE projection = 'search' AND NOT background AND space_id = %(space)s
    ) AS waiting WHERE %(needs_vectors)s)
)

-- name: nodes_changed_after
SELECT {columns} FROM nodes WHERE space_id = %(space)s AND position > %(after)s
ORDER BY position FETCH FIRST (%(rows)s) ROWS WITH TIES

-- name: drop_consolidation_keys
-- Looking the rows up node by node keeps to the index, however stale the statistics are.
DELETE FROM consolidation_keys WHERE ctid = ANY(ARRAY(
    SELECT unnest(ARRAY(SELECT ctid FROM consolidation_keys WHERE space_id = %(space)s AND id = unwanted.id))
    FROM unnest(%(ids)s::text[]) AS unwanted (id)
))

-- name: drop_keys_of_emptied_nodes
DELETE FROM consolidation_keys WHERE ctid = ANY(ARRAY(
    SELECT unnest(ARRAY(SELECT ctid FROM consolidation_keys WHERE space_id = %(space)s AND id = nodes.id))
    FROM nodes WHERE space_id = %(space)s AND position > %(through)s AND content IS NULL
))

-- name: add_consolidation_keys
INSERT INTO consolidation_keys
SELECT %(space)s, * FROM unnest(%(ids)b::text[], %(keys)s::bigint[], %(positions)b::text[])

-- name: ids_with_consolidation_keys
SELECT wanted.key, id FROM unnest(%(keys)s::bigint[]) AS wanted (key), LATERAL (
    SELECT id, created_position FROM consolidation_keys WHERE space_id = %(space)s AND key = wanted.key
    ORDER BY created_position DESC LIMIT %(rows)s
) AS newest
ORDER BY created_position DESC, id

-- name: first_vectors
SELECT wanted.id, vector_send(embedding) FROM unnest(%(ids)b::text[]) AS wanted (id), LATERAL (
    SELECT text_hashes[1] AS hash FROM search_documents WHERE space_id = %(space)s AND id = wanted.id LIMIT 1
) AS stored, LATERAL (
    SELECT embedding FROM vectors
    WHERE tenant = %(tenant)s AND model = %(model)s AND text_hash = hash AND embedding IS NOT NULL LIMIT 1
) AS found

-- name: conversation_turn_ids
SELECT id FROM nodes
WHERE space_id = %(space)s AND session = %(session)s AND layer = 'observation' AND role IN ('user', 'assistant')
ORDER BY created_position DESC LIMIT %(rows)s

-- name: conversation_turn_ids_of_no_session
-- No index lists these turns, so only the space's latest nodes are searched for them.
SELECT id FROM (
    SELECT id, session, layer, role, created_position FROM nodes WHERE space_id = %(space)s
    ORDER BY created_position DESC LIMIT 1000
) AS latest
WHERE session IS NULL AND layer = 'observation' AND role IN ('user', 'assistant')
ORDER BY created_position DESC LIMIT %(rows)s

-- name: session_has_ended
SELECT created_at < %(since)s OR EXISTS (
    SELECT FROM journal
    WHERE space_id = %(space)s AND type = 'treemem.session_ended.v1' AND subject = %(branch)s
      AND position > nodes.created_position AND outcome = 'applied'
)
FROM nodes WHERE space_id = %(space)s AND id = %(turn)s
