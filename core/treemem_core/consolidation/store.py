"""Defines what consolidation needs of a space's store, so that it depends on no database."""

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from typing import Protocol

from treemem_core.extraction.reader import Reader
from treemem_core.models.calibration import Floats
from treemem_core.store.consolidation import Cursor
from treemem_core.tree.state import NodeState, Usage
from treemem_schemas.position import Position


class Store(Reader, Protocol):
    """Reads one space, and keeps consolidation's cursor and keys. `postgres_store` does so in Postgres.

    A session is named by its name, and the turns that have no session by "".
    """

    def nodes(self, ids: Collection[str], as_written: bool = False) -> Iterator[NodeState]:
        """Yields the nodes that exist. With `as_written`, a turn keeps its markup."""

    def position(self) -> Position | None:
        """Returns the position of the space's last folded event."""

    def cursor(self, version: int) -> Cursor:
        """Returns how far this version of consolidation has got."""

    def save_cursor(self, version: int, cursor: Cursor) -> None:
        """Records how far this version of consolidation has got."""

    def first_unready(self) -> str | None:
        """Returns the earliest position of a node that still waits for extraction or for its vector."""

    def changed(self, after: str, limit: int) -> list[NodeState]:
        """Returns, without content, the next nodes to have changed. It never stops within an event."""

    def usage(self, ids: Collection[str]) -> dict[str, Usage]:
        """Returns the usage of those of the nodes that have any."""

    def replace_keys(self, nodes: Collection[NodeState], keys: Mapping[str, Collection[int]]) -> None:
        """Drops the keys of these nodes, and stores those that `keys` gives by id."""

    def ids_with_keys(self, keys: Collection[int], per_key: int) -> dict[int, list[str]]:
        """Returns the newest nodes that have each key, newest first."""

    def vectors(self, ids: Collection[str]) -> dict[str, Floats]:
        """Returns the default model's vector of each node's first passage, where there is one."""

    def session_turn_ids(self, session: str, limit: int) -> list[str]:
        """Returns a session's latest turns by the user and the assistant, oldest first."""

    def has_ended(self, session: str, idle_since: datetime) -> bool:
        """Returns whether a session has had no turn since it was ended, or since a time."""
