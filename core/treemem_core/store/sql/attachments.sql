-- name: contents_with_attachments
-- The first test of the content is the condition of the index `nodes_with_attachments`.
SELECT content FROM nodes
WHERE space_id = %(space)s AND strpos(content, ';sha256:') > 0 AND strpos(content, %(hash)s) > 0
ORDER BY position DESC LIMIT %(rows)s

-- name: queue_for_ocr
-- A hidden turn goes first, since its text has to be hidden too, which takes no time.
INSERT INTO ocr_queue (space_id, id, place)
SELECT space_id, id, CASE WHEN hidden THEN 'epoch' ELSE
    greatest(now(), (SELECT max(place) FROM ocr_queue WHERE space_id = new.space_id))
    + row_number() OVER (PARTITION BY space_id ORDER BY number) * interval '1 second'
END
FROM unnest(%(spaces)b::uuid[], %(ids)b::text[], %(hidden)b::boolean[])
    WITH ORDINALITY AS new (space_id, id, hidden, number)

-- name: next_for_ocr
-- The texts that a worker would read may be in the log already. So a space waits while its tables are
-- being filled again, and while an import, which pauses upkeep, is under way.
SELECT serial, tenant, name, id FROM ocr_queue JOIN spaces USING (space_id) JOIN checkpoints USING (partition)
WHERE not_before <= now() AND parked_at IS NULL AND next_offset >= ready_at AND NOT EXISTS (
    SELECT FROM extract_holds AS backoff
    WHERE (backoff.job, backoff.tenant, backoff.space) = ('upkeep', spaces.tenant, name) AND until > now()
)
ORDER BY place LIMIT 1 {lock}

-- name: postpone_ocr
UPDATE ocr_queue SET not_before = now() + make_interval(secs => %(seconds)s) WHERE serial = %(serial)s

-- name: dequeue_ocr
DELETE FROM ocr_queue WHERE serial = %(serial)s AND space_id = %(space)s AND id = %(id)s

-- name: count_ocr_left
SELECT count(*) FROM ocr_queue WHERE space_id = %(space)s
