"""Migrates a schema, and replaces one schema with another."""

from collections.abc import Callable
from functools import cache
from importlib.resources import files

from psycopg import errors

from treemem_core.store import tenant_role
from treemem_core.store.database import Connection, Database, scalar
from treemem_core.store.queries import query
from treemem_core.store.tables import NAMES
from treemem_schemas.errors import Halted, InvalidInput, Unavailable

_SWITCH_ATTEMPTS = 12


@cache
def _migrations() -> dict[int, bytes]:
    """Returns the SQL of each migration by its number, in order."""
    folder = files(__package__) / "migrations"
    return dict(sorted((int(file.name.partition("_")[0]), file.read_bytes()) for file in folder.iterdir()))


def migrate(database: Database) -> list[int]:
    """Applies the missing migrations in one transaction, and returns their numbers."""
    with database.connection() as connection, connection.transaction():
        connection.execute(query("lift_statement_timeout"))
        connection.execute(query("lock_schemas"))
        _require_pgvector(connection)
        if not scalar(connection, "has_schema", schema=database.schema):
            connection.execute(query("create_schema", schema=database.quoted))
        if not (tables := _own_tables(connection, database)):
            connection.execute(query("create_migrations", schema=database.quoted))
        version = _version(connection, database)
        missing = [number for number in _migrations() if number > version]
        if not missing:
            require_current(connection, database)
            if absent := NAMES - tables:
                raise Halted(
                    f"the table {min(absent)} is missing; run `treemem rebuild` to make it from the log"
                )
        for number in missing:
            connection.execute(_migrations()[number])
            connection.execute(query("record_migration", schema=database.quoted), {"version": number})
        tenant_role.set_up(connection, database)
    return missing


def require_current(connection: Connection, database: Database) -> None:
    """Raises `Halted` unless the schema is at this release's last migration."""
    version, latest = _version(connection, database), max(_migrations())
    if version != latest:
        remedy = "run `treemem migrate`" if version < latest else "upgrade treemem"
        raise Halted(f"the database is at migration {version}, and this release at {latest}; {remedy}")


def drop(database: Database) -> None:
    """Drops the schema with all of its tables."""
    with database.connection() as connection:
        _drop(connection, database)


def require_droppable(database: Database) -> None:
    """Raises `InvalidInput` if the schema holds a table that is not treemem's."""
    with database.connection() as connection:
        _own_tables(connection, database)


def analyze(database: Database) -> None:
    """Updates the planner's statistics of the large tables."""
    with database.connection() as connection:
        connection.execute(query("analyze"))


def switch(live: Database, fresh: Database, catch_up: Callable[[], object]) -> None:
    """Drops `live`, and renames `fresh` to take its place.

    It calls `catch_up` while `live` is locked, so that `fresh` gets the last few events.
    """
    for _ in range(_SWITCH_ATTEMPTS):
        with live.connection() as connection:
            try:
                with connection.transaction():
                    connection.execute(query("lock_schemas"))
                    if "checkpoints" in _own_tables(connection, live):
                        connection.execute(query("lock_exclusive", schema=live.quoted))
                    catch_up()
                    _drop(connection, live)
                    connection.execute(query("rename_schema", other=fresh.quoted, schema=live.quoted))
                return
            except errors.LockNotAvailable:
                catch_up()  # readers queue behind the request, so give way to them and ask again
    raise Unavailable("a long transaction holds the live tables, so the rebuilt ones cannot take their place")


def _drop(connection: Connection, database: Database) -> None:
    _own_tables(connection, database)
    connection.execute(query("drop_schema", schema=database.quoted))


def _own_tables(connection: Connection, database: Database) -> set[str]:
    """Returns the names of the schema's tables. Raises `InvalidInput` if one is not treemem's."""
    tables = set(scalar(connection, "tables", schema=database.schema))
    if foreign := tables - NAMES:
        raise InvalidInput(
            f"the schema {database.schema} holds the table {min(foreign)}, which is not this release's, "
            "and a rebuild would drop it; move it, or set TREEMEM_SCHEMA to a schema for treemem alone"
        )
    return tables


def _version(connection: Connection, database: Database) -> int:
    """Returns the number of the last migration that was applied."""
    return int(connection.execute(query("schema_version", schema=database.quoted)).fetchall()[0][0])


def _require_pgvector(connection: Connection) -> None:
    """Creates the pgvector extension if it is missing, or says how an administrator can."""
    if not scalar(connection, "has_vector"):
        try:
            connection.execute(query("create_vector"))
        except (errors.FeatureNotSupported, errors.UndefinedFile, errors.InsufficientPrivilege):
            raise InvalidInput(
                "Postgres lacks pgvector: install it, and run CREATE EXTENSION vector as a superuser"
            ) from None
    if hidden := scalar(connection, "unusable_vector_schema", role=None):
        raise InvalidInput(
            f"pgvector is in the schema {hidden}, which this user may not use; as that schema's owner, run "
            f"GRANT USAGE ON SCHEMA {hidden} TO {scalar(connection, 'quoted_login')} WITH GRANT OPTION"
        )
