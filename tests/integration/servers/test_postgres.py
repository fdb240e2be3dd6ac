"""A database as a managed host gives it: no superuser, and pgvector in a schema of its own."""

from contextlib import closing
from secrets import token_hex

import numpy as np
import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from treemem import Halted, InvalidInput
from treemem_core.projections.rebuild import rebuild
from treemem_core.store import schema, vectors
from treemem_core.store.database import Database


class Host:
    """A new database, its superuser's connection, and the pool of a user who only owns it."""

    def __init__(self, admin, database):
        self.run = admin.execute
        self.database = database
        self.user = f'"{database.schema}.Owner"'
        self.role = database.role

    def load(self):
        """Loads vectors into memory, as the API does for a tenant."""
        with self.database.for_tenant("acme").read() as connection:
            return list(vectors.load(connection, "acme", "model", [b"hash"]))

    def search(self):
        """Has pgvector compare a vector, as the API does for a tenant."""
        with self.database.for_tenant("acme").read() as connection:
            return len(vectors.cosines(connection, "acme", "model", [b"hash"], np.ones(2, np.float32)))


@pytest.fixture
def host(stack):
    name, url = f"host_{token_hex(4)}", stack.env["TREEMEM_DATABASE_URL"]
    with psycopg.connect(url, autocommit=True) as server:
        server.execute(f"""CREATE ROLE "{name}.Owner" LOGIN PASSWORD 'secret'""")
        server.execute(f'CREATE DATABASE {name} OWNER "{name}.Owner"')
        with psycopg.connect(url, dbname=name, autocommit=True) as admin:
            admin.execute("CREATE SCHEMA extensions; CREATE EXTENSION vector SCHEMA extensions")
            as_owner = make_conninfo(url, dbname=name, user=f"{name}.Owner", password="secret")
            with closing(Database(as_owner, name)) as database:
                yield Host(admin, database)
        server.execute(f"DROP DATABASE {name} WITH (FORCE)")


def test_migrate_creates_the_role_and_lets_it_use_pgvector_s_schema(host, caplog):
    host.run(f"ALTER ROLE {host.user} CREATEROLE; ALTER SCHEMA extensions OWNER TO {host.user}")

    schema.migrate(host.database)

    assert (host.search(), caplog.text) == (1, "")


def test_recall_by_meaning_works_there_also_after_a_rebuild(host, deploy, endpoint):
    host.run(f"ALTER ROLE {host.user} CREATEROLE; ALTER SCHEMA extensions OWNER TO {host.user}")
    deployment = deploy(database_url=host.database.url, embedder="openai:words-64", embedder_url=endpoint.url)
    memory = deployment.memory()
    memory.remember("cat")
    deployment.settle()

    assert [hit.text for hit in memory.recall("feline")] == ["cat"]
    rebuild(deployment.runtime)
    assert [hit.text for hit in memory.recall("feline")] == ["cat"]


def test_migrate_grants_a_role_that_was_made_beforehand_if_it_may(host, caplog):
    host.run(f"CREATE ROLE {host.role}; GRANT {host.role} TO {host.user} WITH ADMIN TRUE, SET FALSE")
    host.run("GRANT USAGE ON SCHEMA extensions TO PUBLIC")

    schema.migrate(host.database)

    assert (host.search(), caplog.text) == (1, "")


def test_a_grant_that_migrate_may_not_make_is_a_warning_whose_command_works(host, caplog):
    host.run(f"CREATE ROLE {host.role}; GRANT USAGE ON SCHEMA extensions TO {host.user}")

    schema.migrate(host.database)
    membership, usage = (message.rpartition(", run ")[2] for message in caplog.messages)

    with pytest.raises(InvalidInput, match=f"permission denied to set role .{host.role}"):
        host.search()
    host.run(membership)
    for read in (host.search, host.load):
        with pytest.raises(Halted, match="cannot use pgvector"):
            read()
    host.run(usage)
    assert (host.search(), host.load()) == (1, [])


def test_a_user_who_may_not_use_pgvector_is_refused_with_a_command_that_works(host):
    host.run(f"ALTER ROLE {host.user} CREATEROLE")

    with pytest.raises(InvalidInput, match="pgvector is in the schema extensions") as raised:
        schema.migrate(host.database)
    host.run(str(raised.value).rpartition(", run ")[2])

    schema.migrate(host.database)
    assert host.search() == 1
