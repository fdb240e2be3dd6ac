-- name: use_schema
-- Searches only this schema and pgvector's, since a missing table must not be found in another deployment's schema.
SELECT set_config('search_path', quote_ident(%(schema)s) || ', ' || coalesce(
           (SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'), 'public'
       ), false),
       set_config('TimeZone', 'UTC', false),
       set_config('idle_in_transaction_session_timeout', '120s', false)

-- name: begin_read
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY

-- name: begin_write
BEGIN

-- name: lock_shared
LOCK TABLE {schema}.checkpoints IN ACCESS SHARE MODE

-- name: restrict_to_tenant
-- The tenant's name follows, as a literal.
SET LOCAL ROLE {role}; SET LOCAL treemem.tenant =

-- name: role_bypasses
SELECT rolsuper OR rolbypassrls OR rolname = current_user FROM pg_roles WHERE rolname = %(role)s

-- name: create_role
CREATE ROLE {role} NOLOGIN NOSUPERUSER NOBYPASSRLS

-- name: quoted_login
-- A pooler's login name may differ from the name that Postgres knows.
SELECT quote_ident(session_user)

-- name: may_assume_role
SELECT pg_has_role(
    session_user, %(role)s::name,
    CASE WHEN current_setting('server_version_num')::int >= 160000 THEN 'SET' ELSE 'MEMBER' END
)

-- name: grant_role
-- The user is named, because the keyword for the current user crashes some of Supabase's Postgres images.
GRANT {role} TO {user}

-- name: unusable_vector_schema
-- Returns the quoted name of pgvector's schema if the role, or else the current one, may not use it.
SELECT extnamespace::regnamespace::text FROM pg_extension
WHERE extname = 'vector' AND NOT has_schema_privilege(coalesce(%(role)s::name, current_user), extnamespace, 'USAGE')

-- name: grant_schema_usage
GRANT USAGE ON SCHEMA {schema} TO {role}

-- name: grant_to_role
GRANT USAGE ON SCHEMA {schema} TO {role};
GRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO {role};
GRANT INSERT, UPDATE ON {schema}.extract_queue, {schema}.extract_holds, {schema}.dominant_nodes TO {role};
GRANT DELETE ON {schema}.extract_holds TO {role}

-- name: try_locks
SELECT ARRAY(
    SELECT name FROM unnest(%(names)s::text[]) AS name
    WHERE pg_try_advisory_lock(hashtextextended(%(schema)s || ':' || name, 0))
), set_config('application_name', %(session)s, false)

-- name: unlock
SELECT ARRAY(
    SELECT pg_advisory_unlock(hashtextextended(%(schema)s || ':' || name, 0)) FROM unnest(%(names)s::text[]) AS name
), set_config('application_name', %(session)s, false)

-- name: locked
SELECT ARRAY(
    SELECT name FROM unnest(%(names)s::text[]) AS name WHERE hashtextextended(%(schema)s || ':' || name, 0) IN (
        SELECT classid::bigint << 32 | objid::bigint FROM pg_locks
        WHERE locktype = 'advisory' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    )
)

-- name: heartbeat
SELECT

-- name: terminate_stale_sessions
-- Finds the leased sessions that have sent no heartbeat, and ends every session of their processes.
WITH ours AS MATERIALIZED (
    SELECT pid, application_name AS name, state_change FROM pg_stat_activity
    WHERE usename = session_user AND datname = current_database() AND starts_with(application_name, %(prefix)s)
), silent AS (
    SELECT * FROM ours
    WHERE right(name, length(%(leased)s)) = %(leased)s AND state_change < now() - make_interval(secs => %(seconds)s)
), to_terminate AS MATERIALIZED (
    SELECT DISTINCT ours.pid FROM silent JOIN ours ON silent.name IN (ours.name, ours.name || %(leased)s)
    WHERE silent.pid = ANY(%(suspects)s::int[])
)
SELECT ARRAY(SELECT pid FROM silent), count(pg_terminate_backend(pid)) FROM to_terminate

-- name: lock_schemas
SELECT pg_advisory_xact_lock(hashtextextended('treemem:schemas', 0))

-- name: has_vector
SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'vector')

-- name: create_vector
CREATE SCHEMA IF NOT EXISTS public;
CREATE EXTENSION vector SCHEMA public

-- name: has_schema
SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = %(schema)s)

-- name: has_table
SELECT to_regclass(%(table)s) IS NOT NULL

-- name: tables
SELECT coalesce(array_agg(tablename::text), '{{}}') FROM pg_tables WHERE schemaname = %(schema)s

-- name: create_schema
CREATE SCHEMA {schema}

-- name: create_migrations
CREATE TABLE {schema}.migrations (version integer PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())

-- name: schema_version
SELECT coalesce(max(version), 0) FROM {schema}.migrations

-- name: record_migration
INSERT INTO {schema}.migrations (version) VALUES (%(version)s)

-- name: drop_schema
DROP SCHEMA IF EXISTS {schema} CASCADE

-- name: lock_exclusive
SET LOCAL lock_timeout = '5s';
LOCK TABLE {schema}.checkpoints IN ACCESS EXCLUSIVE MODE;
SET LOCAL lock_timeout = 0

-- name: rename_schema
ALTER SCHEMA {other} RENAME TO {schema}

-- name: analyze
ANALYZE spaces, nodes, history, usage, tasks, claims, snapshots, journal, search_documents, embed_queue, vectors,
    graph_nodes, graph_keys
