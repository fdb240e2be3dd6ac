"""Runs the projections that derive data from the tree, both live and in a rebuild.

The fold queues each node that it changes. The runner reads a batch of those nodes, has the projection
derive a row from each outside any transaction, and commits the rows together with the checkpoints of
their spaces. A commit is a compare-and-set, so a batch that another worker or an erasure has overtaken
is dropped and read again.
"""

import logging
import math
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Generic, Protocol, TypeVar
from uuid import UUID

from treemem_core import logs
from treemem_core.store import crashes, projections, schema, tenants, trees
from treemem_core.store.crashes import CrashGuard, Item
from treemem_core.store.database import Connection, Database
from treemem_core.store.projections import QueueEntry
from treemem_core.store.tables import NODES
from treemem_core.tree.state import NodeState
from treemem_schemas.errors import Halted

BATCH_SPACES = 32
"""How many spaces one batch locks. More would leave other workers idle, and fewer would add commits."""
BATCH_NODES = 1000
FIRST_BATCH_NODES = 128
"""The most nodes of one space in a job's first batch, so that the jobs which follow it can start soon."""
SHARED_BATCH_NODES = 200
"""The most nodes of one space in a live batch if there are several tenants, whose reads wait for it."""
BATCH_BYTES = 256 * 1024
LARGE_NODE_BYTES = 64 * 1024
"""A node this large takes long enough that other spaces should not wait for it."""

NodeKey = tuple[UUID, str]
Row = TypeVar("Row")

_BEFORE_FIRST_SPACE = UUID(int=0)
log = logging.getLogger(__name__)


class Projection(Protocol[Row]):
    """Derives one row from each node of the tree.

    `name` is also the name of its job and its queue. Raise `version` whenever `derive` starts to give
    other results: every node is then derived again in the background.
    """

    name: str
    version: int

    def derive(self, node: NodeState) -> Row:
        """Returns the node's row. This is the only step that may be slow or fail."""

    def fallback(self, node: NodeState) -> Row:
        """Returns a simple row for a node on which `derive` has raised, or has killed its worker."""

    def reusable(self, connection: Connection, nodes: Mapping[NodeKey, NodeState]) -> dict[NodeKey, Row]:
        """Returns the stored rows that still hold, since their nodes changed in no way that they use."""

    def save(
        self, connection: Connection, rows: Mapping[NodeKey, Row], revisions: Mapping[UUID, int]
    ) -> None:
        """Writes the rows, in the transaction that moves their spaces' checkpoints to these revisions."""


class ProjectionRunner(Generic[Row]):
    """Keeps one projection up to date. Any number may run at once, each on spaces of its own."""

    def __init__(self, database: Database, projection: Projection[Row]) -> None:
        self.name = projection.name
        self._database = database
        self._projection = projection
        self._guard = CrashGuard(database, projection.name)
        # Where the rotation through the spaces has got to: for fresh writes, and for background work.
        self._last_space = dict.fromkeys((False, True), _BEFORE_FIRST_SPACE)

    def catch_up(self, seconds: float = math.inf, on_commit: Callable[[], object] | None = None) -> bool:
        """Works until nothing is left that another worker does not hold, or for about `seconds`.

        Returns whether the time ran out first. Raises `Halted` if a newer release owns the tables.
        """
        deadline = time.monotonic() + seconds
        self.upgrade()
        limit = BATCH_NODES
        if seconds < math.inf:
            with self._database.read() as connection:
                if tenants.are_several(connection):
                    limit = SHARED_BATCH_NODES
        size = FIRST_BATCH_NODES
        while True:
            if not any(self._serve_next_spaces(background, min(size, limit)) for background in (False, True)):
                return False
            size = limit
            if on_commit:
                on_commit()
            if time.monotonic() > deadline:
                return True

    def upgrade(self) -> None:
        """Starts to derive everything again if this code is newer than the stored rows."""
        with self._database.read() as connection:
            schema.require_current(connection, self._database)
            stored = projections.versions(connection).get(self.name, -1)
        if stored < self._projection.version:
            self.start_over()
        elif stored > self._projection.version:
            raise Halted(
                f"the {self.name} projection is at version {stored}, and this release at "
                f"{self._projection.version}; upgrade treemem"
            )

    def start_over(self) -> None:
        """Queues every node as background work. The stored rows go on serving until they are replaced."""
        with self._database.write() as connection:
            projections.start_over(connection, self.name, self._projection.version)
            crashes.retry_job(connection, self.name)

    def _serve_next_spaces(self, background: bool, limit: int) -> bool:
        """Runs a batch for the next spaces in rotation. Returns False if a whole round finds no work."""
        started_at = self._last_space[background]
        while True:
            with self._database.read() as connection:
                after = self._last_space[background]
                spaces = projections.spaces_with_work(connection, self.name, background, after, BATCH_SPACES)
            is_last = len(spaces) < BATCH_SPACES
            self._last_space[background] = _BEFORE_FIRST_SPACE if is_last else spaces[-1]
            worked, with_large_nodes = self._run_batch(spaces, background, limit) if spaces else (False, [])
            if with_large_nodes:
                worked |= self._run_batch([random.choice(with_large_nodes)], background, limit)[0]
            if worked or (is_last and started_at == _BEFORE_FIRST_SPACE):
                return worked
            if is_last:
                started_at = _BEFORE_FIRST_SPACE

    def _run_batch(self, spaces: list[UUID], background: bool, limit: int) -> tuple[bool, list[UUID]]:
        """Derives and commits one batch from those of the spaces that no other worker holds.

        It takes at most `limit` nodes of each. Returns whether there was a batch, and the spaces that have a
        large node to run by itself.
        """
        by_lock = {f"{self.name}:{space}": space for space in spaces}
        with self._database.locks(list(by_lock)) as locks:
            spaces = [by_lock[lock] for lock in locks]
            if not spaces:
                return False, []
            with self._database.read() as connection:
                if projections.versions(connection)[self.name] != self._projection.version:
                    return False, []  # a newer release has just taken over
                queued = projections.entries(
                    connection, self.name, background, spaces, min(limit, BATCH_NODES // len(spaces))
                )
                batch, with_large_nodes = _choose_batch(queued, len(spaces))
                if not batch:
                    return False, with_large_nodes
                revisions = projections.revisions(connection, self.name, spaces)
                nodes = _load_nodes(connection, batch)
                # Background work is asked for in order to replace the stored row, so it reuses none.
                rows = {} if background else self._projection.reusable(connection, nodes)
            rows |= self._derive({key: node for key, node in nodes.items() if key not in rows})
            with self._database.write() as connection:
                if advanced := projections.advance(connection, self.name, batch, revisions):
                    kept = {key: row for key, row in rows.items() if key[0] in advanced}
                    self._projection.save(connection, kept, advanced)
        return True, with_large_nodes

    def _derive(self, nodes: Mapping[NodeKey, NodeState]) -> dict[NodeKey, Row]:
        """Derives a row from each node. One that fails gets the projection's fallback, and is set aside."""
        rows: dict[NodeKey, Row] = {}

        def identify(key: NodeKey) -> Item:
            return Item(key[0], nodes[key].position, key[1])

        def give_up(key: NodeKey, _cause: str) -> None:
            rows[key] = self._projection.fallback(nodes[key])

        def process(keys: Sequence[NodeKey]) -> None:
            for key in keys:
                try:
                    rows[key] = self._projection.derive(nodes[key])
                except Exception as error:
                    log.exception("a projection failed on a node", extra={"job": self.name, "id": key[1]})
                    self._guard.set_aside(identify(key), cause := f"it raised {logs.describe(error)}")
                    give_up(key, cause)

        if nodes:
            self._guard.run({space for space, _ in nodes}, list(nodes), identify, process, give_up)
        return rows


def _choose_batch(queued: list[QueueEntry], space_count: int) -> tuple[list[QueueEntry], list[UUID]]:
    """Gives each space an equal share of a batch's bytes. A batch of several spaces takes no large node.

    Also returns the spaces that were cut short at a large node.
    """
    batch: list[QueueEntry] = []
    with_large_nodes: set[UUID] = set()
    bytes_taken: Counter[UUID] = Counter()
    for entry in queued:
        if bytes_taken[entry.space] >= BATCH_BYTES / space_count:
            continue
        bytes_taken[entry.space] += entry.content_bytes
        if space_count > 1 and entry.content_bytes > LARGE_NODE_BYTES:
            with_large_nodes.add(entry.space)
        if entry.space not in with_large_nodes:
            batch.append(entry)
    return batch, list(with_large_nodes)


def _load_nodes(connection: Connection, batch: list[QueueEntry]) -> dict[NodeKey, NodeState]:
    """Returns the nodes of a batch as they are now, which may be later than their entries."""
    wanted: dict[UUID, set[str]] = defaultdict(set)
    for entry in batch:
        wanted[entry.space].add(entry.id)
    return {(space, node.id): node for space, node in trees.by_id(connection, NODES, wanted)}
