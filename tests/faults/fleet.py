"""Real servers and roles on loopback, each of which can be killed, stopped and frozen."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import httpx
import psutil
from kafka.admin import ConfigResource

from faults.network import Network
from faults.points import FULL_DISK
from treemem_core.projections.rebuild import migrate
from treemem_core.runtime import Runtime
from treemem_core.settings import Settings
from treemem_events.kafka.errors import Acl
from treemem_infra import servers
from treemem_infra.programs import fetch_programs
from treemem_infra.stack import Stack, free_port
from treemem_infra.supervisor import Service
from treemem_schemas.errors import Unavailable
from treemem_services.tokens import Tokens

PATIENCE_SECONDS = 300
_ARCHIVE_BYTES = 256 * 2**20
_WORKERS = {"fold-1": "fold", "fold-2": "fold", "mixed-1": "embed,extract", "upkeep-1": "upkeep"}
_WORKERS["upkeep-2"] = "upkeep,extract"
_APIS = ("api-1", "api-2")
ROLES = {name: ["worker", "--queues", queues] for name, queues in _WORKERS.items()}
ROLES |= {"dispatcher-1": ["dispatcher"], "dispatcher-2": ["dispatcher"], "api-1": ["api"], "api-2": ["api"]}
# Failing over in seconds lets more faults into a run. Replicas, and not syncs, make a write durable.
_CLUSTER = {"broker.session.timeout.ms": 5000, "broker.heartbeat.interval.ms": 500}
_CLUSTER |= {"replica.lag.time.max.ms": 6000, "log.flush.interval.messages": 2**62}
# By default a broker waits 30 seconds on a silent connection to another, which is all the time to heal.
_CLUSTER |= {
    "request.timeout.ms": 6000,
    "replica.socket.timeout.ms": 6000,
    "controller.socket.timeout.ms": 6000,
}
_CLUSTER |= {"socket.connection.setup.timeout.ms": 3000, "socket.connection.setup.timeout.max.ms": 5000}
_SEGMENT_MS = 10_000
_SERVER_VARIABLES = {
    "postgres": "TREEMEM_DATABASE_URL",
    "postgres-second": "TREEMEM_DATABASE_SECOND_URL",
    "valkey": "TREEMEM_VALKEY_URL",
}


def patiently(attempt, seconds=PATIENCE_SECONDS):
    deadline = time.monotonic() + seconds
    while True:
        try:
            return attempt()
        except Unavailable:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


class Member:
    """One process and those that it forks. Unless it is `held`, the fleet starts it again when it dies."""

    def __init__(self, service, log):
        self.service, self.log = service, log
        self.popen, self.held, self.stray = None, False, []

    def start(self):
        self.send(signal.SIGKILL)  # what its last life left behind
        with self.log.open("ab") as out:
            self.popen = subprocess.Popen(
                self.service.command,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
                start_new_session=True,
                **self.service.options,
            )

    @property
    def running(self):
        return bool(self.popen) and self.popen.poll() is None

    def family(self):
        """Postgres's children leave its process group, so they are looked up."""
        with suppress(psutil.Error):
            if self.running:
                own = psutil.Process(self.popen.pid)
                self.stray = [own, *own.children(recursive=True)]
        return self.stray

    def send(self, number):
        for process in self.family():
            with suppress(psutil.Error):
                process.send_signal(number)


class Fleet:
    def __init__(self, folder, brokers):
        self.folder, self.points = folder, folder / "points"
        self.members, self._stop = {}, threading.Event()
        self.has_own_disk = False
        self._keeper = threading.Thread(target=self._keep, daemon=True)
        for name in ("points/fired", "points/metrics", "logs"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        self.stack = Stack.load_or_create(folder / "stack")
        self.brokers = [f"kafka-{number}" for number in range(1, brokers + 1)]
        self.stack.add_databases(2)
        self.stack.choose_ports([*servers.PORT_NAMES, "postgres-second", "api", *ROLES])
        self._taken_ports = [*self.stack.config.ports.values()]
        self._nodes, self.network = self._kafka_nodes(), Network()
        self.addresses = {name: self._proxy(name, self.stack, name) for name in (*_SERVER_VARIABLES, *_APIS)}
        for name, node in zip(self.brokers, self._nodes, strict=True):
            self.addresses[name] = self._proxy(name, node, "kafka")
            self.addresses[f"{name}-controller"] = self._proxy(f"{name}-controller", node, "controller")
        self.env = self.stack.environment()
        for name, variable in _SERVER_VARIABLES.items():
            self.env[variable] = self.env[variable].replace(self.stack.address(name), self.addresses[name])
        self.env |= {
            "TREEMEM_KAFKA": ",".join(self.addresses[name] for name in self.brokers),
            "TREEMEM_PARTITIONS": "4",
            "TREEMEM_JOB_STALL_SECONDS": "120",
            "TREEMEM_UPKEEP_SECONDS": "15",
            "TREEMEM_TRIM_AFTER_DAYS": "0",
            "TREEMEM_EXTRACT_TURNS": "50",
            "TREEMEM_EXTRACT_IDLE_SECONDS": "10",
        }
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("TREEMEM_")} | self.env
        with patch.dict(os.environ, self.environment, clear=True):
            self.runtime = Runtime(Settings.from_env())
        self.token = Tokens(self.runtime.settings).issue("default", {"*": ["read", "write", "erase"]})
        self.urls = [f"http://{self.addresses[name]}" for name in _APIS]

    def start_servers(self):
        programs = fetch_programs()
        mount = [
            "mount",
            "-t",
            "tmpfs",
            "-o",
            f"size={_ARCHIVE_BYTES}",
            "none",
            self.stack.private_folder("archive"),
        ]
        self.has_own_disk = subprocess.run(mount, capture_output=True).returncode == 0
        self.start_kafka()
        for service in servers.databases(self.stack, programs):
            self.add(service.name, service)
        self.add("valkey", servers.valkey(self.stack, programs))
        self._keeper.start()
        self.await_ready()
        patiently(self.require_brokers)

    def start_roles(self):
        self.migrate()
        for name in ROLES:
            self.add(name, self.role(name))

    def migrate(self):
        """Also has Kafka start and delete its files so often that erased text can leave them within a run."""
        patiently(lambda: migrate(self.runtime))
        topic = self.runtime.reader.topic
        change = ConfigResource("TOPIC", topic, {"segment.ms": str(_SEGMENT_MS), "file.delete.delay.ms": "0"})
        with self.runtime.topics._admin(Acl("ALTER_CONFIGS", topic)) as admin:
            assert admin.alter_configs([change], raise_on_unknown=False)["topic"][topic] == "OK"

    def role(self, name):
        arguments = [*ROLES[name], "--port", str(self.stack.config.ports[name])]
        command = [sys.executable, "-P", "-m", "faults.points", str(self.points), *arguments]
        return Service(
            name, command, options={"env": self.environment | {"PYTHONPATH": str(Path(__file__).parents[1])}}
        )

    def is_healthy(self, name):
        """Asks a role's liveness probe, past its proxy."""
        with suppress(httpx.HTTPError):
            return httpx.get(f"http://{self.stack.address(name)}/healthz", timeout=3).is_success
        return False

    def kafka_files(self):
        topic = self.runtime.reader.topic
        return [file for node in self._nodes for file in node.folder.glob(f"kafka/data/{topic}-*/*.log*")]

    def start_kafka(self):
        programs = fetch_programs()
        voters = ",".join(
            f"{n}@{self.addresses[f'{name}-controller']}" for n, name in enumerate(self.brokers, 1)
        )
        for number, (name, node) in enumerate(zip(self.brokers, self._nodes, strict=True), 1):
            own = {"node.id": number, "controller.quorum.voters": voters}
            own["advertised.listeners"] = f"PLAINTEXT://{self.addresses[name]}"
            self.add(name, servers.kafka(node, programs, own | (_CLUSTER if self._nodes[1:] else {})))

    def await_ready(self):
        def look():
            if down := [name for name, m in self.members.items() if not (m.running and m.service.ready())]:
                raise Unavailable(f"{', '.join(down)} did not start; see {self.folder / 'logs'}")

        patiently(look)

    def require_brokers(self):
        with self.runtime.topics._admin(Acl("DESCRIBE", "any")) as admin:
            if len(admin.describe_cluster()["brokers"]) < len(self.brokers):
                raise Unavailable("not every broker has joined")

    def named(self, *kinds):
        return [member for name, member in list(self.members.items()) if name.partition("-")[0] in kinds]

    def close(self):
        self._stop.set()
        if self._keeper.is_alive():
            self._keeper.join()
        self.runtime.close()
        for name, member in reversed(self.members.items()):
            member.send(signal.SIGCONT)
            if (
                name.startswith(("postgres", "replica")) and member.running
            ):  # a kill would leave its shared memory behind
                member.popen.send_signal(signal.SIGQUIT)
                member.popen.wait()
            member.send(signal.SIGKILL)
            member.popen.wait()
        self.network.close()
        if self.has_own_disk:
            subprocess.run(["umount", "--lazy", self.stack.private_folder("archive")], check=True)

    def fill_archive(self):
        """Returns the file to delete for room. Without the right to mount a disk, writes are made to fail."""
        full = (
            self.stack.private_folder("archive") / "ballast" if self.has_own_disk else self.points / FULL_DISK
        )
        with suppress(OSError), full.open("ab", buffering=0) as file:
            for _ in range(_ARCHIVE_BYTES // 2**20 * self.has_own_disk):
                file.write(bytes(2**20))
        return full

    def _kafka_nodes(self):
        taken, nodes = self._taken_ports, []
        for name in self.brokers:
            nodes.append(node := Stack.load_or_create(self.folder / name))
            node.config.cluster_id = self.stack.config.cluster_id
            for port in ("kafka", "controller"):
                taken.append(node.config.ports.setdefault(port, free_port(taken)))
        return nodes

    def _proxy(self, name, stack, port_name):
        self._taken_ports.append(port := free_port(self._taken_ports))
        return self.network.add_proxy(name, stack.config.ports[port_name], port)

    def add(self, name, service):
        member = Member(service, self.folder / "logs" / f"{name}.log")
        member.start()
        self.members[name] = member

    def _keep(self):
        while not self._stop.wait(0.5):
            for member in list(self.members.values()):
                if not (member.held or member.running):
                    member.start()
