"""Measures one system in its own Python: `python -m peers.child NAME JOB RESULT`."""

import json
import os
import platform
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import psycopg

from peers.catalogue import SYSTEMS
from peers.driver import Driver


def main(name: str, job: str, result: str) -> None:
    """Measures the system `name` on the file `job`, and writes the figures to the file `result`."""
    entry, database = SYSTEMS[name], os.environ["PEERS_DATABASE_URL"]

    def analyze() -> None:
        """Updates Postgres's statistics, so that query plans do not depend on when autovacuum ran."""
        with psycopg.connect(database, autocommit=True) as connection:
            connection.execute("ANALYZE")

    with import_module(f"peers.systems.{name.replace('-', '_')}").start(database) as system:
        figures = Driver(system, json.loads(Path(job).read_bytes())).measure(entry.sample_only, analyze)
    versions = {"python": platform.python_version()} | {name: version(name) for name in entry.packages}
    Path(result).write_text(json.dumps(figures | {"versions": versions}))


if __name__ == "__main__":
    main(*sys.argv[1:])
