-- name: count_writes
-- The batch's first minute may continue the stored one. A peak is kept for an hour, unless a higher one comes.
INSERT INTO write_rates AS old
SELECT space_id, writer, last, in_last + carried * (first = last)::int,
       CASE WHEN in_first + carried > in_peak THEN first ELSE peak END, greatest(in_first + carried, in_peak)
FROM unnest(
    %(spaces)b::uuid[], %(writers)b::text[], %(firsts)b::timestamptz[], %(in_first)s::int[],
    %(lasts)b::timestamptz[], %(in_last)s::int[], %(peaks)b::timestamptz[], %(in_peak)s::int[]
) AS new (space_id, writer, first, in_first, last, in_last, peak, in_peak), LATERAL (
    SELECT coalesce(max(writes), 0) AS carried FROM write_rates
    WHERE space_id = new.space_id AND writer = new.writer AND minute = first
) AS stored
ON CONFLICT (space_id, writer) DO UPDATE SET minute = excluded.minute, writes = excluded.writes, (peak_at, peak) = (
    SELECT peak_at, peak FROM (VALUES (old.peak_at, old.peak), (excluded.peak_at, excluded.peak)) AS both_ (peak_at, peak)
    WHERE peak_at > excluded.peak_at - interval '1 hour' ORDER BY peak DESC, peak_at DESC LIMIT 1
)

-- name: note_dominant
INSERT INTO dominant_nodes VALUES (%(space)s, %(id)s, %(led)s, %(out_of)s, now())
ON CONFLICT (space_id, id) DO UPDATE SET led = excluded.led, out_of = excluded.out_of, noted_at = now()

-- name: flags
SELECT tenant, kind, name, subject, detail, time FROM (
    SELECT space_id, 'burst' AS kind, nullif(writer, '') AS subject, peak || ' writes in a minute' AS detail, peak_at AS time
    FROM write_rates WHERE peak >= %(burst)s AND peak_at > now() - interval '1 hour'
    UNION ALL
    SELECT space_id, 'dominant', id, 'first for ' || led || ' of the last ' || out_of || ' queries', noted_at
    FROM dominant_nodes JOIN nodes USING (space_id, id)
    WHERE noted_at > now() - interval '1 hour' AND status IN ('active', 'quarantined')
) AS raised JOIN spaces USING (space_id) {only} ORDER BY time DESC
