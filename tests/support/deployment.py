"""A log and a schema for one test. Nothing folds until the test says so."""

import os
import signal
import socket
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from secrets import token_hex
from unittest.mock import patch

import httpx
import orjson
import psycopg
import pytest
import uvicorn
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from prometheus_client.parser import text_string_to_metric_families

from support.local import PATIENT_PROBES, TREEMEM, treemem
from support.waiting import until
from treemem import Memory
from treemem_core.projections.rebuild import migrate
from treemem_core.runtime import Runtime
from treemem_core.settings import Settings
from treemem_core.store import checkpoints, extract_queue, trees
from treemem_events.codec import Message
from treemem_services.api.app import create_app
from treemem_services.api.connections import DeadlineProtocol
from treemem_services.tokens import Tokens
from treemem_workers.jobs.embed import embed
from treemem_workers.jobs.extract import extract_once
from treemem_workers.jobs.upkeep import run

_SERVERS = ("TREEMEM_KAFKA", "TREEMEM_DATABASE_URL", "TREEMEM_VALKEY_URL", "TREEMEM_SECRET")


def cloud_event(space, type="remembered", version=1, **data):
    """An event as a producer in another language would write it."""
    return {
        "specversion": "1.0",
        "id": token_hex(8),
        "source": "another-language",
        "type": f"treemem.{type}.v{version}",
        "tenant": "default",
        "space": space,
        "data": data,
    }


def scrape(url):
    """Samples by `name` or `name{value,value}`."""
    text = httpx.get(f"{url}/metrics", timeout=60).raise_for_status().text
    return {
        sample.name + (f"{{{','.join(sample.labels.values())}}}" if sample.labels else ""): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


@contextmanager
def serving(runtime):
    """The API, on a thread."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(create_app(runtime), http=DeadlineProtocol, log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            until(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


class Deployment:
    def __init__(self, servers, folder, variables):
        self.name = f"test_{token_hex(4)}"
        self.env = {name: servers[name] for name in _SERVERS if name in servers} | {
            "TREEMEM_SCHEMA": self.name,
            "TREEMEM_KAFKA_TOPIC": self.name,
            "TREEMEM_PARTITIONS": "1",
            "TREEMEM_EMBEDDER": "none",
            "TREEMEM_ARCHIVE": str(folder / "archive"),
        }
        self.env |= PATIENT_PROBES
        self.env |= {f"TREEMEM_{name.upper()}": str(value) for name, value in variables.items()}
        if "TREEMEM_KAFKA" not in self.env:
            self.env.setdefault(
                "TREEMEM_EMBEDDED_LOG", str(folder / f"{self.env['TREEMEM_KAFKA_TOPIC']}.sqlite")
            )
        self._folder = folder
        self._open = ExitStack()
        with patch.dict(os.environ, self.env):
            self.settings = Settings.from_env()
        self.runtime = self._open.enter_context(Runtime(self.settings))
        self.tokens = Tokens(self.settings)
        self.token = self.tokens.issue("default", {"*": ["read", "write", "erase"]})
        self.logs = []
        migrate(self.runtime)

    def close(self):
        self._open.close()

    @cached_property
    def url(self):
        return self._open.enter_context(serving(self.runtime))

    @cached_property
    def admin(self):
        self._need_kafka()
        return AdminClient({"bootstrap.servers": self.env["TREEMEM_KAFKA"]})

    @property
    def partitions(self):
        with self.runtime.database.read() as connection:
            return range(len(checkpoints.every(connection)))

    def memory(self, space="alice", **arguments):
        settings = {"url": self.url, "token": self.token, "timeout": 120} | arguments
        return self._open.enter_context(Memory(space, **settings))

    def produce(self, *values, key=None, partitioner="murmur2_random"):
        """Appends straight to Kafka with librdkafka, past all of treemem's checks."""
        records = [
            (key or f"{value['tenant']}/{value['space']}", orjson.dumps(value))
            if isinstance(value, dict)
            else (key, value)
            for value in values
        ]
        if self.settings.embedded_log and partitioner == "murmur2_random" and all(k for k, _ in records):
            self.runtime.writer.append(
                [Message(k.encode() if isinstance(k, str) else k, v) for k, v in records]
            )
            return
        self._need_kafka()
        options = {"bootstrap.servers": self.env["TREEMEM_KAFKA"], "enable.idempotence": True}
        producer = Producer(options | ({"partitioner": partitioner} if partitioner else {}))
        errors = []
        for own_key, payload in records:
            producer.produce(self.name, payload, own_key, on_delivery=lambda e, _: errors.append(e))
        producer.flush(120)
        assert errors == [None] * len(values)

    def fold(self, projections=True):
        """Runs the fold and, unless told otherwise, the projections that follow it."""
        for home in self.runtime.on_each_database():
            with home.database.read() as connection:
                held = [one.partition for one in checkpoints.every(connection) if one.is_held]
            for partition in held:
                with suppress(checkpoints.NotHeld):
                    home.tree_projection.catch_up(partition)
            for runner in home.runners.values() if projections else ():
                runner.catch_up()

    def extract(self, hurry=True):
        """Runs the extract job until nothing is due. With `hurry` all is, even in a back-off."""
        while True:
            self.fold()
            if hurry:
                self.sql("UPDATE extract_queue SET due_at = now()")
                self.sql("UPDATE extract_holds SET until = now()")
            if not self._extract_what_is_due():
                return

    def _extract_what_is_due(self):
        with self.runtime.database.read() as connection:
            found = extract_queue.due(connection, self.settings.extraction, 1000)
        return any([extract_once(self.runtime, due) for due in found])  # noqa: C419

    def settle(self):
        """Extracts and embeds until nothing is left. With the default model, each can wait for the other."""
        self.extract()
        while self.sql("SELECT FROM embed_queue LIMIT 1") and self.settings.embedder:
            embed(self.runtime)
            self.extract()

    def reconfigure(self, **variables):
        """Changes settings, as a restart of the roles would."""
        self.env |= {f"TREEMEM_{name.upper()}": str(value) for name, value in variables.items()}
        with patch.dict(os.environ, self.env):
            self.settings = self.runtime.settings = Settings.from_env()

    def runtime_with(self, **variables):
        """The runtime of another process on the same servers, which has these settings changed."""
        changed = {f"TREEMEM_{name.upper()}": str(value) for name, value in variables.items()}
        with patch.dict(os.environ, self.env | changed):
            return Runtime(Settings.from_env())

    def upkeep(self, repair=False):
        """The job waits for the fold, which therefore runs beside it."""
        self.extract()
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(lambda: [run(self.runtime, p, True, repair) for p in self.partitions])
            while not wait([running], 0.01).done:
                self.fold()
        self.fold()
        return sum(running.result(), Counter())

    def keep_folding(self, extracting=False):
        stop = threading.Event()

        def loop():
            while not stop.wait(0.01):
                self.extract(hurry=False) if extracting else self.fold()

        thread = threading.Thread(target=loop)
        thread.start()
        self._open.callback(thread.join)
        self._open.callback(stop.set)
        return self

    def tree(self, space="alice"):
        with self.runtime.database.read() as connection:
            return trees.load_whole(connection, ("default", space))

    def connect(self, **options):
        return psycopg.connect(
            self.env["TREEMEM_DATABASE_URL"], options=f"-c search_path={self.name},public", **options
        )

    def sql(self, statement, *parameters):
        with self.connect(autocommit=True) as connection:
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description is not None else None

    def treemem(self, *arguments, **options):
        return treemem(*arguments, env=self.env, **options)

    def spawn(self, *arguments):
        """Starts a role in a process group of its own, which ends with the test."""
        if arguments[0] in ("worker", "dispatcher"):
            self._need_kafka()
        log = self._folder / f"{arguments[0]}-{token_hex(4)}.log"
        self.logs.append(log)
        with log.open("wb") as out:
            role = subprocess.Popen(
                [*TREEMEM, *arguments],
                env=os.environ | self.env | {"TMPDIR": str(self._folder)},
                stdout=out,
                stderr=out,
                start_new_session=True,
            )
        role.log = log
        self._open.callback(kill, role)
        return role

    def _need_kafka(self):
        if self.settings.embedded_log:
            pytest.skip("it needs Kafka")


def kill(role):
    if role.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(role.pid, signal.SIGKILL)
        role.wait()


def logged(role, message, *others):
    """Waits for a role, or one of the others, to log a message, and returns that line."""

    def find():
        lines = []
        for one in (role, *others):
            assert one.poll() is None, one.log.read_text()
            lines += one.log.read_text().split("\n")[:-1]
        return next((line for line in map(orjson.loads, lines) if line["message"] == message), None)

    return until(find)
