"""Prepares Kafka, Postgres and Valkey, and says how to run each."""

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

PORT_NAMES = ("kafka", "controller", "postgres", "valkey")
# Quick to start and light on a laptop, at some cost in peak throughput.
_JVM = ("-Xmx1g", "-XX:+UseParallelGC", "-XX:TieredStopAtLevel=1")
_JVM_LOGS = tuple(
    f"-Dorg.slf4j.simpleLogger.{setting}" for setting in ("defaultLogLevel=warn", "showDateTime=true")
)
_POSTGRES = {
    "listen_addresses": HOST,
    "unix_socket_directories": "",
    "max_connections": 300,
    "shared_buffers": "256MB",
    "jit": "off",
    # An error's details would quote the row, and with it a memory's text.
    "log_error_verbosity": "terse",
}


def kafka(stack: Stack, programs: Programs, extra: Mapping[str, object] = {}) -> Service:
    """One node in KRaft mode. With no replica to fall back on, it syncs each record before it answers."""
    folder, broker, controller = (
        stack.private_folder("kafka"),
        stack.address("kafka"),
        stack.address("controller"),
    )
    properties = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": f"1@{controller}",
        "controller.listener.names": "CONTROLLER",
        "listeners": f"PLAINTEXT://{broker},CONTROLLER://{controller}",
        "log.dirs": "data",
        "log.flush.interval.messages": 1,
        "log.cleaner.dedupe.buffer.size": 8 * 1024 * 1024,
        "auto.create.topics.enable": "false",
        "offsets.topic.replication.factor": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        **extra,
    }
    lines = "".join(f"{name}={value}\n" for name, value in properties.items())
    file = write_private(folder / "server.properties", lines.encode()).name
    if not (folder / "data/bootstrap.checkpoint").exists() or not (folder / "data/meta.properties").exists():
        if not any(folder.glob("data/*/")):  # a format that was cut short, and no topic to lose
            shutil.rmtree(folder / "data", ignore_errors=True)
        tool = programs.kafka("kafka.tools.StorageTool", *_JVM, *_JVM_LOGS)
        options = ["format", "--ignore-formatted", "-t", stack.config.cluster_id, "-c", file]
        _set_up("Kafka's storage", [*tool, *options], cwd=folder)
    command = [*programs.kafka("kafka.Kafka", *_JVM, *_JVM_LOGS), file]
    return Service("kafka", command, partial(_listens, stack.config.ports["kafka"]), {"cwd": folder})


def postgres(stack: Stack, programs: Programs) -> Service:
    user = _postgres_user()
    if user and not _can_enter(programs.postgres, user):
        raise InvalidInput(
            f"Postgres does not run as root, and its user cannot enter {programs.postgres}; "
            "set TREEMEM_CACHE_DIR to a folder that is open to all"
        )
    home = (
        stack.private_folder("postgres")
        if not user or _can_enter(stack.folder, user)
        else stack.external_postgres_folder
    )
    make_folder(home, 0o700)
    if user:
        os.chown(home, user["user"], user["group"])
    options = user | {"cwd": home, "env": {"PATH": os.defpath, "LC_ALL": "C"}}
    if not (home / "data").exists():
        _initdb(stack, programs, home, options)
    settings = _POSTGRES | {"port": stack.config.ports["postgres"]}
    command = [
        str(programs.postgres / "postgres"),
        "-D",
        "data",
        *(f"--{k}={v}" for k, v in settings.items()),
    ]
    ready = partial(_answers, stack.environment()["TREEMEM_DATABASE_URL"])
    return Service("postgres", command, ready, options, signal.SIGINT)


def valkey(stack: Stack, programs: Programs) -> Service:
    """It holds only nudges, so it saves nothing."""
    folder, port = stack.private_folder("valkey"), stack.config.ports["valkey"]
    lines = f'bind {HOST}\nport {port}\nrequirepass {stack.config.valkey_password}\nsave ""\n'
    file = write_private(folder / "valkey.conf", lines.encode())
    options = {"cwd": folder, "env": {"LC_ALL": "C"}}
    return Service("valkey", [str(programs.valkey), str(file)], partial(_listens, port), options)


def _postgres_user() -> dict[str, Any]:
    if not is_root():
        return {}
    for name in ("postgres", "nobody"):
        with suppress(KeyError):
            entry = pwd.getpwnam(name)
            return {"user": entry.pw_uid, "group": entry.pw_gid, "extra_groups": []}
    raise InvalidInput(
        "Postgres does not run as root, and there is no user `postgres` or `nobody` to run it as"
    )


def _can_enter(folder: Path, user: dict[str, Any]) -> bool:
    return subprocess.run(["/bin/sh", "-c", 'cd "$0"', folder], capture_output=True, **user).returncode == 0


def _initdb(stack: Stack, programs: Programs, home: Path, options: dict[str, Any]) -> None:
    """Works under another name, so that a folder named `data` is always whole."""
    draft = home / "data.draft"
    shutil.rmtree(draft, ignore_errors=True)
    password = write_private(home / "password", stack.config.postgres_password.encode())
    os.chown(password, options.get("user", -1), options.get("group", -1))
    arguments = ["--username=treemem", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]
    initdb = [str(programs.postgres / "initdb"), *arguments, f"--pwfile={password}", str(draft)]
    _set_up("Postgres's data", initdb, **options)
    password.unlink()
    draft.rename(home / "data")


def _set_up(what: str, command: list[str], **options: Any) -> None:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", **options)
    if done.returncode:
        raise Unavailable(f"cannot set up {what}: {' '.join((done.stderr or done.stdout).split())[:500]}")


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _answers(url: str) -> bool:
    try:
        psycopg.connect(url, connect_timeout=2).close()
    except psycopg.OperationalError:
        return False
    return True
