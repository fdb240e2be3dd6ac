"""What operators do to a running system: failovers, repartitions, moves, restored segments and upgrades."""

import io
import shutil
import signal
import subprocess
import sys
import tarfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psycopg

from faults.fleet import PATIENCE_SECONDS, ROLES, patiently
from faults.network import Fault
from treemem_infra.programs import fetch_programs
from treemem_infra.stack import free_port
from treemem_infra.supervisor import Service
from treemem_schemas.errors import Unavailable

RELEASE_0_1_0 = "32a3159c1fffb7035241b40dbcdb647eb2e5d4a7"
_TESTS = Path(__file__).parents[1]
_PACKAGES = ("schemas", "events", "core", "workers", "services", "sdk", "cli", "infra")
_REPLICA_LAG_SECONDS = 5


def fail_over(fleet):
    """Makes a replica, cuts it off while writes go on, kills the primary, and promotes the replica."""
    primary, url = fleet.members["postgres"], fleet.env["TREEMEM_DATABASE_URL"]
    options, old_data = primary.service.options, primary.service.command[2]
    data, port = f"data-{time.time_ns()}", free_port(fleet.stack.config.ports.values())

    def back_up():
        shutil.rmtree(options["cwd"] / data, ignore_errors=True)
        flags = [
            "--write-recovery-conf",
            "--checkpoint=fast",
            "--no-sync",
            f"--dbname={url}",
            f"--pgdata={data}",
        ]
        with suppress(subprocess.SubprocessError):
            program = fetch_programs().postgres / "pg_basebackup"
            return subprocess.run([program, *flags], capture_output=True, check=True, timeout=120, **options)
        raise Unavailable("pg_basebackup failed")

    patiently(back_up)
    own_url = url.replace(fleet.addresses["postgres"], f"127.0.0.1:{port}")
    command = [data if part == old_data else part for part in primary.service.command] + [f"--port={port}"]
    fleet.add("replica", replace(primary.service, command=command, ready=lambda: _run_sql(own_url, "SELECT")))
    replica = fleet.members["replica"]
    patiently(lambda: _require(replica.service.ready(), "the replica did not start"))
    fleet.network.begin(lag := Fault("silence", replica.family, ("postgres",)))
    time.sleep(_REPLICA_LAG_SECONDS)
    primary.held = True
    del fleet.members["postgres"]
    primary.send(signal.SIGCONT)
    primary.popen.send_signal(signal.SIGQUIT)  # a kill would leave its shared memory behind
    primary.popen.wait()
    patiently(
        lambda: _require(_run_sql(own_url, "SELECT pg_promote() WHERE pg_is_in_recovery()"), "no promotion")
    )
    replica.log = primary.log
    fleet.members["postgres"], fleet.network.targets["postgres"] = fleet.members.pop("replica"), port
    fleet.network.end(lag)
    shutil.rmtree(options["cwd"] / old_data)


def repartition(fleet, partition_count, kill_after_seconds):
    """Runs the command until it succeeds. The first time, it is killed after it has closed the epoch."""

    def attempt(kill=False):
        with (fleet.folder / "logs/repartition.log").open("ab") as log:
            arguments = [sys.executable, "-m", "treemem_cli", "repartition", str(partition_count)]
            command = subprocess.Popen(arguments, env=fleet.environment, stdout=log, stderr=log)
        while kill and command.poll() is None:
            with suppress(Unavailable):
                if fleet.runtime.reader.control.state(max_age=0.2).is_closing:
                    time.sleep(kill_after_seconds)
                    command.kill()
            time.sleep(0.1)
        _require(command.wait(PATIENCE_SECONDS) == 0, "treemem repartition failed")

    with suppress(Unavailable):
        attempt(kill=True)
    patiently(attempt)


def move_partition(fleet, partition, kill_after_seconds):
    """Moves a partition to the database that it is not in. The first try is killed, if it lasts that long."""
    home = patiently(lambda: fleet.runtime.reader.control.state(max_age=0)).placement.home_of(partition)
    to = "second" if home == "main" else "main"

    def attempt(seconds=PATIENCE_SECONDS):
        arguments = [sys.executable, "-m", "treemem_cli", "move-partition", str(partition), "--to", to]
        with (fleet.folder / "logs/move.log").open("ab") as log:
            done = subprocess.run(arguments, env=fleet.environment, stdout=log, stderr=log, timeout=seconds)
        _require(done.returncode == 0, "treemem move-partition failed")

    with suppress(Unavailable, subprocess.TimeoutExpired):
        attempt(kill_after_seconds)
    patiently(attempt)


def damage_segment(fleet, pick):
    """Overwrites the middle of a segment, and returns what restores it, or None if there is no segment."""
    if not (files := sorted(Path(fleet.runtime.settings.archive).rglob("*.parquet"))):
        return None

    file = files[int(pick * len(files))]

    def flip():
        with suppress(FileNotFoundError), file.open("r+b") as segment:
            segment.seek(middle := segment.seek(0, io.SEEK_END) // 2)
            flipped = bytes(byte ^ 0xFF for byte in segment.read(64))
            segment.seek(middle)
            segment.write(flipped)
            return True

    return flip if flip() else None


def start_old_agent(fleet):
    client = _TESTS / "compat/releases/0.1.0/client.zip"
    options = {"env": fleet.environment | {"PYTHONPATH": str(client)}}
    fleet.add(
        "agent-old",
        Service("agent-old", [sys.executable, "-P", _TESTS / "faults/old_agent.py"], options=options),
    )


def start_old_roles(fleet):
    """Runs every role of release 0.1.0, whose source it takes from this repository's history."""
    source = fleet.folder / "0.1.0"
    packed = subprocess.run(
        ["git", "archive", RELEASE_0_1_0], cwd=_TESTS.parent, capture_output=True, check=True
    )
    with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as tar:
        tar.extractall(source, filter="data")
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--target", source / "needs", "selectolax"], check=True
    )
    path = ":".join(str(source / folder) for folder in (*_PACKAGES, "needs"))
    options = {"env": fleet.environment | {"PYTHONPATH": path, "TREEMEM_EMBEDDER": "none"}}
    treemem = [sys.executable, "-P", "-m", "treemem_cli"]
    patiently(
        lambda: _require(subprocess.run([*treemem, "migrate"], **options).returncode == 0, "no migration")
    )
    for name, arguments in ROLES.items():
        port = [] if name.startswith("dispatcher") else ["--port", str(fleet.stack.config.ports[name])]
        fleet.add(name, Service(name, [*treemem, *arguments, *port], options=options))


def upgrade(fleet):
    """Follows docs/upgrading.md: stops the workers, migrates, and replaces the APIs one at a time."""

    def stop(names):
        for name in names:
            fleet.members[name].held = True
            fleet.members[name].popen.terminate()
        for name in names:
            fleet.members[name].popen.wait()

    def start(names):
        for name in names:
            fleet.members[name].service, fleet.members[name].held = fleet.role(name), False
        patiently(lambda: _require(all(map(fleet.is_healthy, names)), "the new roles did not start"))

    apis = [name for name in ROLES if name.startswith("api")]
    stop(readers := [name for name in ROLES if name not in apis])
    fleet.migrate()
    start(readers)
    for name in apis:
        stop([name])
        start([name])


def _run_sql(url, statement):
    with suppress(psycopg.Error), psycopg.connect(url, connect_timeout=2, autocommit=True) as connection:
        connection.execute(statement)
        return True
    return False


def _require(condition, cause):
    if not condition:
        raise Unavailable(cause)
