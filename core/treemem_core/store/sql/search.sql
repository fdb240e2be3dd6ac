-- name: index_version
-- A whole rebuild makes a new table, which has a new oid. Folding one space again gives it a new token.
-- After a restart the server may be a restored copy, whose revisions count differently.
SELECT concat(pg_postmaster_start_time(), 'nodes'::regclass::oid, (SELECT token FROM refolds WHERE space_id = %(space)s)),
       coalesce((SELECT revision FROM projection_checkpoints WHERE projection = 'search' AND space_id = %(space)s), 0),
       ARRAY(SELECT model FROM embedders ORDER BY chosen_at DESC)

-- name: changed_documents
-- The columns are the fields of `IndexEntry`. The last of the node's own says whether it is an extracted fact.
SELECT stored.id, node_version, node.*, CASE WHEN status = ANY(%(statuses)s) THEN document END, text_hashes
FROM search_documents AS stored, LATERAL (
    SELECT created_position, layer, type, key, task, agent, path, session, role, at, expires_at,
           CASE WHEN merged AND status = 'superseded' THEN 'merged' ELSE status END AS status,
           valid_until, superseded_by, changed_by, sources, overview, screening,
           stated IS NULL AND layer <> 'observation' AND type NOT IN ('summary', 'experience')
               AND step_status IS NULL
    FROM nodes WHERE space_id = stored.space_id AND id = stored.id LIMIT 1
) AS node
WHERE stored.space_id = %(space)s AND revision > %(after)s AND revision <= %(through)s

-- name: changed_history
SELECT {columns} FROM history
WHERE space_id = %(space)s AND status = 'superseded'
  AND id IN (SELECT id FROM search_documents WHERE space_id = %(space)s AND revision > %(after)s AND revision <= %(through)s)
ORDER BY id

-- name: stored_texts
SELECT id, node_version, text FROM search_documents WHERE space_id = %(space)s AND id = ANY(%(ids)s)

-- name: ids_with_terms
-- A document is JSON that lists its terms with spaces between them. Only forgetting runs this scan.
SELECT id FROM (
    SELECT id, revision, (
        SELECT count(*) FROM unnest(%(terms)s::text[]) AS term WHERE strpos(words, ' ' || term || ' ') > 0
    ) AS matches
    FROM (
        SELECT id, revision, replace(document, '"', ' ') AS words FROM search_documents
        WHERE space_id = %(space)s ORDER BY revision DESC LIMIT %(searched)s
    ) AS latest
) AS counted
WHERE matches > 0 AND (
    SELECT status IN ('active', 'pending', 'superseded', 'archived') FROM nodes
    WHERE space_id = %(space)s AND id = counted.id
)
ORDER BY matches DESC, revision DESC, id LIMIT %(rows)s
