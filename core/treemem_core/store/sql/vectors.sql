-- name: take_embed_jobs
WITH taken AS (
    DELETE FROM embed_queue WHERE serial = ANY(ARRAY(
        SELECT serial FROM embed_queue ORDER BY serial LIMIT %(rows)s FOR UPDATE SKIP LOCKED
    )) RETURNING space_id, id
)
SELECT wanted.* FROM taken LEFT JOIN LATERAL (
    SELECT tenant, text_hash, content FROM nodes JOIN spaces USING (space_id)
    WHERE space_id = taken.space_id AND id = taken.id AND text_hash IS NOT NULL AND NOT EXISTS (
        SELECT FROM vectors WHERE tenant = spaces.tenant AND model = %(model)s AND text_hash = nodes.text_hash
    ) LIMIT 1
) AS wanted ON true

-- name: save_vectors
INSERT INTO vectors (tenant, model, text_hash, embedding)
SELECT tenant, %(model)s, text_hash, embedding::vector
FROM unnest(%(tenants)s::text[], %(hashes)s::bytea[], %(vectors)s::text[]) AS new (tenant, text_hash, embedding)
ORDER BY tenant, text_hash
ON CONFLICT DO NOTHING

-- name: queue_missing_vectors
INSERT INTO embed_queue (space_id, id)
SELECT space_id, id FROM nodes JOIN spaces USING (space_id)
WHERE text_hash IS NOT NULL
  AND NOT EXISTS (
      SELECT FROM vectors WHERE tenant = spaces.tenant AND model = %(model)s AND text_hash = nodes.text_hash
  )
  AND NOT EXISTS (SELECT FROM embed_queue WHERE space_id = nodes.space_id AND id = nodes.id)

-- name: copy_vectors
INSERT INTO vectors SELECT tenant, model, text_hash, embedding FROM {other}.vectors AS old
WHERE embedding IS NOT NULL AND EXISTS (
    SELECT FROM nodes JOIN spaces USING (space_id) WHERE tenant = old.tenant AND text_hash = old.text_hash
)

-- name: drop_embedded_jobs
DELETE FROM embed_queue USING nodes JOIN spaces USING (space_id) JOIN vectors USING (tenant, text_hash)
WHERE embed_queue.space_id = nodes.space_id AND embed_queue.id = nodes.id AND model = %(model)s

-- name: any_embed_job
SELECT EXISTS (SELECT FROM embed_queue)

-- name: last_embed_job
SELECT max(serial) FROM embed_queue WHERE space_id = %(space)s

-- name: embed_jobs_left
SELECT count(*) FROM embed_queue WHERE space_id = %(space)s AND serial <= %(serial)s

-- name: queue_embed_jobs
INSERT INTO embed_queue (space_id, id) SELECT * FROM unnest(%(spaces)b::uuid[], %(ids)b::text[])

-- name: has_embeddings
SELECT EXISTS (
    SELECT FROM information_schema.columns
    WHERE table_schema = %(schema)s AND table_name = 'vectors' AND column_name = 'embedding'
)
