-- name: node_history
SELECT {columns} FROM history WHERE space_id = %(space)s AND id = %(id)s ORDER BY version

-- name: versions_of_nodes
SELECT {columns} FROM history WHERE space_id = %(space)s AND id = ANY(%(ids)s)
UNION ALL
SELECT {columns} FROM nodes WHERE space_id = %(space)s AND id = ANY(%(ids)s)

-- name: node_page
-- One event can make several branches, so the id breaks ties. A page ends early once it holds enough bytes.
SELECT {columns} FROM (
    SELECT *, sum(size) OVER (ORDER BY created_position, id) - size AS before FROM (
        SELECT *, coalesce(octet_length(content), 0) AS size FROM nodes
        WHERE space_id = %(space)s
          AND created_position >= %(position)s AND (created_position, id) > (%(position)s, %(id)s)
          AND (%(status)s::text IS NULL OR status = %(status)s)
          AND CASE WHEN %(layer)s::text IS NULL THEN layer <> 'branch' ELSE layer = %(layer)s END
          AND (%(types)s::text[] IS NULL OR type = ANY(%(types)s))
          AND (%(task)s::text IS NULL OR task = %(task)s)
          AND (%(of_agent)s::text IS NULL OR agent = %(of_agent)s)
          AND (%(path)s::text IS NULL OR starts_with(path || '/', %(path)s || '/'))
        ORDER BY created_position, id LIMIT %(rows)s
    ) AS page
) AS sized
WHERE before < %(bytes)s ORDER BY created_position, id

-- name: turn_page
-- Selects the newest first. A page ends early once it holds enough bytes.
SELECT {columns} FROM (
    SELECT *, sum(size) OVER (ORDER BY created_position DESC) - size AS before FROM (
        SELECT *, coalesce(octet_length(content), 0) AS size FROM nodes
        WHERE space_id = %(space)s AND layer = 'observation' AND {session}
          AND (role IS NOT NULL OR stated IS NOT NULL OR key IS NULL)  -- a document's passage is no turn
          AND status IN ('active', 'quarantined') AND (expires_at IS NULL OR expires_at > now())
          AND (%(cursor)s::text IS NULL OR created_position < %(cursor)s)
        ORDER BY created_position DESC LIMIT %(rows)s
    ) AS page
) AS sized
WHERE before < %(bytes)s ORDER BY created_position DESC

-- name: essential_nodes
SELECT {columns} FROM nodes
WHERE space_id = %(space)s AND (pinned OR type = 'constraint') AND (pinned OR source = 'user')
  AND status = 'active' AND (expires_at IS NULL OR expires_at > now()) AND (task IS NULL OR task = %(task)s)
ORDER BY type = 'constraint' DESC, pinned DESC, importance DESC, position DESC LIMIT %(rows)s

-- name: user_memories
SELECT {columns} FROM nodes
WHERE space_id = %(space)s AND type IN ('fact', 'preference', 'constraint', 'goal') AND task IS NULL
  AND status = 'active' AND (expires_at IS NULL OR expires_at > now()) AND octet_length(content) < 65536
  AND (source = 'user' OR (pinned AND source IN ('system', 'agent')))
ORDER BY pinned DESC, type = 'constraint' DESC, importance DESC, created_position DESC, id LIMIT %(rows)s

-- name: has_experience
SELECT EXISTS (SELECT FROM nodes WHERE space_id = %(space)s AND type = 'experience' AND status = 'active')

-- name: snapshots
SELECT {columns} FROM snapshots
WHERE space_id = %(space)s AND (%(task)s::text IS NULL OR task = %(task)s) ORDER BY position

-- name: journal_line
SELECT {columns} FROM journal WHERE space_id = %(space)s AND position = %(position)s

-- name: journal_lines
SELECT {columns} FROM journal WHERE space_id = %(space)s AND position = ANY(%(positions)s)

-- name: line_that_made
-- A version has the time of the event that made it, unless a worker has confirmed it since. That event names
-- the node, or else changes many nodes, as a rewind does. A new statement changes no node but its own.
SELECT {columns} FROM journal, LATERAL (
    SELECT split_part(type, '.', 2) AS action, subject IS NOT DISTINCT FROM %(id)s AS names_it
) AS event
WHERE space_id = %(space)s AND position > %(after)s AND position <= %(until)s AND outcome = 'applied'
  AND action NOT IN ('accessed', 'rated') AND (names_it OR action NOT IN ('remembered', 'observed'))
  AND (names_it OR time = %(time)s OR position = %(until)s OR (%(is_confirmed)s AND action = 'undone'))
ORDER BY time = %(time)s AND NOT (%(is_confirmed)s AND action IN ('extracted', 'consolidated')) DESC,
         names_it DESC, action = 'undone' DESC, position DESC
LIMIT 1

-- name: journal_page
SELECT {columns} FROM journal
WHERE space_id = %(space)s AND position > %(cursor)s AND position >= %(since)s AND type <> 'treemem.blanked.v1'
  AND (%(until)s::text IS NULL OR position <= %(until)s)
  AND (%(since_time)s::timestamptz IS NULL OR time >= %(since_time)s)
  AND (%(until_time)s::timestamptz IS NULL OR time <= %(until_time)s)
  AND (%(agent)s::text IS NULL OR agent = %(agent)s)
  AND (%(release)s::text IS NULL OR release = %(release)s)
  AND (%(outcome)s::text IS NULL OR outcome = %(outcome)s)
ORDER BY position LIMIT %(rows)s

-- name: space_names
SELECT name FROM spaces WHERE tenant = %(tenant)s AND name > %(cursor)s ORDER BY name LIMIT %(rows)s

-- name: spaces_of_partition
SELECT tenant, name FROM spaces WHERE partition = %(partition)s

-- name: spaces_of_tenant
SELECT name FROM spaces WHERE tenant = %(tenant)s ORDER BY name
