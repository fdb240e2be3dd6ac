"""Prepares the files of Kafka, Postgres and Valkey in a stack's folder, and describes how to run each."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import psycopg

from treemem_infra.downloads import is_root, make_folder
from treemem_infra.programs import Programs
from treemem_infra.stack import HOST, Stack, write_private
from treemem_infra.supervisor import Service
from treemem_schemas.errors import InvalidInput, Unavailable

# The ports that the three servers listen on. `controller` is Kafka's second port.
PORT_NAMES = ("kafka", "controller", "postgres", "valkey")
_JAVA_OPTIONS = (
    # These three make Kafka quick to start and light on a laptop, at some cost in peak throughput.
    "-Xmx1g",
    "-XX:+UseParallelGC",
    "-XX:TieredStopAtLevel=1",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
)
_POSTGRES_SETTINGS = {
    "listen_addresses": HOST,
    "unix_socket_directories": "",
    "max_connections": 300,
    "shared_buffers": "256MB",
    "jit": "off",
    # The details of an error would quote the row, and so put a memory's text in the server's log.
    "log_error_verbosity": "terse",
}


def kafka(stack: Stack, programs: Programs, extra_properties: Mapping[str, object] = {}) -> Service:
    """Prepares a single Kafka node in KRaft mode, and formats its storage on first use.

    The node has no replica to fall back on, so it syncs each record to disk before acknowledging it.
    """
    folder = stack.private_folder("kafka")
    broker, controller = stack.address("kafka"), stack.address("controller")
    properties = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": f"1@{controller}",
        "controller.listener.names": "CONTROLLER",
        "listeners": f"PLAINTEXT://{broker},CONTROLLER://{controller}",
        "log.dirs": "data",
        "log.flush.interval.messages": 1,
        "log.retention.check.interval.ms": 5000,
        "log.cleaner.dedupe.buffer.size": 8 * 1024 * 1024,
        "auto.create.topics.enable": "false",
        "offsets.topic.replication.factor": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        **extra_properties,
    }
    lines = "".join(f"{name}={value}\n" for name, value in properties.items())
    config_file = write_private(folder / "server.properties", lines.encode()).name
    if not (folder / "data/bootstrap.checkpoint").exists() or not (folder / "data/meta.properties").exists():
        if not any(folder.glob("data/*/")):  # formatting may have been interrupted, and no topic can be lost
            shutil.rmtree(folder / "data", ignore_errors=True)
        storage_tool = programs.kafka("kafka.tools.StorageTool", *_JAVA_OPTIONS)
        arguments = ["format", "--ignore-formatted", "-t", stack.config.cluster_id, "-c", config_file]
        _run_setup("Kafka's storage", [*storage_tool, *arguments], cwd=folder)
    command = [*programs.kafka("kafka.Kafka", *_JAVA_OPTIONS), config_file]
    return Service("kafka", command, partial(_is_listening, stack.config.ports["kafka"]), {"cwd": folder})


def databases(stack: Stack, programs: Programs) -> list[Service]:
    """Prepares each of the stack's Postgres servers."""
    return [postgres(stack, programs, service) for service in stack.postgres_services]


def postgres(stack: Stack, programs: Programs, service: str = "postgres") -> Service:
    """Prepares one Postgres server, and creates its data folder on first use."""
    name = stack.postgres_services[service]
    data_folder = f"data-{name}" if name else "data"
    run_as = _postgres_user()
    if run_as and not _can_enter(programs.postgres, run_as):
        raise InvalidInput(
            f"Postgres does not run as root, and its user cannot enter {programs.postgres}; "
            "set TREEMEM_CACHE_DIR to a folder that is open to all"
        )
    if run_as and not _can_enter(stack.folder, run_as):
        home = make_folder(stack.external_postgres_folder, 0o700)
    else:
        home = stack.private_folder("postgres")
    if run_as:
        os.chown(home, run_as["user"], run_as["group"])
    options = run_as | {"cwd": home, "env": {"PATH": os.defpath, "LC_ALL": "C"}}
    if not (home / data_folder).exists():
        _initdb(stack, programs, home / data_folder, options)
    settings = _POSTGRES_SETTINGS | {"port": stack.config.ports[service]}
    flags = [f"--{setting}={value}" for setting, value in settings.items()]
    command = [str(programs.postgres / "postgres"), "-D", data_folder, *flags]
    is_ready = partial(_accepts_connections, stack.database_url(name))
    # SIGINT is Postgres's fast shutdown. SIGTERM would wait for every client to disconnect.
    return Service(service, command, is_ready, options, stop_signal=signal.SIGINT)


def valkey(stack: Stack, programs: Programs) -> Service:
    """Prepares Valkey. It saves nothing to disk, because the dispatcher enqueues any lost job again."""
    folder, port = stack.private_folder("valkey"), stack.config.ports["valkey"]
    lines = f'bind {HOST}\nport {port}\nrequirepass {stack.config.valkey_password}\nsave ""\n'
    config_file = write_private(folder / "valkey.conf", lines.encode())
    options = {"cwd": folder, "env": {"LC_ALL": "C"}}
    return Service("valkey", [str(programs.valkey), str(config_file)], partial(_is_listening, port), options)


def _postgres_user() -> dict[str, Any]:
    """Returns the `Popen` arguments that switch to another user, since Postgres refuses to run as root.

    The result is empty if this process is not root.
    """
    if not is_root():
        return {}
    for name in ("postgres", "nobody"):
        with suppress(KeyError):
            entry = pwd.getpwnam(name)
            return {"user": entry.pw_uid, "group": entry.pw_gid, "extra_groups": []}
    raise InvalidInput(
        "Postgres does not run as root, and there is no user `postgres` or `nobody` to run it as"
    )


def _can_enter(folder: Path, run_as: dict[str, Any]) -> bool:
    """Tells whether the user in `run_as` may enter a folder, by trying it."""
    return subprocess.run(["/bin/sh", "-c", 'cd "$0"', folder], capture_output=True, **run_as).returncode == 0


def _initdb(stack: Stack, programs: Programs, folder: Path, options: dict[str, Any]) -> None:
    """Creates Postgres's data folder under another name and then renames it, so it is never half made."""
    home, draft = folder.parent, folder.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    password_file = write_private(home / "password", stack.config.postgres_password.encode())
    os.chown(password_file, options.get("user", -1), options.get("group", -1))
    arguments = ["--username=treemem", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]
    command = [str(programs.postgres / "initdb"), *arguments, f"--pwfile={password_file}", str(draft)]
    _run_setup("Postgres's data", command, **options)
    password_file.unlink()
    draft.rename(folder)


def _run_setup(description: str, command: list[str], **options: Any) -> None:
    """Runs a command to its end, and raises `Unavailable` with its output if it fails."""
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", **options)
    if result.returncode:
        output = " ".join((result.stderr or result.stdout).split())
        raise Unavailable(f"cannot set up {description}: {output[:500]}")


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _accepts_connections(database_url: str) -> bool:
    try:
        psycopg.connect(database_url, connect_timeout=2).close()
    except psycopg.OperationalError:
        return False
    return True
