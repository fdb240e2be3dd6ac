-- name: space_ids_of_partition
SELECT space_id, tenant FROM spaces WHERE partition = %(partition)s ORDER BY space_id

-- name: give_up_checkpoint
UPDATE checkpoints SET is_held = false, next_offset = 0, last_offset = NULL, last_time = NULL, stopped = NULL
WHERE partition = %(partition)s

-- name: delete_dead_letters
DELETE FROM dead_letters WHERE split_part(position, '.', 2)::int = %(partition)s

-- name: delete_backoffs_of_partition
DELETE FROM extract_holds WHERE (tenant, space) IN (SELECT tenant, name FROM spaces WHERE partition = %(partition)s)

-- name: export_vectors
COPY (
    SELECT * FROM vectors WHERE embedding IS NOT NULL AND (tenant, text_hash) IN (
        SELECT tenant, unnest(text_hashes) FROM search_documents JOIN spaces USING (space_id)
        WHERE partition = %(partition)s
    )
) TO STDOUT (FORMAT BINARY)

-- name: export_embedders
COPY embedders TO STDOUT (FORMAT BINARY)

-- name: export_set_aside
COPY (
    SELECT set_aside.* FROM set_aside LEFT JOIN spaces USING (space_id)
    WHERE coalesce(partition, nullif(split_part(set_aside.position, '.', 2), '')::int) = %(partition)s
) TO STDOUT (FORMAT BINARY)

-- name: import_rows
COPY {table} FROM STDIN (FORMAT BINARY)

-- name: copied_columns
-- A queue's serial numbers are left out, and so are given anew.
SELECT string_agg(quote_ident(column_name), ', ') FROM information_schema.columns
WHERE table_schema = %(schema)s AND table_name = %(table)s AND is_identity = 'NO'

-- name: adopt_rows
INSERT INTO {table} ({columns}) SELECT {columns} FROM {other}.{table} ON CONFLICT DO NOTHING

-- name: forget_earlier_stay
-- If these spaces were here before, an index in memory must not take their new documents for the old.
WITH unfenced AS (DELETE FROM projection_checkpoints WHERE space_id IN (SELECT space_id FROM {other}.spaces))
INSERT INTO refolds (space_id) SELECT space_id FROM {other}.spaces
ON CONFLICT (space_id) DO UPDATE SET token = gen_random_uuid()

-- name: adopt_checkpoint
WITH made_due AS (
    UPDATE archives SET archived_to = 0, ran_at = 'epoch', verified_at = NULL, problem = NULL WHERE partition = %(partition)s
)
UPDATE checkpoints SET is_held = true, next_offset = new.next_offset, last_offset = new.last_offset,
    last_time = new.last_time, ready_at = new.next_offset, stopped = NULL,
    life = concat(extract(epoch FROM pg_postmaster_start_time()), '/', 'checkpoints'::regclass::oid)
FROM {other}.checkpoints AS new
WHERE checkpoints.partition = %(partition)s AND (new.partition, new.epoch) = (checkpoints.partition, checkpoints.epoch)
