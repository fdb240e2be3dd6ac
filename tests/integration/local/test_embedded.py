import os
import signal
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

from support.images import hash_of, png, show
from support.local import ROOT, LocalStack, run, treemem
from treemem import Memory, Unauthorized, Unavailable
from treemem_core.runtime import Runtime
from treemem_core.settings import Settings
from treemem_infra.programs import Programs


@pytest.fixture
def own(tmp_path):
    with LocalStack(tmp_path / "stack") as stack:
        yield stack


@pytest.fixture
def without_kafka(tmp_path):
    """A machine that has Postgres, and whose Maven reaches no repository."""
    (programs := tmp_path / "bin").mkdir()
    for name, script in {"java": "echo 'version \"17\"' >&2", "mvn": "echo unreachable; exit 1"}.items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    with TemporaryDirectory() as cache:  # pytest's own folders are closed to Postgres's user
        Path(cache).chmod(0o755)
        (Path(cache) / Programs().postgres.parent.name).symlink_to(Programs().postgres.parent)
        yield {"TREEMEM_CACHE_DIR": cache, "PATH": f"{programs}:{os.environ['PATH']}", "CI": ""}


def test_several_programs_start_or_join_one_embedded_stack_which_does_all_the_jobs(own):
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: Memory.embedded("alice", own.folder, timeout=120), range(2))
    first.observe("I adopted a kitten, and I live in Oslo")
    secret = first.remember("The locker is ZX91")
    processes = own.processes()
    os.kill(processes["api"]["pid"], signal.SIGKILL)
    first.erase(secret.id)
    second.settle()
    own.up("--embedded")
    treemem("upkeep", "--now", env=own.env)

    assert processes.keys() == {"postgres", "api"}
    assert psutil.Process(own.processes()["api"]["pid"]).children() == []
    assert "kitten" in second.recall("which pet?")[0].text
    assert any("Oslo" in node.text for node in second.nodes(layer="memory"))
    assert [file for file in (own.folder / "log").iterdir() if b"ZX91" in file.read_bytes()] == []
    assert "equal" in treemem("verify", env=own.env).stdout
    assert "add --embedded" in own.run("up", status=1).stderr


@pytest.mark.kafka
@pytest.mark.extras
def test_the_log_moves_to_kafka_with_its_history_policies_and_revocations(own):
    own.up("--embedded")
    revoked = treemem("token", "create", "--tenant", "default", env=own.env).stdout.strip()
    treemem("token", "revoke", revoked, env=own.env)
    memory = Memory("alice", **own.client)
    first = memory.remember("Budget is 5000", task="t", key="budget", idempotency_key="once")
    memory.remember("Budget is 4500", task="t", key="budget")
    secret = memory.remember("The locker is ZX91")
    screenshot = show(memory, png())
    memory.set_policy(capacity=77)
    memory.settle()
    before = memory.digest(), memory.events(), memory.history(first.id)

    assert "history of 1 space" in own.run("move-to-kafka", "--workers", "1").stdout

    own.up()
    memory = Memory("alice", kafka=own.env["TREEMEM_KAFKA"], **own.client)
    assert (memory.digest(), memory.events(), memory.history(first.id)) == before
    assert [node.text for node in memory.nodes(as_of=first.position)] == ["Budget is 5000"]
    assert (
        memory.remember("Budget is 1", task="t", key="budget", idempotency_key="once").wait() == "duplicate"
    )
    assert memory.policy().capacity == 77
    with pytest.raises(Unauthorized, match="revoked"):
        Memory("alice", own.client["url"], revoked).nodes()
    assert memory.attachment(hash_of(png())) == png()
    memory.erase(screenshot.id)
    memory.erase(secret.id).wait()
    treemem("upkeep", "--now", env=own.env)
    assert list(own.folder.rglob(hash_of(png()))) == []
    assert "ZX91" not in treemem("replay", "--space", "alice", "--to", secret.position, env=own.env).stdout
    assert not (own.folder / "log").exists()
    assert Memory.embedded("alice", own.folder).get(first.id).text == "Budget is 4500"
    assert "has its log in Kafka" in own.run("up", "--embedded", status=1).stderr


def test_up_never_switches_by_itself(own, without_kafka):
    (line,) = own.run("up", "--detach", env=without_kafka, status=1).stderr.splitlines()[-1:]

    assert "cannot download Kafka" in line and "treemem up --embedded" in line
    assert "not running" in own.run("env", status=1).stderr


@pytest.mark.extras
def test_without_kafka_the_demo_says_so_and_runs_embedded(without_kafka):
    shown = run([sys.executable, ROOT / "examples/demo"], without_kafka).stdout

    assert "WITHOUT KAFKA: cannot download Kafka" in shown and "Every claim held" in shown


@pytest.mark.extras
def test_without_kafka_the_tests_run_embedded_and_name_what_they_skip_but_ci_fails(without_kafka):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-p",
        "no:cacheprovider",
        "tests/integration/client/test_writing.py",
    ]

    shown = run(command, without_kafka, cwd=ROOT).stdout

    assert "ran on the embedded log: cannot download Kafka" in shown and "[kafka]" in shown
    assert "CI skips no test" in run(command, without_kafka | {"CI": "true"}, cwd=ROOT, status=1).stdout


def test_a_folder_of_other_files_is_refused_with_the_cause(tmp_path):
    (tmp_path / "notes.txt").touch()

    with pytest.raises(Unavailable, match="holds other files"):
        Memory.embedded("alice", tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]


def test_a_file_that_is_damaged_or_of_a_later_format_is_named(tmp_path):
    (tmp_path / "damaged").write_bytes(b"not a database" * 100)
    with closing(sqlite3.connect(tmp_path / "later")) as connection:
        connection.execute("PRAGMA user_version = 2")

    for name in ("damaged", "later"):
        with (
            Runtime(Settings(embedded_log=tmp_path / name)) as log,
            pytest.raises(Unavailable, match=f"is .*{name}"),
        ):
            log.topics.create(1, 2**20)
