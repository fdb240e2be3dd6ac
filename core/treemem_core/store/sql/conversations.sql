-- name: conversation_turns
-- Selects turns of every status, with the id of the event that wrote each.
SELECT nodes.id, nodes.role, journal.id, nodes.content IS NOT NULL
FROM nodes JOIN journal ON journal.space_id = nodes.space_id AND journal.position = nodes.created_position
WHERE nodes.space_id = %(space)s AND nodes.layer = 'observation' AND nodes.role IS NOT NULL AND {conversation}
  AND NOT starts_with(coalesce(nodes.key, ''), 'image-text-')  -- what OCR has read was no message
ORDER BY nodes.created_position

-- name: known_event_ids
SELECT id FROM journal WHERE space_id = %(space)s AND first AND id = ANY(%(ids)s)
