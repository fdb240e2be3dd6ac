-- name: limit_session
-- Also returns the session's process id, since a pooler tells the client one of its own.
SELECT pg_backend_pid(), set_config('statement_timeout', %(seconds)s || 's', false)

-- name: lift_statement_timeout
SET LOCAL statement_timeout = 0

-- name: session_is_working
-- The name is compared too, because after a failover the process id may be another client's.
SELECT EXISTS (
    SELECT FROM pg_stat_activity
    WHERE pid = %(pid)s AND starts_with(application_name, %(session)s)
        AND state IN ('active', 'disabled') AND wait_event_type IS DISTINCT FROM 'Client'
)

-- name: terminate_session
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE pid = %(pid)s AND starts_with(application_name, %(session)s)
