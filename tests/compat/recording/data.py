"""Runs a release's embedded stack, writes the history, and copies out everything that it stored."""

import gzip
import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psycopg

from compat.reading import read_spaces
from compat.recording import history
from support.local import LocalStack, run
from treemem import Memory

COMMAND = [str(Path(sys.executable).with_name("treemem"))]
SETTINGS = {"TREEMEM_PARTITIONS": "4", "TREEMEM_TRIM_AFTER_DAYS": "0"}


def write_json(file, value):
    file.write_text(json.dumps(value, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


def record_data(output):
    """Writes a release's stored data, and what the release read from it, into the folder `output`."""
    with TemporaryDirectory() as scratch, LocalStack(Path(scratch) / "stack", COMMAND, env=SETTINGS) as stack:
        stack.up("--embedded")
        url, tokens = stack.env["TREEMEM_URL"], _create_tokens(stack)
        with (
            Memory("alice", url, tokens["default"], agent="assistant", release="1.0", timeout=120) as alice,
            Memory("小梅", url, tokens["acme"], timeout=120) as mei,
        ):
            history.write_early_part(alice, mei)
            read_spaces(url, tokens)  # waits for extraction in every space
            for _ in range(3):  # archives nodes, then purges them, then copies the last events
                _treemem(stack, "upkeep", "--now")
            archived = _digests(stack)

            _treemem(stack, "token", "revoke", tokens["revoked"])
            history.write_late_part(alice, mei)
            read_spaces(url, tokens)
            with psycopg.connect(stack.env["TREEMEM_DATABASE_URL"]) as connection:
                # While this lock is held, the embed job cannot save a vector.
                connection.execute("LOCK TABLE treemem.vectors IN SHARE MODE")
                history.write_part_without_vectors(alice, mei)
                postgres_version = _dump(connection, stack.env["TREEMEM_DATABASE_URL"], output)
            history.write_part_after_dump(alice)
            alice.export(output / "export.jsonl")
            (output / "export.jsonl").chmod(0o644)

        spaces = read_spaces(url, tokens)
        listed = json.loads(_treemem(stack, "token", "list", "--json"))
        write_json(output / "reads.json", {"spaces": spaces, "archived_digests": archived, "tokens": listed})
        write_json(output / "tokens.json", {"secret": stack.env["TREEMEM_SECRET"], "tokens": tokens})
        write_json(output / "openapi.json", httpx.get(f"{url}/openapi.json").json())
        _copy_stack(stack.folder, output, postgres_version)

        # The tests run upkeep too, so it must have nothing left to change.
        _treemem(stack, "upkeep", "--now")
        assert _digests(stack) == {name: space["digest"] for name, space in spaces.items()}


def _treemem(stack, *arguments):
    return run([*COMMAND, *arguments], stack.env | SETTINGS).stdout


def _create_tokens(stack):
    create = ["token", "create", "--grant", "*=read,write,erase", "--tenant"]
    options = {
        "default": [*create, "default"],
        "acme": [*create, "acme", "--expires", "36500d"],
        "reader": ["token", "create", "--tenant", "default", "--grant", "ali*=read", "--agent", "auditor"],
        "revoked": [*create, "default"],
    }
    return {name: _treemem(stack, *arguments).strip() for name, arguments in options.items()}


def _digests(stack):
    verdicts = json.loads(_treemem(stack, "verify", "--json"))
    return {f"{verdict['tenant']}/{verdict['space']}": verdict["digest"] for verdict in verdicts}


def _dump(connection, url, output):
    """Dumps the database with the server's own pg_dump, and returns the server's major version."""
    (programs,) = connection.execute("SELECT setting FROM pg_config WHERE name = 'BINDIR'").fetchone()
    dump = run([f"{programs}/pg_dump", url]).stdout
    (output / "postgres.sql.gz").write_bytes(gzip.compress(dump.encode(), mtime=0))
    return connection.info.server_version // 10_000


def _copy_stack(folder, output, postgres_version):
    """Copies the stack's folder. Of Postgres it keeps only the version, since the dump has the data."""
    copy = output / "stack"
    shutil.copytree(folder / "archive", copy / "archive")
    shutil.copyfile(folder / "stack.json", copy / "stack.json")
    (copy / "postgres/data").mkdir(parents=True)
    (copy / "postgres/data/PG_VERSION").write_text(f"{postgres_version}\n")
    (copy / "log").mkdir()
    with (
        closing(sqlite3.connect(folder / "log/log.sqlite")) as log,
        closing(sqlite3.connect(copy / "log/log.sqlite")) as backup,
    ):
        log.backup(backup)
        # An embedded log holds the same control records, byte for byte, as Kafka's control topic.
        records = log.execute("SELECT value FROM control ORDER BY position").fetchall()
    (output / "control.jsonl").write_bytes(b"".join(value + b"\n" for (value,) in records))
