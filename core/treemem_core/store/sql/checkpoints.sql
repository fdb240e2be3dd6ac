-- name: checkpoints
-- `life` names the server's start and the table. If either differs, the rows may be from a backup, and
-- `ready_at` is reported as unknown.
SELECT partition, epoch, topic_id, partitions, next_offset, last_offset, last_time,
       CASE WHEN life = concat(extract(epoch FROM pg_postmaster_start_time()), '/', 'checkpoints'::regclass::oid) THEN ready_at ELSE 1000000000000 END, stopped,
       is_held
FROM checkpoints ORDER BY partition

-- name: seed_checkpoints
INSERT INTO checkpoints (partition, epoch, topic_id, partitions, ready_at, life, is_held)
SELECT number - 1, %(epoch)s, %(topic_id)s, %(partitions)s, ready_at,
       concat(extract(epoch FROM pg_postmaster_start_time()), '/', 'checkpoints'::regclass::oid), number - 1 = ANY(%(held)s::int[])
FROM unnest(%(ends)s::bigint[]) WITH ORDINALITY AS ends (ready_at, number)
ON CONFLICT DO NOTHING

-- name: lock_checkpoint
SELECT next_offset FROM checkpoints WHERE partition = %(partition)s FOR UPDATE

-- name: advance_checkpoints
-- A compare-and-set on several rows: it moves all of them, or none if any is not at its expected offset.
WITH moves AS (
    SELECT * FROM json_to_recordset(%(moves)s::json)
        AS move (partition int, epoch int, expected bigint, next_offset bigint, last_offset bigint, last_time timestamptz)
), unmoved AS MATERIALIZED (
    SELECT FROM checkpoints JOIN moves USING (partition, epoch) WHERE checkpoints.next_offset = expected AND is_held
    ORDER BY partition FOR NO KEY UPDATE OF checkpoints {if_locked}
)
UPDATE checkpoints SET next_offset = moves.next_offset, last_offset = moves.last_offset, last_time = moves.last_time
FROM moves
WHERE checkpoints.partition = moves.partition AND (SELECT count(*) FROM unmoved) = (SELECT count(*) FROM moves)

-- name: mark_stopped
UPDATE checkpoints SET stopped = %(reason)s
WHERE partition = %(partition)s AND is_held AND stopped IS DISTINCT FROM %(reason)s

-- name: set_ready_at
UPDATE checkpoints SET ready_at = %(end)s,
    life = concat(extract(epoch FROM pg_postmaster_start_time()), '/', 'checkpoints'::regclass::oid)
WHERE partition = %(partition)s

-- name: lock_all_checkpoints
-- Every other transaction holds a weak lock on this table, so none of them sees parts of two epochs.
SET LOCAL lock_timeout = '5s';
LOCK TABLE checkpoints IN ACCESS EXCLUSIVE MODE

-- name: drop_checkpoints
WITH of_upkeep AS (DELETE FROM archives) DELETE FROM checkpoints

-- name: start_checkpoints_at
UPDATE checkpoints SET next_offset = (%(starts)s::bigint[])[partition + 1]

-- name: space_keys
SELECT space_id, tenant, name FROM spaces

-- name: move_spaces
UPDATE spaces SET partition = moved.partition
FROM unnest(%(spaces)b::uuid[], %(partitions)s::int[]) AS moved (space_id, partition)
WHERE spaces.space_id = moved.space_id AND spaces.partition <> moved.partition
