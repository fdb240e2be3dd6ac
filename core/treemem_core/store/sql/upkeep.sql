-- name: archive_states
SELECT partition, coalesce(archived_to, 0), problem,
       coalesce(ran_at < now() - make_interval(secs => CASE
           WHEN problem IS NULL THEN %(seconds)s ELSE least(%(seconds)s, 60)
       END), true),
       coalesce(verified_at < now() - interval '1 day', true)
FROM checkpoints LEFT JOIN archives USING (partition) ORDER BY partition

-- name: note_archive
INSERT INTO archives AS old VALUES (
    %(partition)s, coalesce(%(end)s::bigint, 0), now(), CASE WHEN %(verified)s THEN now() END, %(problem)s
)
ON CONFLICT (partition) DO UPDATE SET
    archived_to = coalesce(%(end)s::bigint, old.archived_to), ran_at = now(),
    verified_at = coalesce(excluded.verified_at, old.verified_at), problem = excluded.problem

-- name: pending_scrubs
SELECT tenant, name, scrub FROM spaces LEFT JOIN scrubs USING (space_id)
WHERE scrub > coalesce(scrubs.done_to, '') AND (%(partition)s::int IS NULL OR partition = %(partition)s)

-- name: note_scrub
INSERT INTO scrubs AS old VALUES (%(space)s, %(position)s)
ON CONFLICT (space_id) DO UPDATE SET done_to = greatest(old.done_to, excluded.done_to)

-- name: erasures
SELECT subject, position, time, position <= coalesce((SELECT done_to FROM scrubs WHERE space_id = %(space)s), '')
FROM journal
WHERE space_id = %(space)s AND outcome = 'applied' AND type IN ('treemem.erased.v1', 'treemem.erased_all.v1')
ORDER BY position

-- name: empty_history
UPDATE history SET content = NULL WHERE space_id = %(space)s AND id = ANY(%(ids)s) AND content IS NOT NULL

-- name: sweep_vectors
DELETE FROM vectors WHERE tenant = %(tenant)s AND NOT EXISTS (
    SELECT FROM (
        SELECT unnest(text_hashes) AS hash FROM nodes JOIN spaces USING (space_id) WHERE tenant = %(tenant)s
    ) AS used WHERE hash = text_hash
)
