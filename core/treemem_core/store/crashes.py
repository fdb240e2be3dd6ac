"""Finds the event or node that keeps killing its worker, and sets it aside.

A process that runs out of memory or crashes in a library raises no exception. So a worker records each
piece of work before it starts, and removes the record when it ends. A record that is still there at
the next start means that a worker died on that work.
"""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby, islice
from typing import NamedTuple, TypeVar
from uuid import UUID

from treemem_core.store.database import Connection, Database, scalar
from treemem_core.store.queries import query

BATCH_DEATHS = 2
"""After this many deaths on a batch, its items are taken one at a time."""
ITEM_DEATHS = 3
"""After this many deaths on one item, it is set aside. Workers also die for reasons of their own."""
# A batch may be all the events of a huge space, which are not in memory at once.
_MAX_GROUP_ITEMS = 5000

T = TypeVar("T")
log = logging.getLogger(__name__)


class Item(NamedTuple):
    """An event, or a node as it was at a position. An event has no `id`."""

    space: UUID
    position: str
    id: str = ""


class SetAside(NamedTuple):
    """An item that a job has given up on, as an operator sees it."""

    job: str
    tenant: str
    space: str
    position: str
    node_id: str | None
    cause: str


class CrashGuard:
    """Runs one job's batches so that no single item can kill its workers for ever.

    Its queries run outside transactions, and take no lock on `checkpoints`. The caller may be in a
    transaction that a rebuild is waiting for, and a second one would queue behind that rebuild.
    """

    def __init__(self, database: Database, job: str) -> None:
        self._database = database
        self._job = job

    def run(
        self,
        owners: Collection[object],
        batch: Sequence[T],
        identify: Callable[[T], Item],
        process: Callable[[Sequence[T]], object],
        give_up: Callable[[T, str], object],
    ) -> None:
        """Calls `process` on the whole batch or, if workers have died on it, on one item at a time.

        An item that is set aside goes to `give_up` instead, with the cause. `owners` name the batch in a
        way that is the same at the next try: its partition, say, or its spaces.
        """
        with self._attempt(owners) as deaths:
            with self._database.connection() as connection:
                causes = items(connection, self._job)
            if deaths < BATCH_DEATHS and not causes:
                process(batch)
                return
            runs = (run for _, run in groupby(batch, lambda work: identify(work) in causes))
            for group in _in_groups(runs, 1 if deaths >= BATCH_DEATHS else _MAX_GROUP_ITEMS):
                item = identify(group[0])
                with self._attempt([f"{item.position}/{item.id}/{len(group)}"]) as deaths:
                    if len(group) == 1 and item not in causes and deaths >= ITEM_DEATHS:
                        causes[item] = f"{deaths} workers died on it"
                        self.set_aside(item, causes[item])
                    if item not in causes:
                        process(group)
                        continue
                    for work in group:
                        give_up(work, causes[identify(work)])

    def set_aside(self, item: Item, cause: str) -> None:
        """Records that this job is not to try an item again."""
        details = {"job": self._job, "position": item.position, "id": item.id, "cause": cause}
        with self._database.connection() as connection:
            connection.execute(query("set_item_aside"), details | {"space": item.space})
        log.error("an item was set aside", extra=details)

    @contextmanager
    def _attempt(self, owners: Collection[object]) -> Iterator[int]:
        """Records that work is under way, and yields how many workers have died on it in a row."""
        params = {"names": [f"{self._job}:{owner}" for owner in owners]}
        with self._database.connection() as connection:
            deaths = max(count for (count,) in connection.execute(query("begin_attempt"), params))
        try:
            yield deaths
        finally:
            with self._database.connection() as connection:
                connection.execute(query("end_attempt"), params)


def _in_groups(runs: Iterable[Iterator[T]], size: int) -> Iterator[list[T]]:
    for run in runs:
        while group := list(islice(run, size)):
            yield group


def items(connection: Connection, job: str) -> dict[Item, str]:
    """Returns the items that a job has set aside, each with the cause."""
    return {Item(*item): cause for *item, cause in connection.execute(query("items_set_aside"), {"job": job})}


def latest(connection: Connection, limit: int) -> list[SetAside]:
    """Returns the items that were set aside last, newest first."""
    return [SetAside(*row) for row in connection.execute(query("latest_set_aside"), {"rows": limit})]


def counts(connection: Connection) -> dict[str, int]:
    """Returns how many items each job has set aside."""
    return dict(connection.execute(query("count_set_aside")).fetchall())


def retry_job(connection: Connection, job: str) -> None:
    """Lets a job try again all that it has set aside."""
    connection.execute(query("retry_job"), {"job": job})


def retry_space(connection: Connection, space: UUID, skipped: Collection[str]) -> None:
    """Lets every job try again what it has set aside in a space, except the events that were skipped."""
    connection.execute(query("retry_space"), {"space": space, "kept": list(skipped)})


def drop_erased(connection: Connection, space: UUID, reset: str) -> None:
    """Forgets the nodes that were set aside before their whole space was erased."""
    connection.execute(query("drop_erased_set_aside"), {"space": space, "reset": reset})


def copy_from(connection: Connection, old: Database) -> None:
    """Copies another schema's record of what was set aside, so that a rebuild does not die on it."""
    if scalar(connection, "has_table", table=f"{old.quoted}.set_aside"):
        connection.execute(query("copy_set_aside", other=old.quoted), prepare=False)
