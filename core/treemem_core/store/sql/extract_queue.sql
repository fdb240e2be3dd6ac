-- name: queue_extractions
-- The entries are JSON, by space, since psycopg takes several times as long to send them as arrays.
INSERT INTO extract_queue (space_id, job, position, id, due_at)
SELECT key::uuid, entry ->> 0, entry ->> 1, entry ->> 2, now() + make_interval(secs => (entry ->> 3)::float8)
FROM jsonb_each(%(entries)s::jsonb), jsonb_array_elements(value) AS entry

-- name: dequeue_extractions
DELETE FROM extract_queue WHERE space_id = %(space)s AND job = %(job)s AND position <= %(position)s

-- name: hurry_extractions
-- Marking the last row of each job makes all the rows before it due too. A locked row is being deleted.
UPDATE extract_queue SET due_at = now() WHERE ctid = ANY(ARRAY(
    SELECT ctid FROM extract_queue AS row
    WHERE space_id = %(space)s AND (due_at IS NULL OR (%(all)s AND due_at > now()))
      AND (due_at IS NOT NULL OR position = (
          SELECT max(position) FROM extract_queue WHERE space_id = %(space)s AND job = row.job
      ))
    FOR UPDATE SKIP LOCKED
))

-- name: any_hurried_extraction
SELECT EXISTS (SELECT FROM extract_queue WHERE due_at <= now())

-- name: due_extractions
-- A job is due when enough turns have gathered, when an entry's time has come, or when the space has gone idle.
SELECT tenant, name, partition, job FROM (
    SELECT space_id, job, min(queued_at) AS since, coalesce(min(due_at) <= now(), false) AS hurried
    FROM extract_queue {only} GROUP BY space_id, job
    HAVING count(*) >= %(turns)s OR min(due_at) <= now()
        OR max(queued_at) <= now() - make_interval(secs => %(idle)s)
) AS due JOIN spaces USING (space_id)
WHERE parked_at IS NULL AND NOT EXISTS (
    SELECT FROM extract_holds AS backoff
    WHERE backoff.job = due.job AND backoff.tenant IN ('', spaces.tenant) AND backoff.space IN ('', name) AND until > now()
)
ORDER BY {order} LIMIT %(rows)s

-- name: queued_extractions
-- WITH TIES keeps the entries of one event together.
SELECT position, id, coalesce(due_at > now(), false) FROM extract_queue
WHERE space_id = %(space)s AND job = %(job)s AND position <= %(up_to)s
ORDER BY position FETCH FIRST (%(rows)s) ROWS WITH TIES

-- name: unfinished_restart
SELECT after, restarted FROM spaces, coalesce(extracted::json ->> 'facts', '') AS after
WHERE space_id = %(space)s AND after < restarted

-- name: stated_between
-- Each half follows an index, so a batch costs the same however large the space is.
(
    SELECT stated, id FROM nodes
    WHERE space_id = %(space)s AND created_position > %(after)s AND created_position < %(before)s
      AND stated = created_position AND status = 'active'
    ORDER BY created_position FETCH FIRST (%(rows)s) ROWS WITH TIES
) UNION ALL (
    SELECT stated, id FROM nodes
    WHERE space_id = %(space)s AND stated > %(after)s AND stated < %(before)s
      AND stated <> created_position AND status = 'active'
    ORDER BY stated FETCH FIRST (%(rows)s) ROWS WITH TIES
)
ORDER BY stated FETCH FIRST (%(rows)s) ROWS WITH TIES

-- name: hurry_facts
UPDATE extract_queue SET due_at = now() WHERE ctid = ANY(ARRAY(
    SELECT entry.ctid FROM unnest(%(spaces)b::uuid[], %(positions)b::text[]) AS turn (space_id, position), LATERAL (
        SELECT ctid FROM extract_queue WHERE space_id = turn.space_id AND job = 'facts' AND position = turn.position
        FOR UPDATE SKIP LOCKED
    ) AS entry
))

-- name: dequeue_facts
DELETE FROM extract_queue WHERE ctid = ANY(ARRAY(
    SELECT entry.ctid
    FROM unnest(%(spaces)b::uuid[], %(positions)b::text[], %(ids)b::text[]) AS memory (space_id, position, id), LATERAL (
        SELECT ctid FROM extract_queue
        WHERE space_id = memory.space_id AND job = 'facts' AND position = memory.position AND id = memory.id
        FOR UPDATE SKIP LOCKED
    ) AS entry
)) RETURNING space_id, due_at IS NOT NULL

-- name: extractions_left
SELECT job, count(*) FROM extract_queue WHERE space_id = %(space)s AND position <= %(position)s GROUP BY job

-- name: start_backoff
INSERT INTO extract_holds AS backoff
VALUES (%(job)s, %(tenant)s, %(space)s, now() + make_interval(secs => %(min_seconds)s), 1, %(cause)s)
ON CONFLICT (job, tenant, space) DO UPDATE SET
    failures = backoff.failures + 1,
    cause = excluded.cause,
    until = now() + make_interval(secs => greatest(least(2 ^ least(backoff.failures, 20), %(max_seconds)s), %(min_seconds)s))

-- name: is_paused
SELECT EXISTS (SELECT FROM extract_holds WHERE job = %(job)s AND until > now())

-- name: end_backoff
DELETE FROM extract_holds WHERE job = %(job)s AND tenant IN ('', %(tenant)s)
  AND (space = %(space)s OR (%(wider)s AND space = ''))

-- name: backoffs_of_space
SELECT job, tenant, space, failures, cause FROM extract_holds
WHERE tenant IN ('', %(tenant)s) AND space IN ('', %(space)s) ORDER BY until DESC

-- name: backoffs_in_force
SELECT job, tenant, space, failures, cause FROM extract_holds AS backoff WHERE EXISTS (
    SELECT FROM spaces
    WHERE backoff.tenant IN ('', tenant) AND backoff.space IN ('', name)
      AND EXISTS (SELECT FROM extract_queue WHERE space_id = spaces.space_id AND job = backoff.job)
) OR (job = 'embed' AND EXISTS (SELECT FROM embed_queue))
ORDER BY tenant, space, job

-- name: tokens_spent
SELECT tokens FROM llm_spending WHERE tenant = %(tenant)s AND day = (now() AT TIME ZONE 'UTC')::date

-- name: spend_tokens
INSERT INTO llm_spending AS old VALUES (%(tenant)s, (now() AT TIME ZONE 'UTC')::date, %(tokens)s)
ON CONFLICT (tenant) DO UPDATE
SET day = excluded.day, tokens = excluded.tokens + CASE WHEN old.day = excluded.day THEN old.tokens ELSE 0 END

-- name: copy_spending
INSERT INTO llm_spending SELECT tenant, day, tokens FROM {other}.llm_spending

-- name: note_extraction_traces
UPDATE extract_queue SET traceparent = traced.traceparent
FROM unnest(%(spaces)b::uuid[], %(positions)b::text[], %(traceparents)b::text[]) AS traced (space_id, position, traceparent)
WHERE extract_queue.space_id = traced.space_id AND job IN ('facts', 'progress') AND extract_queue.position = traced.position

-- name: extraction_traces
SELECT traceparent FROM extract_queue
WHERE space_id = %(space)s AND job = %(job)s AND position <= %(up_to)s AND traceparent IS NOT NULL
GROUP BY traceparent ORDER BY min(position)
