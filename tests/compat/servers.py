"""Puts a release's recorded data back on servers, and runs a role of the `treemem` command against it."""

import gzip
import os
import pwd
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import httpx
import psycopg

from support.local import TREEMEM, run
from support.waiting import until


def postgres_programs(url):
    """Returns the folder that holds the programs of the Postgres server at `url`, such as psql."""
    with psycopg.connect(url) as connection:
        return Path(connection.execute("SELECT setting FROM pg_config WHERE name = 'BINDIR'").fetchone()[0])


def restore_dump(release, programs, url):
    """Loads the release's dump into the empty database at `url`."""
    dump = gzip.decompress((release.folder / "postgres.sql.gz").read_bytes()).decode()
    run([programs / "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--single-transaction", url], input=dump)


@contextmanager
def old_stack_folder(release, programs):
    """Yields a copy of the release's stack folder, with Postgres's data made again from the dump."""
    # Not pytest's folder: the path of a Unix socket must be short, and Postgres's user must be able to enter.
    with TemporaryDirectory(prefix="treemem-", dir="/tmp") as scratch:
        Path(scratch).chmod(0o711)
        folder = Path(shutil.copytree(release.folder / "stack", Path(scratch) / "stack"))
        folder.chmod(0o711)
        version = folder / "postgres/data/PG_VERSION"
        released = version.read_text()
        shutil.rmtree(version.parent)
        _make_postgres_data(release, programs, folder / "postgres")
        assert version.read_text() == released, "today's Postgres cannot open the release's data directory"
        yield folder


@contextmanager
def running(role, env, command=TREEMEM):
    """Runs `treemem api` or `treemem serve` until the block ends, and yields its URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"

    def answers():
        assert process.poll() is None, os.pread(log.fileno(), 100_000, 0).decode()
        with suppress(httpx.TransportError):
            return client.get(f"{url}/healthz").is_success

    with TemporaryFile() as log, httpx.Client() as client:
        process = subprocess.Popen([*command, role, "--port", str(port)], env=os.environ | env, stderr=log)
        try:
            until(answers)
            yield url
        finally:
            process.kill()
            process.wait()


def _make_postgres_data(release, programs, home):
    """Makes the data directory as `treemem up` made it in 0.1.0, and fills it."""
    password = release.load("stack/stack")["postgres_password"]
    (home / "password").write_text(password)
    as_owner = {"cwd": home, "env": {"LC_ALL": "C"}}
    if os.geteuid() == 0:  # Postgres refuses to run as root
        users = {user.pw_name: user for user in pwd.getpwall()}
        user = users.get("postgres") or users["nobody"]
        for path in (home, home / "password"):
            os.chown(path, user.pw_uid, user.pw_gid)
        as_owner |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
    options = ["--username=treemem", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync"]
    run([programs / "initdb", *options, "--pwfile=password", "data"], **as_owner)
    (home / "password").unlink()

    control = [programs / "pg_ctl", "--pgdata=data", "--log=restore.log"]
    run([*control, "start", f"--options=--listen_addresses= --port=5432 --fsync=off -k {home}"], **as_owner)
    try:
        url = f"postgresql://treemem:{password}@/postgres?host={home}&port=5432"
        with psycopg.connect(url) as connection:  # a dump holds no roles
            connection.execute("CREATE ROLE treemem_tenant NOLOGIN; GRANT treemem_tenant TO treemem")
        restore_dump(release, programs, url)
    finally:
        run([*control, "stop"], **as_owner)
