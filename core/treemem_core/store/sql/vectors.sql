-- name: fresh_embed_jobs
-- Gives each tenant an equal share of the rows. Each step of `tenants` jumps through the index to the next tenant.
WITH RECURSIVE tenants (prefix) AS (
    SELECT ''::bytea
    UNION ALL
    SELECT (
        SELECT substr(uuid_send(space_id), 1, 6) FROM embed_queue
        WHERE substr(uuid_send(space_id), 1, 6) > prefix ORDER BY 1 LIMIT 1
    ) FROM tenants WHERE prefix IS NOT NULL
)
SELECT ARRAY(
    SELECT serial FROM tenants, LATERAL (
        -- The range keeps Postgres on the tenants' index. With equality, it may walk the primary key instead.
        SELECT serial FROM embed_queue WHERE substr(uuid_send(space_id), 1, 6) BETWEEN prefix AND prefix
        ORDER BY substr(uuid_send(space_id), 1, 6) DESC, serial DESC
        LIMIT (SELECT greatest(1, %(rows)s / greatest(1, count(prefix) - 1)) FROM tenants)
        FOR UPDATE SKIP LOCKED
    ) AS newest
    ORDER BY serial DESC LIMIT %(rows)s
)

-- name: take_embed_jobs
-- A job whose node has changed since its search document was made is dropped, since search queues it again.
WITH taken AS (
    DELETE FROM embed_queue WHERE serial = ANY(%(fresh)s::bigint[] || ARRAY(
        SELECT serial FROM embed_queue WHERE serial <> ALL(%(fresh)s::bigint[])
        ORDER BY serial LIMIT %(rows)s - cardinality(%(fresh)s::bigint[]) FOR UPDATE SKIP LOCKED
    )) RETURNING serial, space_id, id
)
SELECT serial, taken.space_id, taken.id, tenant, node.position, coalesce(missing, '{{}}') FROM taken LEFT JOIN LATERAL (
    SELECT tenant, nodes.position, ARRAY(
        SELECT hash FROM unnest(text_hashes) AS hash WHERE (
            SELECT true FROM vectors WHERE tenant = spaces.tenant AND model = %(model)s AND text_hash = hash
        ) IS NULL LIMIT %(rows)s + 1
    ) AS missing
    FROM search_documents JOIN nodes USING (space_id, id) JOIN spaces USING (space_id)
    WHERE space_id = taken.space_id AND id = taken.id AND node_version = nodes.version LIMIT 1
) AS node ON true ORDER BY serial

-- name: texts_to_embed
SELECT wanted.*, stored.* FROM unnest(%(spaces)b::uuid[], %(ids)b::text[]) AS wanted (space_id, id), LATERAL (
    SELECT text, CASE WHEN text IS NULL THEN content END, document, text_hashes
    FROM search_documents JOIN nodes USING (space_id, id)
    WHERE space_id = wanted.space_id AND id = wanted.id AND node_version = nodes.version LIMIT 1
) AS stored

-- name: return_embed_jobs
INSERT INTO embed_queue (serial, space_id, id) OVERRIDING SYSTEM VALUE
SELECT * FROM unnest(%(serials)s::bigint[], %(spaces)s::uuid[], %(ids)s::text[])

-- name: save_vector
INSERT INTO vectors (tenant, model, text_hash, embedding, reading) VALUES (%s, %s, %s, %b, %b) ON CONFLICT DO NOTHING

-- name: drop_unwanted_vectors
-- If a node has lost its document, its vectors go, unless another node of its tenant has the same passage.
DELETE FROM vectors USING
    unnest(%(tenants)s::text[], %(hashes)s::bytea[], %(spaces)s::uuid[], %(ids)s::text[]) AS made (owner, hash, space, node)
WHERE tenant = owner AND model = %(model)s AND text_hash = hash AND CASE
    WHEN (SELECT text_hashes IS NOT NULL FROM search_documents WHERE space_id = space AND id = node) THEN false
    ELSE (
        SELECT true FROM search_documents JOIN spaces USING (space_id)
        WHERE spaces.tenant = owner AND hash = ANY(text_hashes) LIMIT 1
    ) IS NULL
END

-- name: load_vectors
SELECT number - 1, found.* FROM unnest(%(hashes)b::bytea[]) WITH ORDINALITY AS wanted (hash, number), LATERAL (
    SELECT vector_send(embedding) FROM vectors
    WHERE tenant = %(tenant)s AND model = %(model)s AND text_hash = hash LIMIT 1
) AS found

-- name: load_readings
SELECT hash, found.reading FROM unnest(%(hashes)b::bytea[]) AS hash, LATERAL (
    SELECT reading FROM vectors
    WHERE tenant = %(tenant)s AND model = %(model)s AND text_hash = hash AND reading IS NOT NULL LIMIT 1
) AS found

-- name: cosines
-- This is an exact scan. Vectors are of unit length, so the inner product is the cosine.
SELECT array_agg(coalesce((
    SELECT -(embedding <#> %(vector)s::vector) FROM vectors
    WHERE tenant = %(tenant)s AND model = %(model)s AND text_hash = hash AND vector_dims(embedding) = %(size)s
), 'NaN') ORDER BY number)
FROM unnest(%(hashes)b::bytea[]) WITH ORDINALITY AS wanted (hash, number)

-- name: count_vectors
SELECT count(*) FROM unnest(%(hashes)b::bytea[]) AS hash
WHERE (SELECT true FROM vectors WHERE tenant = %(tenant)s AND model = %(model)s AND text_hash = hash)

-- name: choose_embedder
INSERT INTO embedders (model) VALUES (%(model)s) ON CONFLICT (model) DO UPDATE SET chosen_at = clock_timestamp()

-- name: embedders
SELECT ARRAY(SELECT model FROM embedders ORDER BY chosen_at DESC)

-- name: any_other_vector
-- It counts, so that the primary key's index can answer and no vector is read.
SELECT count(*) > 0 FROM vectors WHERE model <> %(model)s

-- name: retire_embedders
WITH retired AS (DELETE FROM embedders WHERE model <> %(model)s RETURNING model)
DELETE FROM vectors WHERE model IN (SELECT model FROM retired)

-- name: queue_missing_vectors
-- As joins, these would take quadratic time whenever the statistics say that a table is still empty.
INSERT INTO embed_queue (space_id, id)
SELECT space_id, id FROM (
    SELECT space_id, id, (SELECT tenant FROM spaces WHERE space_id = stored.space_id) AS owner, unnest(text_hashes) AS hash
    FROM search_documents AS stored
) AS passages
WHERE (SELECT true FROM vectors WHERE tenant = owner AND model = %(model)s AND text_hash = hash) IS NULL
EXCEPT SELECT space_id, id FROM embed_queue
ORDER BY space_id

-- name: copy_vectors
INSERT INTO embedders SELECT model, chosen_at FROM {other}.embedders;
ANALYZE {other}.vectors;
INSERT INTO vectors SELECT old.* FROM {other}.vectors AS old
WHERE embedding IS NOT NULL AND (tenant, text_hash) IN (
    SELECT tenant, unnest(text_hashes) FROM search_documents JOIN spaces USING (space_id)
);
TRUNCATE embed_queue

-- name: any_embed_job
SELECT EXISTS (SELECT FROM embed_queue)

-- name: any_embedded_soon
SELECT EXISTS (
    SELECT FROM (SELECT space_id, id FROM embed_queue ORDER BY serial LIMIT %(rows)s) AS next
    WHERE space_id = %(space)s AND id = ANY(%(ids)s)
)

-- name: last_embed_job
SELECT max(serial) FROM embed_queue WHERE space_id = %(space)s

-- name: embed_jobs_left
SELECT count(*) FROM embed_queue WHERE space_id = %(space)s AND serial <= %(serial)s

-- name: queue_embed_jobs
INSERT INTO embed_queue (space_id, id) SELECT * FROM unnest(%(spaces)b::uuid[], %(ids)b::text[])

-- name: has_embeddings
SELECT count(*) = 2 FROM information_schema.columns WHERE table_schema = %(schema)s
  AND (table_name, column_name) IN (('vectors', 'embedding'), ('embedders', 'chosen_at'))
