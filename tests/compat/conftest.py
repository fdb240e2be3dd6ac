import shutil
from secrets import token_hex

import psycopg
import pytest

from compat.release import RELEASES
from compat.servers import postgres_programs, restore_dump, running
from support.local import treemem


@pytest.fixture(scope="session", params=RELEASES, ids=lambda release: release.version)
def release(request):
    return request.param


@pytest.fixture(scope="package")
def programs(stack):
    return postgres_programs(stack.env["TREEMEM_DATABASE_URL"])


@pytest.fixture(scope="package")
def copy_log(release, stack, tmp_path_factory):
    """Returns a function that copies the release's log and archive, and gives the settings that use them.

    Each copy gets an empty database of its own on the shared Postgres.
    """

    def copy_log():
        folder = shutil.copytree(release.folder / "stack", tmp_path_factory.mktemp("release") / "stack")
        shared, database = stack.env["TREEMEM_DATABASE_URL"], f"compat_{token_hex(4)}"
        with psycopg.connect(shared, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {database}")
        return {
            "TREEMEM_EMBEDDED_LOG": str(folder / "log/log.sqlite"),
            "TREEMEM_ARCHIVE": str(folder / "archive"),
            "TREEMEM_DATABASE_URL": f"{shared.rpartition('/')[0]}/{database}",
            "TREEMEM_SECRET": release.load("tokens")["secret"],
        }

    return copy_log


@pytest.fixture(scope="package")
def upgraded(release, programs, copy_log):
    """The settings of today's roles, which run on the release's dump after `treemem migrate`."""
    env = copy_log()
    restore_dump(release, programs, env["TREEMEM_DATABASE_URL"])
    with psycopg.connect(env["TREEMEM_DATABASE_URL"]) as connection:
        assert connection.execute("SELECT FROM treemem.embed_queue").rowcount, "no node waits for its vector"
    treemem("migrate", env=env)
    env["TREEMEM_EMBEDDER"] = release.embedder  # so that recall can be compared with what the release found
    with running("serve", env) as url:
        yield env | {"TREEMEM_URL": url}
