-- name: archive_states
-- Upkeep that failed is due again within a minute. The whole archive is verified once a day.
SELECT partition, coalesce(archived_to, 0), problem,
       coalesce(ran_at < now() - make_interval(secs => CASE
           WHEN problem IS NULL THEN %(seconds)s ELSE least(%(seconds)s, 60)
       END), false),
       coalesce(verified_at < now() - interval '1 day', true)
FROM checkpoints LEFT JOIN archives USING (partition) WHERE is_held ORDER BY partition

-- name: note_archive
INSERT INTO archives AS old VALUES (
    %(partition)s, coalesce(%(end)s::bigint, 0), now(), CASE WHEN %(verified)s THEN now() END, %(problem)s
)
ON CONFLICT (partition) DO UPDATE SET
    archived_to = coalesce(%(end)s::bigint, old.archived_to), ran_at = now(),
    verified_at = coalesce(excluded.verified_at, old.verified_at), problem = excluded.problem

-- name: pending_scrubs
-- A scrub is the removal of erased text from the log. `spaces.scrub` is the last position that needs one.
SELECT tenant, name, scrub FROM spaces LEFT JOIN scrubs USING (space_id)
WHERE scrub > coalesce(scrubs.done_to, '') AND (%(partition)s::int IS NULL OR partition = %(partition)s)

-- name: note_scrub
INSERT INTO scrubs AS old VALUES (%(space)s, %(position)s)
ON CONFLICT (space_id) DO UPDATE SET done_to = greatest(old.done_to, excluded.done_to)

-- name: last_scrub_before
SELECT max(journal.time)
FROM scrubs JOIN spaces USING (space_id) JOIN journal ON journal.space_id = scrubs.space_id AND journal.position = done_to
WHERE spaces.partition = ANY(%(partitions)s) AND journal.time < %(moment)s

-- name: erasures
SELECT subject, position, time, position <= coalesce((SELECT done_to FROM scrubs WHERE space_id = %(space)s), '')
FROM journal
WHERE space_id = %(space)s AND outcome = 'applied' AND type IN ('treemem.erased.v1', 'treemem.erased_all.v1')
ORDER BY position

-- name: empty_history
UPDATE history SET content = NULL FROM unnest(%(ids)s::text[], %(below)s::bigint[]) AS cut (node, below)
WHERE space_id = %(space)s AND id = node AND (below IS NULL OR below = 0 OR version < below) AND content IS NOT NULL

-- name: drop_snapshots
DELETE FROM snapshots WHERE space_id = %(space)s AND task = %(task)s AND position < %(before)s

-- name: nodes_for_upkeep
SELECT coalesce(octet_length(content), 0), {columns} FROM nodes
WHERE space_id = %(space)s AND created_position >= %(position)s AND (created_position, id) > (%(position)s, %(id)s)
  AND status <> 'erased' AND (purged IS NULL OR status IN ('active', 'superseded'))
ORDER BY created_position, id LIMIT %(rows)s

-- name: spaces_due
-- Tenants take turns. The hour of margin allows for a difference between the broker's clock and Postgres's.
SELECT tenant, name FROM spaces LEFT JOIN archives USING (partition)
WHERE partition = %(partition)s AND parked_at IS NULL
  AND (%(all)s OR ran_at IS NULL OR clock > ran_at - interval '1 hour' OR EXISTS (
      SELECT FROM consolidations AS done WHERE done.space_id = spaces.space_id AND (open_sessions <> '{{}}' OR EXISTS (
          SELECT FROM nodes WHERE nodes.space_id = done.space_id AND nodes.position > through
      ))
  ))
  AND NOT EXISTS (
      SELECT FROM extract_holds AS backoff
      WHERE (backoff.job, backoff.tenant, backoff.space) = ('upkeep', spaces.tenant, name) AND until > now()
  )
ORDER BY row_number() OVER (PARTITION BY tenant ORDER BY name), tenant

-- name: sweep_vectors
-- Makes one pass over both tables, since a join could take quadratic time on stale statistics.
DELETE FROM vectors WHERE ctid = ANY(ARRAY(
    SELECT unnest(array_agg(row)) FROM (
        SELECT text_hash, ctid FROM vectors WHERE tenant = %(tenant)s
        UNION ALL
        SELECT unnest(text_hashes), NULL FROM search_documents JOIN spaces USING (space_id) WHERE tenant = %(tenant)s
    ) AS stored_or_used (hash, row) GROUP BY hash HAVING bool_and(row IS NOT NULL)
))

-- name: start_upkeep
INSERT INTO archives (partition, archived_to, ran_at) SELECT partition, 0, now() FROM checkpoints ON CONFLICT DO NOTHING

-- name: oldest_scrub
SELECT coalesce(extract(epoch FROM now() - min(due.time))::float8, 0)
FROM spaces LEFT JOIN scrubs USING (space_id), LATERAL (
    SELECT time FROM journal
    WHERE space_id = spaces.space_id AND position > coalesce(done_to, '')
      AND (position = scrub OR (outcome = 'applied' AND type IN ('treemem.erased.v1', 'treemem.erased_all.v1')))
    ORDER BY position LIMIT 1
) AS due
WHERE scrub > coalesce(done_to, '')

-- name: make_upkeep_due
UPDATE archives SET ran_at = 'epoch'
