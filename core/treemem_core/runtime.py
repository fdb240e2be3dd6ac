"""The one place that builds objects from settings. Each is made on first use, so after any fork."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, TypeVar

from treemem_core.policies import Policies
from treemem_core.projection.projector import Projector
from treemem_core.settings import Settings, required
from treemem_core.store.database import Database
from treemem_core.text.models.shelf import Shelf
from treemem_events.archive.log import ArchivedLog
from treemem_events.reader import LogReader
from treemem_events.topics import Topics
from treemem_events.writer import LogWriter

if TYPE_CHECKING:
    from treemem_core.nudges import Nudges

T = TypeVar("T")


class Runtime:
    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings.from_env()
        self._made: dict[str, Any] = {}
        self._lock = threading.RLock()
        self.models = Shelf(self.settings)

    @property
    def database(self) -> Database:
        url = required(self.settings.database_url, "TREEMEM_DATABASE_URL")
        return self._once("database", lambda: Database(url, self.settings.schema))

    @property
    def reader(self) -> LogReader:
        if self.settings.archive:
            return self.archive
        return self._once("reader", lambda: LogReader(required(self.settings.kafka, "TREEMEM_KAFKA")))

    @property
    def archive(self) -> ArchivedLog:
        kafka = required(self.settings.kafka, "TREEMEM_KAFKA")
        return self._once(
            "archive", lambda: ArchivedLog(kafka, required(self.settings.archive, "TREEMEM_ARCHIVE"))
        )

    @property
    def writer(self) -> LogWriter:
        return self._once("writer", lambda: LogWriter(self.reader.settings))

    @property
    def topics(self) -> Topics:
        return self._once("topics", lambda: Topics(self.reader))

    @property
    def policies(self) -> Policies:
        return self._once("policies", lambda: Policies(self.reader, self.topics.announce))

    @property
    def projector(self) -> Projector:
        return Projector(self.database, self.reader, self.topics)

    @property
    def nudges(self) -> "Nudges":
        from treemem_core.nudges import Nudges

        url = required(self.settings.valkey_url, "TREEMEM_VALKEY_URL")
        return self._once("nudges", lambda: Nudges(url, self.settings.schema))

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
