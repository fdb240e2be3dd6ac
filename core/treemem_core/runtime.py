"""The one place that builds objects from settings. Each is made on first use, so after any fork."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, TypeVar

from treemem_core.models.registry import ModelRegistry
from treemem_core.policies import Policies
from treemem_core.projections.tree import TreeProjection
from treemem_core.queues.threads import ThreadJobQueue
from treemem_core.settings import Settings, required
from treemem_core.store.database import Database
from treemem_events.archive.log import ArchivedLog
from treemem_events.kafka.reader import KafkaReader
from treemem_events.kafka.topics import KafkaTopics
from treemem_events.kafka.writer import KafkaWriter
from treemem_events.reader import LogReader
from treemem_events.sqlite.file import LogFile
from treemem_events.sqlite.reader import SqliteReader
from treemem_events.sqlite.topics import SqliteTopics
from treemem_events.sqlite.writer import SqliteWriter
from treemem_events.topics import Topics
from treemem_events.writer import LogWriter

if TYPE_CHECKING:
    from treemem_core.queues.celery import CeleryJobQueue

T = TypeVar("T")


class Runtime:
    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings.from_env()
        self._made: dict[str, Any] = {}
        self._lock = threading.RLock()
        self.models = ModelRegistry(self.settings)

    @property
    def database(self) -> Database:
        url = required(self.settings.database_url, "TREEMEM_DATABASE_URL")
        return self._once("database", lambda: Database(url, self.settings.schema))

    @property
    def reader(self) -> LogReader:
        return self.archive if self.settings.archive else self._live

    @property
    def archive(self) -> ArchivedLog:
        location = required(self.settings.archive, "TREEMEM_ARCHIVE")
        return self._once("archive", lambda: ArchivedLog(self._live, location))

    @property
    def writer(self) -> LogWriter:
        live = self._live
        return self._once(
            "writer",
            lambda: SqliteWriter(live) if isinstance(live, SqliteReader) else KafkaWriter(live.settings),
        )

    @property
    def topics(self) -> Topics:
        live = self._live
        return self._once(
            "topics", lambda: SqliteTopics(live) if isinstance(live, SqliteReader) else KafkaTopics(live)
        )

    @property
    def policies(self) -> Policies:
        return self._once("policies", lambda: Policies(self.reader, self.topics.append_control))

    @property
    def tree_projection(self) -> TreeProjection:
        return TreeProjection(self.database, self.reader, self.topics)

    @property
    def job_queue(self) -> "CeleryJobQueue | ThreadJobQueue":
        if self.settings.embedded_log:
            return self._once("nudges", ThreadJobQueue)
        from treemem_core.queues.celery import CeleryJobQueue

        url = required(self.settings.valkey_url, "TREEMEM_VALKEY_URL")
        return self._once("nudges", lambda: CeleryJobQueue(url, self.settings.schema))

    @property
    def _live(self) -> KafkaReader | SqliteReader:
        def make() -> KafkaReader | SqliteReader:
            if path := self.settings.embedded_log:
                return SqliteReader(LogFile(path, self.settings.topic))
            return KafkaReader(required(self.settings.kafka, "TREEMEM_KAFKA"))

        return self._once("live", make)

    def close(self) -> None:
        with self._lock:
            while self._made:
                self._made.popitem()[1].close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _once(self, name: str, make: Callable[[], T]) -> T:
        with self._lock:
            if name not in self._made:
                self._made[name] = make()
            made: T = self._made[name]
            return made
