"""Takes one partition's rows into a database, or out of it. Each step is one transaction in one database."""

from treemem_core.store import checkpoints, projections, upkeep, vectors
from treemem_core.store.database import Connection, Database, scalar
from treemem_core.store.queries import query
from treemem_core.store.tables import PROJECTION_TABLES, SPACE_TABLES
from treemem_schemas.errors import Unavailable

# The embedding queue is not adopted, but made anew from the vectors that are missing.
_ADOPTED_TABLES = [
    *(table for table in SPACE_TABLES if table != "embed_queue"),
    *PROJECTION_TABLES,
    *("projection_checkpoints", "set_aside", "dead_letters", "embedders", "vectors"),
]


def copy_from(source: Database, target: Database, partition: int, table: str) -> None:
    """Copies a partition's rows of `vectors`, `embedders` or `set_aside` into an empty table elsewhere."""
    with source.read() as reading, target.write() as writing:
        for connection in (reading, writing):
            connection.execute(query("lift_statement_timeout"))
        params = None if table == "embedders" else {"partition": partition}
        with (
            reading.cursor().copy(query(f"export_{table}"), params) as rows,
            writing.cursor().copy(query("import_rows", table=table)) as copy,
        ):
            for data in rows:
                copy.write(data)


def adopt(connection: Connection, filled: Database, partition: int) -> None:
    """Takes over a partition from a schema in the same database, which holds only that partition."""
    connection.execute(query("lift_statement_timeout"))
    params = {"partition": partition}
    if not connection.execute(query("adopt_checkpoint", other=filled.quoted), params, prepare=False).rowcount:
        raise Unavailable("the log has been repartitioned meanwhile; try again")
    connection.execute(query("forget_earlier_stay", other=filled.quoted), prepare=False)
    for table in _ADOPTED_TABLES:
        columns = scalar(connection, "copied_columns", schema=filled.schema, table=table)
        connection.execute(
            query("adopt_rows", table=table, columns=columns, other=filled.quoted), prepare=False
        )
    _queue_missing_vectors(connection)


def release(connection: Connection, partition: int) -> None:
    """Deletes all that the database has of a partition, and marks it as not held."""
    connection.execute(query("lift_statement_timeout"))
    params = {"partition": partition}
    checkpoints.lock(connection, partition)
    rows = connection.execute(query("space_ids_of_partition"), params).fetchall()
    spaces = [space for space, _ in rows]
    projections.fence(connection, spaces)  # so that no worker commits what it has derived from these rows
    for name in ("give_up_checkpoint", "delete_dead_letters", "delete_backoffs_of_partition"):
        connection.execute(query(name), params)
    for table in (*SPACE_TABLES, *PROJECTION_TABLES, "set_aside", "scrubs"):
        connection.execute(query("delete_spaces", table=table), {"spaces": spaces}, prepare=False)
    for tenant in {tenant for _, tenant in rows}:
        upkeep.sweep_vectors(connection, tenant)
    _queue_missing_vectors(connection)  # A node that arrived during the sweep may have counted on a vector.


def _queue_missing_vectors(connection: Connection) -> None:
    for model in vectors.embedders(connection)[:1]:
        vectors.queue_missing(connection, model)
