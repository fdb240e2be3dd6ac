"""Builds the connections and clients of a server process from its settings."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from typing import TYPE_CHECKING, Any, Self, TypeVar

from treemem_core.liveness import Liveness
from treemem_core.models.registry import ModelRegistry
from treemem_core.policies import Policies
from treemem_core.projections.follow import Pause
from treemem_core.projections.registry import make_runners
from treemem_core.projections.runner import ProjectionRunner
from treemem_core.projections.tree import TreeProjection
from treemem_core.queues.threads import ThreadJobQueue
from treemem_core.settings import Settings, database_variable, required
from treemem_core.shared_calls import SharedCalls
from treemem_core.store.database import Database
from treemem_events.archive.log import ArchivedLog
from treemem_events.encryption.key_store import KeyStore
from treemem_events.encryption.keyring import Keyring
from treemem_events.kafka.reader import KafkaReader
from treemem_events.kafka.topics import KafkaTopics
from treemem_events.kafka.writer import KafkaWriter
from treemem_events.placement import MAIN_DATABASE, Placement
from treemem_events.reader import LogReader
from treemem_events.sqlite.file import LogFile
from treemem_events.sqlite.reader import SqliteReader
from treemem_events.sqlite.topics import SqliteTopics
from treemem_events.sqlite.writer import SqliteWriter
from treemem_events.topics import Topics
from treemem_events.writer import LogWriter
from treemem_schemas.errors import Halted, TreememError
from treemem_schemas.ids import stream_key

if TYPE_CHECKING:
    from treemem_core.queues.celery import CeleryJobQueue

T = TypeVar("T")
_PLACEMENT_SECONDS = 0.5


class Runtime:
    """Holds what a process shares between its threads.

    Each client is made on first use, so after any fork, and only a role that uses it needs its setting.

    A runtime works on one database, at first the main one. `on` and the `home_of` methods return a runtime
    that works on another, and shares everything else.
    """

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings.from_env()
        self.models = ModelRegistry(self.settings)
        self.liveness = Liveness()
        self.probes = SharedCalls()
        self.database_name = MAIN_DATABASE
        self._clients: dict[str, Any] = {}
        self._runners: dict[str, dict[str, ProjectionRunner[Any]]] = {}
        self._pauses: dict[str, Pause] = defaultdict(Pause)
        self._is_following_placement = threading.Event()
        self._lock = threading.RLock()

    @property
    def database(self) -> Database:
        """The pool of connections to this runtime's database."""
        settings, name = self.settings, self.database_name
        url = required(settings.other_database_urls.get(name, settings.database_url), database_variable(name))
        return self._once(
            f"database:{name}",
            lambda: Database(url, settings.schema, statement_seconds=settings.statement_seconds, name=name),
        )

    def on(self, database_name: str) -> Self:
        """Returns the runtime that works on a database. Raises `Halted` if this process lacks its address."""
        if database_name == self.database_name:
            return self
        if database_name not in self.settings.database_names:
            raise Halted(
                f"some partitions are in the database {database_name!r}, but "
                f"{database_variable(database_name)} is not set"
            )
        other = copy(self)
        other.database_name = database_name
        return other

    def on_each_database(self) -> list[Self]:
        """Returns a runtime for each database that this process has the address of."""
        return [self.on(name) for name in self.settings.database_names]

    def home_of(self, partition: int) -> Self:
        """Returns the runtime that works on the database which serves a partition."""
        return self.on(self.placement().home_of(partition))

    def home_of_space(self, tenant: str, space: str) -> Self:
        """Returns the runtime that works on the database which serves a space."""
        return self.on(self.placement().home_of_key(stream_key(tenant, space)))

    def on_each_home(self) -> list[Self]:
        """Returns a runtime for each database that serves a partition."""
        return [self.on(name) for name in self.placement().by_database()]

    def placement(self) -> Placement:
        """Returns where the partitions are served. With only one database, it does not ask the log."""
        if not self.settings.other_database_urls:
            return Placement()
        control = self.reader.control
        last_known = control.cached(math.inf) if self._is_following_placement.is_set() else None
        return (last_known or control.state()).placement

    def follow_placement(self, stop: threading.Event) -> None:
        """Keeps the placement fresh until `stop` is set, so that `placement` never waits for the log."""
        self._is_following_placement.set()
        while self.settings.other_database_urls and not stop.is_set():
            with suppress(TreememError):
                self.reader.control.state(_PLACEMENT_SECONDS)
            stop.wait(_PLACEMENT_SECONDS)
        self._is_following_placement.clear()

    @property
    def reader(self) -> LogReader:
        """Reads the whole log, including its archive if there is one."""
        return self.archive if self.settings.archive else self._live

    @property
    def archive(self) -> ArchivedLog:
        """The log with its archive. Raises `InvalidInput` if no archive is configured."""
        location = required(self.settings.archive, "TREEMEM_ARCHIVE")
        return self._once("archive", lambda: ArchivedLog(self._live, location))

    @property
    def writer(self) -> LogWriter:
        """Appends to the log."""
        live = self._live
        return self._once(
            "writer",
            lambda: (
                SqliteWriter(live)
                if isinstance(live, SqliteReader)
                else KafkaWriter(live.settings, keys=live.keyring)
            ),
        )

    @property
    def topics(self) -> Topics:
        """Creates, checks and trims the log's topics."""
        live = self._live
        return self._once(
            "topics", lambda: SqliteTopics(live) if isinstance(live, SqliteReader) else KafkaTopics(live)
        )

    @property
    def key_store(self) -> KeyStore | None:
        """The store of the tenants' keys, or None if encryption is off."""
        settings = self.settings
        return KeyStore(settings.keys, settings.topic, settings.master_keys) if settings.keys else None

    @property
    def policies(self) -> Policies:
        """The policies of tenants and spaces."""
        return self._once("policies", lambda: Policies(self.reader, self.topics.append_control))

    @property
    def tree_projection(self) -> TreeProjection:
        """Folds the log into the trees in Postgres."""
        return TreeProjection(self.database, self.reader, self.topics, self.writer)

    @property
    def fold_pause(self) -> Pause:
        """Where this process last stopped following the log into this runtime's database."""
        return self._pauses[self.database_name]

    @property
    def runners(self) -> dict[str, ProjectionRunner[Any]]:
        """The runner of each projection that derives data from the trees, by name."""
        if self.database_name not in self._runners:
            self._runners[self.database_name] = make_runners(self.database)
        return self._runners[self.database_name]

    def enqueue(self, job: str, *partition: int) -> None:
        """Asks for a job to be run on this runtime's database. Only the main one goes unnamed."""
        database = () if self.database_name == MAIN_DATABASE else (self.database_name,)
        self.job_queue.enqueue(job, *partition, *database)

    @property
    def job_queue(self) -> "CeleryJobQueue | ThreadJobQueue":
        """Wakes the workers: through Celery with Kafka, and within this process with an embedded log."""
        if self.settings.embedded_log:
            return self._once("job_queue", ThreadJobQueue)
        from treemem_core.queues.celery import CeleryJobQueue  # slow to import

        url = required(self.settings.valkey_url, "TREEMEM_VALKEY_URL")
        return self._once("job_queue", lambda: CeleryJobQueue(url, self.settings.schema))

    @property
    def _live(self) -> KafkaReader | SqliteReader:
        """Reads the part of the log that has not been trimmed."""

        def connect() -> KafkaReader | SqliteReader:
            keyring = Keyring(self.key_store, lambda *event: self.topics.append_control(*event))
            if path := self.settings.embedded_log:
                return SqliteReader(LogFile(path, self.settings.topic), keyring)
            return KafkaReader(required(self.settings.kafka, "TREEMEM_KAFKA"), keyring=keyring)

        return self._once("live", connect)

    def check_master_key(self) -> None:
        """Raises `Halted` if encryption is on and the master key does not open the stored keys."""
        if store := self.key_store:
            store.check()

    def close(self) -> None:
        """Closes every client that was made, the newest first."""
        with self._lock:
            while self._clients:
                self._clients.popitem()[1].close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _once(self, name: str, make: Callable[[], T]) -> T:
        """Returns the client of this name, making it if this is its first use."""
        with self._lock:
            if name not in self._clients:
                self._clients[name] = make()
            client: T = self._clients[name]
            return client
