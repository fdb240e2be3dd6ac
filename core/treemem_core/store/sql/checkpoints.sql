-- name: checkpoints
SELECT partition, epoch, topic_id, partitions, next_offset, last_offset, last_time, ready_at, stopped
FROM checkpoints ORDER BY partition

-- name: checkpoint
SELECT partition, epoch, topic_id, partitions, next_offset, last_offset, last_time, ready_at, stopped
FROM checkpoints WHERE partition = %(partition)s

-- name: partition_count
SELECT partitions FROM checkpoints LIMIT 1

-- name: seed_checkpoints
INSERT INTO checkpoints (partition, epoch, topic_id, partitions, ready_at)
SELECT number - 1, %(epoch)s, %(topic_id)s, %(partitions)s, ready_at
FROM unnest(%(ends)s::bigint[]) WITH ORDINALITY AS ends (ready_at, number)
ON CONFLICT DO NOTHING

-- name: hold_checkpoint
SELECT next_offset FROM checkpoints WHERE partition = %(partition)s FOR UPDATE

-- name: advance_checkpoint
UPDATE checkpoints SET next_offset = %(next_offset)s, last_offset = %(last_offset)s, last_time = %(last_time)s
WHERE partition = %(partition)s AND next_offset = %(expected)s

-- name: mark_stopped
UPDATE checkpoints SET stopped = %(reason)s
WHERE partition = %(partition)s AND stopped IS DISTINCT FROM %(reason)s
