"""Provides a LangGraph store that keeps its items in treemem."""

import asyncio
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from treemem import Hit, InvalidInput, Memory, Node, NotFound, Unauthorized, Unavailable
from treemem.integrations._extras import requires_extra
from treemem.integrations._masking import warn_of_masking

with requires_extra("langgraph"):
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
from treemem.integrations._store_filters import meets_condition, passes_filter
from treemem_events.codec.masking import mask
from treemem_schemas.limits import Limits

__all__ = ["TreememStore"]

# Every page of a search tries the same limits, because the order of `recall` can differ with its limit.
_RECALL_LIMITS = (100, 1000)
_EMBEDDING_TIMEOUT_SECONDS = 10
# A read refreshes an item's TTL only after this share of the TTL has passed.
_MIN_TTL_SHARE_BEFORE_REFRESH = 0.01


class TreememStore(BaseStore):
    """A LangGraph store that keeps its items in one space. A read sees the puts of every writer.

    Args:
        memory: The client of that space. It is a blocking `Memory` for an asynchronous graph too.
        fields: The paths in a value that a query searches. By default it searches all of the value.
        ttl: LangGraph's settings for expiry, in minutes.

    Raises:
        InvalidInput: `memory` is not a `Memory`.
    """

    supports_ttl = True

    def __init__(
        self, memory: Memory, *, fields: Sequence[str] | None = None, ttl: TTLConfig | None = None
    ) -> None:
        if not isinstance(memory, Memory):
            raise InvalidInput("TreememStore takes a Memory, such as Memory('app'), in an async graph too")
        self.ttl_config = ttl
        self._memory = memory
        limits = Limits.from_env()
        # An item's text is cut to what both a memory and a query may have.
        self._max_bytes = min(limits.memory_bytes, limits.query_bytes)
        self._fields = [fields] if isinstance(fields, str) else fields
        self._has_unembedded_puts = False
        self._embedding_lock = threading.Lock()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Runs LangGraph's operations, and returns a result for each, which is `None` for a put.

        As in LangGraph's own stores, the reads see none of the batch's puts, and a key's last put wins.
        If a secret in a value is masked, a warning on the logger `treemem` says so.

        Raises:
            InvalidInput: An operation is malformed, or a value is not JSON or is past a limit.
            Unauthorized, Unavailable: As for any call of `Memory`.
        """
        ops = list(ops)
        results = [None if isinstance(op, PutOp) else self._read(op) for op in ops]
        puts = {(tuple(op.namespace), op.key): op for op in ops if isinstance(op, PutOp)}.values()
        stores = [op for op in puts if op.value is not None]
        to_write = [items.remember_arguments(op, self._fields, self._max_bytes) for op in stores]
        to_delete = [self._get_node(op.namespace, op.key) for op in puts if op.value is None]
        with self._memory.batch():
            receipts = [self._memory.remember(**arguments) for arguments in to_write]
            for node in filter(None, to_delete):
                self._memory.forget(node.id)
        for op, receipt in zip(stores, receipts, strict=True):
            if kinds := receipt.masked:
                # The key or the namespace may be the very thing that was masked.
                key, namespace = mask([op.key, op.namespace], kinds)
                warn_of_masking(f"the item {key!r} in the namespace {tuple(namespace)}", kinds)
        if to_write:
            self._has_unembedded_puts = True
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        """Runs `batch` on another thread, with the same argument, results and errors."""
        return await asyncio.to_thread(self.batch, list(ops))

    def _read(self, op: Op) -> Result:
        """Runs an operation that is not a put."""
        match op:
            case GetOp():
                node = self._get_node(op.namespace, op.key)
                if node and op.refresh_ttl:
                    self._refresh_ttls([node])
                return Item(**items.item_fields(node)) if node else None
            case SearchOp():
                end = _page_end(op)
                matches = self._search(op, end) if (op.query or "").strip() else self._list_matches(op)
                page = matches[op.offset : end]
                self._refresh_ttls([node for node, _ in page if op.refresh_ttl])
                return [SearchItem(**items.item_fields(node), score=score) for node, score in page]
            case ListNamespacesOp():
                end, conditions = _page_end(op), op.match_conditions or ()
                namespaces = {items.namespace_of(node) for node in self._list_nodes()}
                matching = (n for n in namespaces if all(meets_condition(n, c) for c in conditions))
                return sorted({namespace[: op.max_depth] for namespace in matching})[op.offset : end]
        raise InvalidInput(f"the store has no operation {type(op).__name__}")

    def _get_node(self, namespace: tuple[str, ...], key: str) -> Node | None:
        with suppress(NotFound):
            node = self._memory.get(**items.node_address(namespace, key), after="latest")
            return node if items.is_live_item(node) else None
        return None

    def _list_nodes(self, prefix: Sequence[str] = ()) -> list[Node]:
        nodes = self._memory.nodes(type=items.NODE_TYPE, path=items.namespace_path(prefix), after="latest")
        return list(filter(items.is_live_item, nodes))

    def _list_matches(self, op: SearchOp) -> list[tuple[Node, float | None]]:
        """Returns a search's matches without scores, ordered by the age of namespace and then of item."""
        by_path: dict[str, list[Node]] = {}
        for node in self._list_nodes(op.namespace_prefix):
            by_path.setdefault(node.path, []).append(node)
        return [(node, None) for nodes in by_path.values() for node in nodes if _is_match(node, op)]

    def _search(self, op: SearchOp, min_count: int) -> list[tuple[Node, float | None]]:
        """Returns a query's matches with their scores, best first.

        If `recall` ranks fewer than `min_count`, the others follow without a score, as items without a vector
        do in LangGraph's own stores.
        """
        self._wait_for_embedding()
        query, tags = items.truncate(op.query or "", self._max_bytes), [items.prefix_tag(op.namespace_prefix)]
        hits: list[Hit] = []
        for limit in _RECALL_LIMITS:
            recalled = self._memory.recall(query, limit, tags=tags, decay=0, touch=False, after="latest")
            hits = [hit for hit in recalled if items.is_live_item(hit) and _is_match(hit, op)]
            if len(hits) >= min_count or len(recalled) < limit:
                break
        # If several namespaces have the same text under the same key, `recall` gives one hit for them all.
        scores = {(hit.key, hit.text): hit.score for hit in recalled}
        nodes: Sequence[Node] = hits
        if len(hits) < min_count or any(hit.repeats for hit in recalled):
            nodes = [node for node, _ in self._list_matches(op)]
        scored = [(node, scores.get((node.key, node.text)) if node.tags else None) for node in nodes]
        return sorted(scored, key=lambda pair: (pair[1] is None, -(pair[1] or 0), pair[0].id))

    def _wait_for_embedding(self) -> None:
        """Waits until this store's puts can be found by meaning. After a timeout, words have to do."""
        with self._embedding_lock, suppress(Unavailable):
            if self._has_unembedded_puts:
                self._has_unembedded_puts = False
                self._memory.settle(_EMBEDDING_TIMEOUT_SECONDS)

    def _refresh_ttls(self, nodes: list[Node]) -> None:
        """Restarts the nodes' TTLs, unless the token may only read.

        Each refresh is an event, so a node that was refreshed a moment ago is left alone.
        """
        now = datetime.now(UTC)
        with suppress(Unauthorized), self._memory.batch():
            for node in nodes:
                ttl = timedelta(minutes=node.metadata.get("ttl_minutes") or 0)
                if ttl and now - node.updated_at >= ttl * _MIN_TTL_SHARE_BEFORE_REFRESH:
                    self._memory.update(node.id, version=node.version, ttl=ttl)


def _is_match(node: Node, op: SearchOp) -> bool:
    """Returns whether an item is under the search's prefix, and passes its filter."""
    prefix = tuple(op.namespace_prefix)
    is_under_prefix = items.namespace_of(node)[: len(prefix)] == prefix
    return is_under_prefix and passes_filter(node.metadata["value"], op.filter)


def _page_end(op: SearchOp | ListNamespacesOp) -> int:
    if min(op.offset, op.limit) < 0:
        raise InvalidInput("limit and offset cannot be negative")
    return op.offset + op.limit
