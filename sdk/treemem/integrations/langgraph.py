"""A LangGraph store."""

import asyncio
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from treemem import Hit, InvalidInput, Memory, Node, NotFound, Unauthorized, Unavailable
from treemem.integrations._extras import from_extra

with from_extra("langgraph"):
    from langgraph.store.base import (
        BaseStore,
        GetOp,
        Item,
        ListNamespacesOp,
        Op,
        PutOp,
        Result,
        SearchItem,
        SearchOp,
        TTLConfig,
    )

from treemem.integrations import _store_items as items
from treemem.integrations._store_filters import meets, passes

__all__ = ["TreememStore"]

# The same depths for every page, since recall's order can differ with its limit.
_RECALL_DEPTHS = (100, 1000)
_EMBEDDING_PATIENCE_SECONDS = 10
_SHARE_OF_TTL_BEFORE_A_REFRESH = 0.01


class TreememStore(BaseStore):
    """Keeps a graph's items in one space. A read sees every writer's puts.

    `fields` are the paths in a value that a query searches, by default all. `ttl` is LangGraph's, in minutes.
    """

    supports_ttl = True

    def __init__(
        self, memory: Memory, *, fields: Sequence[str] | None = None, ttl: TTLConfig | None = None
    ) -> None:
        if not isinstance(memory, Memory):
            raise InvalidInput("TreememStore takes a Memory, such as Memory('app'), in an async graph too")
        self.ttl_config = ttl
        self._memory = memory
        self._fields = [fields] if isinstance(fields, str) else fields
        self._unembedded = False
        self._embedding = threading.Lock()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, the reads see none of the batch's puts, and a key's last put wins."""
        ops = list(ops)
        results = [None if isinstance(op, PutOp) else self._read(op) for op in ops]
        puts = {(tuple(op.namespace), op.key): op for op in ops if isinstance(op, PutOp)}.values()
        written = [items.arguments(op, self._fields) for op in puts if op.value is not None]
        deleted = [self._find(op.namespace, op.key) for op in puts if op.value is None]
        with self._memory.batch():
            for arguments in written:
                self._memory.remember(**arguments)
            for node in filter(None, deleted):
                self._memory.forget(node.id)
        if written:
            self._unembedded = True
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _read(self, op: Op) -> Result:
        match op:
            case GetOp():
                if not (node := self._find(op.namespace, op.key)):
                    return None
                self._refresh([node] * op.refresh_ttl)
                return Item(**items.fields_of(node))
            case SearchOp():
                stop = _end_of_page(op)
                found = (self._ranked(op, stop) if (op.query or "").strip() else self._listed(op))[
                    op.offset : stop
                ]
                self._refresh([node for node, _ in found if op.refresh_ttl])
                return [SearchItem(**items.fields_of(node), score=score) for node, score in found]
            case ListNamespacesOp():
                stop = _end_of_page(op)
                known = {items.namespace_of(node) for node in self._scan()}
                chosen = (n for n in known if all(meets(n, wanted) for wanted in op.match_conditions or ()))
                return sorted({namespace[: op.max_depth] for namespace in chosen})[op.offset : stop]
        raise InvalidInput(f"the store has no operation {type(op).__name__}")

    def _find(self, namespace: tuple[str, ...], key: str) -> Node | None:
        with suppress(NotFound):
            node = self._memory.get(**items.address(namespace, key), after="latest")
            return node if items.is_live(node) else None
        return None

    def _scan(self, prefix: Sequence[str] = ()) -> list[Node]:
        found = self._memory.nodes(type=items.TYPE, path=items.path_of(prefix), after="latest")
        return list(filter(items.is_live, found))

    def _listed(self, op: SearchOp) -> list[tuple[Node, float | None]]:
        """Oldest namespace first, and in it the oldest item."""
        by_path: dict[str, list[Node]] = {}
        for node in self._scan(op.namespace_prefix):
            by_path.setdefault(node.path, []).append(node)
        return [(node, None) for nodes in by_path.values() for node in nodes if _is_wanted(node, op)]

    def _ranked(self, op: SearchOp, stop: int) -> list[tuple[Node, float | None]]:
        """What recall does not rank follows with no score, as an item with no vector does in LangGraph."""
        self._await_embedding()
        hits: list[Hit] = []
        for depth in _RECALL_DEPTHS:
            recalled = self._memory.recall(
                items.clipped(op.query or ""),
                depth,
                tags=[items.tag(op.namespace_prefix)],
                decay=0,
                touch=False,
                after="latest",
            )
            hits = [hit for hit in recalled if items.is_live(hit) and _is_wanted(hit, op)]
            if len(hits) >= stop or len(recalled) < depth:
                break
        # Recall gives one hit for all the namespaces that have one text under one key.
        scores = {(hit.key, hit.text): hit.score for hit in recalled}
        nodes: Sequence[Node] = hits
        if len(hits) < stop or any(hit.repeats for hit in recalled):
            nodes = [node for node, _ in self._listed(op)]
        scored = [(node, scores.get((node.key, node.text)) if node.tags else None) for node in nodes]
        return sorted(scored, key=lambda one: (one[1] is None, -(one[1] or 0), one[0].id))

    def _await_embedding(self) -> None:
        """Lets a query find this store's puts by their meaning. If that takes too long, words must do."""
        with self._embedding, suppress(Unavailable):
            if self._unembedded:
                self._unembedded = False
                self._memory.settle(_EMBEDDING_PATIENCE_SECONDS)

    def _refresh(self, nodes: list[Node]) -> None:
        """Each refresh is an event, so a burst of reads makes one. A token that only reads makes none."""
        now = datetime.now(UTC)
        with suppress(Unauthorized), self._memory.batch():
            for node in nodes:
                ttl = timedelta(minutes=node.metadata.get("ttl_minutes") or 0)
                if ttl and now - node.updated_at >= ttl * _SHARE_OF_TTL_BEFORE_A_REFRESH:
                    self._memory.update(node.id, version=node.version, ttl=ttl)


def _is_wanted(node: Node, op: SearchOp) -> bool:
    prefix = tuple(op.namespace_prefix)
    return items.namespace_of(node)[: len(prefix)] == prefix and passes(node.metadata["value"], op.filter)


def _end_of_page(op: SearchOp | ListNamespacesOp) -> int:
    if min(op.offset, op.limit) < 0:
        raise InvalidInput("limit and offset cannot be negative")
    return op.offset + op.limit
