"""Answers `entities` and `related` from the projection, loading only the nodes that they need."""

from collections.abc import Callable, Iterable
from datetime import datetime
from uuid import UUID

from treemem_core.graph.evidence import Evidence
from treemem_core.graph.identities import Identity
from treemem_core.graph.names import index_keys
from treemem_core.graph.reading import read_reference
from treemem_core.graph.statements import NodeGraph, Reference
from treemem_core.graph.view import GraphView
from treemem_core.store import graph
from treemem_core.store.database import Connection
from treemem_schemas.api.graph import Entities, Relations

MAX_NODES = 20_000
"""How many nodes one call reads."""
MAX_NODES_PER_KEY = 5000
_MENTIONS_PER_KEY = 20
# A round follows one alias or one hop, so this leaves room for two aliases at each step.
_ROUNDS_PER_HOP = 3
_KEYS_PER_QUERY = 50
_LEFT_OUT = "the graph is too large to read at once, so its older nodes were left out"


def entities(connection: Connection, space: UUID, query: str | None, now: datetime) -> Entities:
    """Returns the entities that match a query, or all of them."""
    loader = _Loader(connection, space, now)
    if query is None:
        view = loader.load_latest()
    else:
        view = loader.load_around(query, lambda view: view.search(query), _ROUNDS_PER_HOP)
    return Entities(items=list(map(view.entity, view.search(query))), notices=loader.notices)


def related(
    connection: Connection, space: UUID, entity: str, relation: str | None, hops: int, moment: datetime
) -> Relations:
    """Returns the relations that hold at a moment within some hops of an entity."""

    def reached(view: GraphView) -> list[Identity]:
        # The far ends count too, since a later statement about one of them may have ended the relation.
        start = view.find(entity)
        return [*start, *(end for edge in view.walk(start, relation, hops) for end in edge.ends)]

    loader = _Loader(connection, space, moment)
    view = loader.load_around(entity, reached, _ROUNDS_PER_HOP * (hops + 1))
    edges = view.walk(view.find(entity), relation, hops)
    return Relations(items=list(map(view.relation, edges)), notices=loader.notices)


class _Loader:
    """Gathers the evidence for one call, up to `MAX_NODES`."""

    def __init__(self, connection: Connection, space: UUID, moment: datetime) -> None:
        self._connection = connection
        self._space = space
        self._moment = moment
        self._evidence: dict[str, Evidence] = {}
        self._keys: set[int] = set()
        self.notices: list[str] = []

    def load_latest(self) -> GraphView:
        """Returns the graph of the space's latest nodes."""
        self._load(graph.latest_ids(self._connection, self._space, MAX_NODES + 1))
        return self._view()

    def load_around(self, text: str, wanted: Callable[[GraphView], list[Identity]], rounds: int) -> GraphView:
        """Loads the nodes that hold a name, and then those of the `wanted` entities, until none is new."""
        start = read_reference(text)
        self._load_names([Reference(text), *start.with_owners()])
        view = self._view()
        for _ in range(rounds):
            identities = [*wanted(view), *view.owners(start)]
            names = [name for one in identities for name in view.references_to(one)]
            if not self._load_names([*names, *self._guessed_names()]):
                break
            view = self._view()
        return view

    def _guessed_names(self) -> list[Reference]:
        """Returns the names in the guesses so far, whose other nodes may show that a guess is wrong."""
        guesses = (one for _, said in self._evidence.values() for one in said.statements if one.is_guess)
        return list(
            dict.fromkeys(Reference(end.name) for one in guesses for end in (one.subject, one.object))
        )

    def _load_names(self, references: Iterable[Reference]) -> bool:
        """Loads the nodes that hold these names, or names like them. Returns whether any was new."""
        keys = list(
            dict.fromkeys(key for one in references for key in index_keys(one) if key not in self._keys)
        )
        self._keys.update(keys)
        count = len(self._evidence)
        for start in range(0, len(keys), _KEYS_PER_QUERY):
            if len(self._evidence) >= MAX_NODES:
                self.notices = [_LEFT_OUT]
                break
            params = self._connection, self._space, keys[start : start + _KEYS_PER_QUERY]
            stating = graph.ids_by_key(*params, states=True, limit=MAX_NODES_PER_KEY)
            if any(len(ids) == MAX_NODES_PER_KEY for ids in stating):
                self.notices = [_LEFT_OUT]
            mentioning = graph.ids_by_key(*params, states=False, limit=_MENTIONS_PER_KEY)
            self._load([id for ids in (*stating, *mentioning) for id in ids])
        return len(self._evidence) > count

    def _load(self, ids: list[str]) -> None:
        """Loads these nodes, and the memories that they were merged into or superseded by."""
        while new := [id for id in dict.fromkeys(ids) if id not in self._evidence]:
            room = MAX_NODES - len(self._evidence)
            if len(new) > room:
                self.notices = [_LEFT_OUT]
            ids = []
            for node, stored in graph.load(self._connection, self._space, new[:room]):
                said = NodeGraph.loads(stored) if stored else NodeGraph([], [])
                self._evidence[node.id] = Evidence(node, said)
                ids += [node.superseded_by] if node.superseded_by else []

    def _view(self) -> GraphView:
        return GraphView(list(self._evidence.values()), self._moment)
