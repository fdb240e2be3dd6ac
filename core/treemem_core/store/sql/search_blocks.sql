-- name: count_unpacked
INSERT INTO pack_queue AS old (space_id, passages)
SELECT * FROM unnest(%(spaces)b::uuid[], %(passages)b::bigint[]) ORDER BY 1
ON CONFLICT (space_id) DO UPDATE SET passages = old.passages + excluded.passages

-- name: next_to_pack
-- The number is that of the index `pack_queue_due`, and of `DUE_PASSAGES`.
SELECT space_id, tenant, passages, token, counts FROM pack_queue JOIN spaces USING (space_id)
WHERE passages >= 500 AND not_before <= now() ORDER BY not_before LIMIT %(rows)s

-- name: postpone_packing
UPDATE pack_queue SET not_before = now() + make_interval(secs => %(seconds)s) WHERE space_id = %(space)s

-- name: finish_packing
UPDATE pack_queue SET passages = passages - %(passages)s + %(left)s WHERE space_id = %(space)s AND token = %(token)s

-- name: void_packing
UPDATE pack_queue SET token = gen_random_uuid() WHERE space_id = %(space)s

-- name: drop_blocks_of_nodes
WITH dropped AS (
    DELETE FROM search_blocks
    WHERE space_id = %(space)s AND EXISTS (SELECT FROM unnest(node_keys) AS key WHERE key = ANY(%(keys)b::bigint[]))
    RETURNING space_id
)
UPDATE pack_queue SET passages = passages + 500 WHERE space_id IN (SELECT space_id FROM dropped)

-- name: drop_unfit_blocks
DELETE FROM search_blocks WHERE space_id = %(space)s AND (
    version <> %(version)s OR model IS DISTINCT FROM %(model)s
    OR (SELECT sum(node_count) FROM search_blocks WHERE space_id = %(space)s) > %(max_nodes)s
)

-- name: pack_again
UPDATE pack_queue SET passages = passages + 500 WHERE space_id IN (
    -- In the order in which search locks these rows.
    SELECT space_id FROM pack_queue
    WHERE space_id IN (SELECT space_id FROM search_blocks WHERE model IS DISTINCT FROM %(model)s)
    ORDER BY space_id FOR UPDATE
)

-- name: block_ranges
SELECT after, through, row_count FROM search_blocks
WHERE space_id = %(space)s AND after >= %(since)s AND version = %(version)s ORDER BY after

-- name: load_block
SELECT parts, model, centre, signs FROM search_blocks WHERE space_id = %(space)s AND after = %(after)s

-- name: centre_of_blocks
SELECT centre FROM search_blocks WHERE space_id = %(space)s AND centre IS NOT NULL ORDER BY after LIMIT 1

-- name: save_block
INSERT INTO search_blocks VALUES (
    %(space)s, %(after)s, %(through)s, %(version)s, cardinality(%(keys)b::bigint[]), %(rows)s, %(model)s,
    %(centre)b::bytea, %(keys)b::bigint[], %(parts)b::bytea[], %(signs)b::bytea[]
)

-- name: lock_pack_entry
SELECT true FROM pack_queue WHERE space_id = %(space)s AND token = %(token)s FOR UPDATE

-- name: drop_overlapping_blocks
DELETE FROM search_blocks WHERE space_id = %(space)s AND after < %(through)s AND through > %(after)s

-- name: next_revisions
-- A document counts as at least one passage.
SELECT coalesce(min(revision) FILTER (WHERE passages >= %(passages)s), %(until)s), coalesce(max(passages), 0) FROM (
    SELECT revision, sum(coalesce(cardinality(text_hashes), 1)) OVER (ORDER BY revision) AS passages FROM (
        SELECT revision, text_hashes FROM search_documents
        WHERE space_id = %(space)s AND revision > %(after)s AND revision <= %(until)s
        ORDER BY revision LIMIT %(passages)s
    ) AS following
) AS summed
