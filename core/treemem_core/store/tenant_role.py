"""Sets up the Postgres role that the API assumes in each tenant's transaction."""

import logging
from contextlib import suppress

from psycopg import errors

from treemem_core.store.database import Connection, Database, scalar
from treemem_core.store.queries import query
from treemem_schemas.errors import InvalidInput

log = logging.getLogger(__name__)


def set_up(connection: Connection, database: Database) -> None:
    """Creates the role if it is missing, and gives it its rights. Call it within a transaction.

    A grant that this user may not make gets only a warning, since a deployment can work without it: the
    API may log in as another user, and recall needs pgvector only with an embedding model.
    """
    role, user = f'"{database.role}"', scalar(connection, "quoted_login")
    bypasses = scalar(connection, "role_bypasses", role=database.role)
    if bypasses:
        raise InvalidInput(f"the role {role} must be subject to row-level security, and not be treemem's own")
    if bypasses is None:
        try:
            connection.execute(query("create_role", role=role))
            connection.execute(query("grant_role", role=role, user=user))
        except errors.InsufficientPrivilege:
            raise InvalidInput(
                f"Postgres lacks the role that keeps tenants apart; as a superuser, run CREATE ROLE {role}; "
                f"GRANT {role} TO {user}"
            ) from None
    connection.execute(query("grant_to_role", schema=database.quoted, role=role))
    _grant_membership(connection, database.role, user)
    _grant_pgvector(connection, database.role)


def _grant_membership(connection: Connection, role: str, quoted_user: str) -> None:
    """Lets the user assume the role, or warns that it cannot."""
    if not scalar(connection, "may_assume_role", role=role):
        _attempt(connection, query("grant_role", role=f'"{role}"', user=quoted_user))
    if not scalar(connection, "may_assume_role", role=role):
        log.warning(
            f"an API that logs in as {quoted_user} cannot read, because it may not assume the role {role}; "
            f'as a superuser, run GRANT "{role}" TO {quoted_user}'
        )


def _grant_pgvector(connection: Connection, role: str) -> None:
    """Lets the role use the schema that pgvector is installed in, or warns that it cannot."""
    if schema := scalar(connection, "unusable_vector_schema", role=role):
        _attempt(connection, query("grant_schema_usage", schema=schema, role=f'"{role}"'))
    if schema := scalar(connection, "unusable_vector_schema", role=role):
        log.warning(
            f"recall with an embedding model will fail, because the role {role} may not use pgvector; "
            f'as the owner of its schema, run GRANT USAGE ON SCHEMA {schema} TO "{role}"'
        )


def _attempt(connection: Connection, grant: bytes) -> None:
    """Makes a grant if this user may. Postgres refuses some with an error, and others with only a notice."""
    with suppress(errors.InsufficientPrivilege), connection.transaction():
        connection.execute(grant)
