"""Manages the Postgres server that all the systems share."""

from collections.abc import Iterator
from contextlib import contextmanager
from secrets import token_hex
from urllib.parse import urlsplit

import psycopg

_DESCRIBE = """
SELECT current_setting('server_version'), default_version, current_setting('fsync'),
       current_setting('synchronous_commit')
FROM pg_available_extensions WHERE name = 'vector'
"""


def describe(url: str) -> dict[str, str]:
    """Returns the server's versions and durability settings, for the report."""
    with psycopg.connect(url) as connection:
        row = connection.execute(_DESCRIBE).fetchone() or ()
    return dict(zip(("version", "pgvector", "fsync", "synchronous_commit"), row, strict=False))


@contextmanager
def scratch_database(url: str) -> Iterator[str]:
    """Creates a database, yields its URL, and drops it afterwards."""
    name = f"peers_{token_hex(6)}"
    with psycopg.connect(url, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            # Without this, a search of an HNSW index that is filtered by user comes back short.
            server.execute(f"ALTER DATABASE {name} SET hnsw.iterative_scan = strict_order")
            yield urlsplit(url)._replace(path=f"/{name}").geturl()
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")
