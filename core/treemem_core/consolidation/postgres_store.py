"""Implements consolidation's `Store` on Postgres."""

from collections.abc import Collection, Mapping
from datetime import datetime

from treemem_core.extraction.postgres_reader import ExtractionReader
from treemem_core.models.calibration import Floats
from treemem_core.store import consolidation, trees
from treemem_core.store.consolidation import Cursor
from treemem_core.store.database import Database, scalar
from treemem_core.store.tables import NODES, USAGE
from treemem_core.tree.state import NodeState, Usage
from treemem_schemas import ids
from treemem_schemas.position import Position


class PostgresStore(ExtractionReader):
    """Implements `Store`, which documents the methods. Each call is a transaction of its own."""

    def __init__(
        self, database: Database, tenant: str, space: str, timezone: str | None, model: str | None
    ) -> None:
        """`model` is the name under which the default model's vectors are stored, if it is in use."""
        super().__init__(database, tenant, space, timezone=timezone)
        self._model = model

    def position(self) -> Position | None:
        with self._database.read() as connection:
            return trees.load_spaces(connection, [(self.tenant, self.space)])[self._id].space.position

    def cursor(self, version: int) -> Cursor:
        with self._database.read() as connection:
            return consolidation.cursor(connection, self._id, version)

    def save_cursor(self, version: int, cursor: Cursor) -> None:
        with self._database.write() as connection:
            consolidation.save_cursor(connection, self._id, version, cursor)

    def reset(self) -> None:
        """Drops the space's cursor and keys, so that consolidation would start from the beginning."""
        with self._database.write() as connection:
            consolidation.reset(connection, self._id)

    def first_unready(self) -> str | None:
        with self._database.read() as connection:
            position: str | None = scalar(
                connection, "first_unready", space=self._id, needs_vectors=bool(self._model)
            )
        return position

    def changed(self, after: str, limit: int) -> list[NodeState]:
        with self._database.read() as connection:
            return NODES.select(
                connection, "nodes_changed_after", bare=True, space=self._id, after=after, rows=limit
            )

    def usage(self, ids: Collection[str]) -> dict[str, Usage]:
        with self._database.read() as connection:
            return {usage.id: usage for _, usage in trees.by_id(connection, USAGE, {self._id: ids})}

    def replace_keys(self, nodes: Collection[NodeState], keys: Mapping[str, Collection[int]]) -> None:
        with self._database.write() as connection:
            consolidation.replace_keys(connection, self._id, nodes, keys)

    def ids_with_keys(self, keys: Collection[int], per_key: int) -> dict[int, list[str]]:
        with self._database.read() as connection:
            return consolidation.ids_with_keys(connection, self._id, keys, per_key)

    def vectors(self, ids: Collection[str]) -> dict[str, Floats]:
        if not (self._model and ids):
            return {}
        with self._database.read() as connection:
            return consolidation.first_vectors(connection, self.tenant, self._id, self._model, ids)

    def session_turn_ids(self, session: str, limit: int) -> list[str]:
        name = "conversation_turn_ids" if session else "conversation_turn_ids_of_no_session"
        return self._select_ids(name, session=session, rows=limit)[::-1]

    def has_ended(self, session: str, idle_since: datetime) -> bool:
        latest = self.session_turn_ids(session, 1)
        if not latest:
            return True
        params = {"turn": latest[0], "branch": ids.branch_id(ids.session_path(session)), "since": idle_since}
        with self._database.read() as connection:
            return bool(scalar(connection, "session_has_ended", space=self._id, **params))
