"""The client. `Memory` is this class, run without an event loop."""

from asyncio import CancelledError
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from copy import copy
from datetime import datetime, timedelta
from secrets import token_hex
from typing import Any, ClassVar, Self, Unpack

from treemem._context import read_context
from treemem._link import Link
from treemem._outbox import batch
from treemem._receipts import AsyncClaim, AsyncReceipt
from treemem._settings import Settings
from treemem._space import ReadOptions, Space
from treemem._waiting import Asyncio, Waiting
from treemem_events.settings import KafkaSettings
from treemem_schemas import events, reads
from treemem_schemas.errors import Unavailable
from treemem_schemas.events import Data
from treemem_schemas.fields import Layer, NodeType, Outcome, Role, Source, Status, Verdict
from treemem_schemas.results import (
    Context,
    Digested,
    EventRecord,
    Hit,
    Hits,
    Node,
    Page,
    Recovery,
    Settled,
    Snapshot,
    Task,
)

DEFAULT_TIMEOUT = 30.0
Time = datetime | str
Seconds = float | timedelta


def _passed(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A method's `locals()`, as the arguments of its request."""
    options: dict[str, Any] = arguments.get("options", {})
    if unknown := options.keys() - ReadOptions.__optional_keys__:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    return {name: value for name, value in arguments.items() if name not in ("self", "options")} | options


class AsyncMemory:
    """One space of memory.

    An argument that is left out comes from `TREEMEM_URL`, `_TOKEN`, `_AGENT`, `_RELEASE`, `_KAFKA` or
    `_TENANT`. With `kafka`, writes go straight to the broker; `kafka=""` sends them through the API even so.
    A call retries for `timeout` seconds while a server is unavailable.

    A write returns once the log has it. Of writes with the same `idempotency_key`, the first wins.
    """

    _WAITING: ClassVar[type[Waiting]] = Asyncio

    def __init__(
        self,
        space: str,
        url: str | None = None,
        token: str | None = None,
        agent: str | None = None,
        release: str | None = None,
        timeout: Seconds = DEFAULT_TIMEOUT,
        kafka: str | KafkaSettings | None = None,
        tenant: str | None = None,
    ) -> None:
        settings = Settings.resolve(
            url=url, token=token, agent=agent, release=release, timeout=timeout, kafka=kafka, tenant=tenant
        )
        self._space = Space(Link(settings, self._WAITING), space)
        self._owns_link = True

    @property
    def name(self) -> str:
        """The space's name."""
        return self._space.name

    def space(self, name: str) -> Self:
        """A free handle on another space, which shares this client's connections and batches."""
        handle = copy(self)
        handle._space, handle._owns_link = Space(self._space.link, name), False
        return handle

    def batch(self) -> AbstractAsyncContextManager[None]:
        """Pipelines this task's writes. All are in the log when it ends: in order, but not atomically."""
        return batch(self._space.link)

    async def close(self) -> None:
        """Frees the connections, unless this is a handle from `space`. A later call opens them again."""
        await self._space.flush()
        if self._owns_link:
            await self._space.link.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"AsyncMemory({self.name!r})"

    async def remember(
        self,
        text: str,
        type: NodeType | None = None,
        *,
        task: str | None = None,
        path: str | None = None,
        key: str | None = None,
        version: int | None = None,
        tags: Collection[str] | None = None,
        metadata: dict[str, Any] | None = None,
        importance: float | None = None,
        confidence: float | None = None,
        source: Source | None = None,
        sources: Sequence[str] | None = None,
        pinned: bool | None = None,
        ttl: Seconds | None = None,
        at: Time | None = None,
        idempotency_key: str | None = None,
    ) -> AsyncReceipt:
        """Stores one memory, by default a `fact`, in a task's current stage, under a path, or in `profile`.

        Writing a `key` again makes a new version, which keeps the type, source, importance and pin unless
        they are given. `version` is the one to replace, and 0 only creates. `at` is when it became true.
        """
        return await self._write(events.Remembered, locals())

    async def observe(
        self,
        text: str,
        session: str | None = None,
        *,
        role: Role = "user",
        speaker: str | None = None,
        task: str | None = None,
        key: str | None = None,
        metadata: dict[str, Any] | None = None,
        ttl: Seconds | None = None,
        extract: bool = True,
        at: Time | None = None,
        idempotency_key: str | None = None,
    ) -> AsyncReceipt:
        """Stores a raw turn, a tool's result or a document. A `key` replaces the one stored under it."""
        return await self._write(events.Observed, locals())

    async def update(
        self,
        id: str,
        text: str | None = None,
        version: int | None = None,
        *,
        type: NodeType | None = None,
        tags: Collection[str] | None = None,
        metadata: dict[str, Any] | None = None,
        importance: float | None = None,
        confidence: float | None = None,
        source: Source | None = None,
        pinned: bool | None = None,
        ttl: Seconds | None = None,
        at: Time | None = None,
        idempotency_key: str | None = None,
    ) -> AsyncReceipt:
        """Changes the fields given. If the node is no longer at `version`, `wait` raises `Conflict`."""
        return await self._write(events.Updated, locals())

    async def forget(
        self, id: str, *, version: int | None = None, idempotency_key: str | None = None
    ) -> AsyncReceipt:
        """Takes a node out of recall and resume, until `restore`."""
        return await self._write(events.Forgotten, locals())

    async def restore(
        self, id: str, *, version: int | None = None, idempotency_key: str | None = None
    ) -> AsyncReceipt:
        """Makes a forgotten or expired node active again."""
        return await self._write(events.Restored, locals())

    async def feedback(
        self, id: str, verdict: Verdict, *, idempotency_key: str | None = None
    ) -> AsyncReceipt:
        """Says whether a recalled node was `useful`, `irrelevant` or `outdated`, which moves its weight."""
        return await self._write(events.Rated, locals())

    async def stage(self, task: str, name: str, *, idempotency_key: str | None = None) -> AsyncReceipt:
        """Moves a task to a stage. A named agent keeps the stage that it set when other agents move on."""
        return await self._write(events.Staged, locals())

    async def snapshot(
        self, task: str, name: str | None = None, *, idempotency_key: str | None = None
    ) -> AsyncReceipt:
        """Marks a task. The receipt's position is the snapshot: pass it as `as_of`."""
        return await self._write(events.Snapshotted, locals())

    async def finish(
        self, task: str, success: bool = True, *, idempotency_key: str | None = None
    ) -> AsyncReceipt:
        """Closes a task. `stage` opens it again."""
        return await self._write(events.Finished, locals())

    async def claim(
        self,
        task: str,
        key: str,
        lease: Seconds = events.LEASE_SECONDS,
        *,
        idempotency_key: str | None = None,
    ) -> AsyncClaim:
        """Asks for the right to cause an outside effect, such as a purchase, and waits for the answer.

        The first claim in the log wins. One that is not ended within its lease is in doubt, never free.
        After `Unavailable`, ask again on the same client: if the first try won, so does this one.
        """
        arguments = _passed(locals())
        unanswered, named = self._space.link.unanswered_claims, repr((self.name, task, key))
        attempt = unanswered.pop(named, None) or token_hex(12)
        claim = AsyncClaim(self._space, task, key, attempt)
        try:
            await self._space.write(events.Claimed, attempt=attempt, **arguments)
            await claim._read()
        except (Unavailable, CancelledError):
            unanswered[named] = attempt
            raise
        return claim

    async def recall(
        self,
        query: str,
        limit: int = 10,
        *,
        type: NodeType | Sequence[NodeType] | None = None,
        tags: Collection[str] | None = None,
        metadata: dict[str, Any] | None = None,
        task: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        also: str | Sequence[str] | None = None,
        rerank: bool | None = None,
        rewrite: bool = False,
        decay: float = 1.0,
        **options: Unpack[ReadOptions],
    ) -> list[Hit]:
        """The active nodes that best match a query, best first. Filters apply before the limit.

        `also` names more spaces. The server's reranker is used if it has one, unless `rerank` is False, and
        its LLM rewords the query if `rewrite` is True. `decay` scales how much age counts against a node.
        """
        hits = await self._space.read("recall", reads.Recall, Hits, _passed(locals()))
        self._space.link.announce(hits.notices)
        return hits.items

    async def context(
        self,
        query: str,
        budget: int = 1500,
        *,
        task: str | None = None,
        session: str | None = None,
        also: str | Sequence[str] | None = None,
        rerank: bool | None = None,
        rewrite: bool = False,
        decay: float = 1.0,
        count_tokens: Callable[[str], int] | None = None,
        **options: Unpack[ReadOptions],
    ) -> Context:
        """Text for a prompt: constraints and profile, the task's state, what is relevant, and recent turns.

        It keeps within `budget` tokens as `count_tokens` counts them, or else by an estimate that errs high.
        """
        return await read_context(self._space, **_passed(locals()))

    async def messages(
        self, session: str | None = None, last: int | None = None, **options: Unpack[ReadOptions]
    ) -> list[Node]:
        """A session's observations, or the `last` few of them, oldest first."""
        arguments = _passed(locals())
        found: list[Node] = []
        while True:
            page = await self._space.read("messages", reads.Messages, Page[Node], arguments)
            found = page.items + found
            if not page.cursor:
                return found
            arguments |= {"cursor": page.cursor, "last": last and last - len(found)}

    async def resume(self, task: str, budget: int = 1500, **options: Unpack[ReadOptions]) -> Recovery:
        """What an agent needs to go on with a task, within `budget` tokens. It sees every client's writes."""
        return await self._space.read("resume", reads.Resume, Recovery, _passed(locals()))

    async def get(
        self,
        id: str | None = None,
        *,
        key: str | None = None,
        task: str | None = None,
        path: str | None = None,
        **options: Unpack[ReadOptions],
    ) -> Node:
        """One node, whatever its status, by its id or by its key within a task or path."""
        return await self._space.read("get", reads.Get, Node, _passed(locals()))

    async def history(self, id: str, **options: Unpack[ReadOptions]) -> list[Node]:
        """A node's versions, oldest first, with the current one last."""
        return await self._space.read_all("history", reads.History, Page[Node], _passed(locals()))

    async def nodes(
        self,
        status: Status | None = "active",
        *,
        layer: Layer | None = None,
        type: NodeType | Sequence[NodeType] | None = None,
        task: str | None = None,
        as_of: Time | None = None,
        **options: Unpack[ReadOptions],
    ) -> list[Node]:
        """Every match, in order of creation; branches only with `layer="branch"`.

        `as_of` takes a position or a time, and replays the log up to it.
        """
        return await self._space.read_all("nodes", reads.Nodes, Page[Node], _passed(locals()))

    async def tasks(self, **options: Unpack[ReadOptions]) -> list[Task]:
        """The space's tasks, oldest first."""
        return await self._space.read_all("tasks", reads.Read, Page[Task], _passed(locals()))

    async def snapshots(self, task: str | None = None, **options: Unpack[ReadOptions]) -> list[Snapshot]:
        """A task's snapshots, or all of the space's, oldest first."""
        return await self._space.read_all("snapshots", reads.Snapshots, Page[Snapshot], _passed(locals()))

    async def spaces(self, **options: Unpack[ReadOptions]) -> list[str]:
        """The names of the tenant's spaces that this token may read."""
        return await self._space.read_all("spaces", reads.Spaces, Page[str], _passed(locals()))

    async def events(
        self,
        *,
        since: Time | None = None,
        until: Time | None = None,
        agent: str | None = None,
        release: str | None = None,
        outcome: Outcome | None = None,
        **options: Unpack[ReadOptions],
    ) -> list[EventRecord]:
        """The space's events and how each ended. `since` and `until` take a position or a time, inclusive."""
        return await self._space.read_all("events", reads.Events, Page[EventRecord], _passed(locals()))

    async def settle(self, timeout: float | None = None) -> None:
        """Waits until all that the log holds of this space is folded and embedded."""
        await self._space.read("settle", reads.Read, Settled, {"timeout": timeout})

    async def digest(self, as_of: Time | None = None, **options: Unpack[ReadOptions]) -> str:
        """A hash of the whole tree, the same live and replayed. It sees every client's writes."""
        return (await self._space.read("digest", reads.Digest, Digested, _passed(locals()))).digest

    async def _write(self, kind: type[Data], arguments: Mapping[str, Any]) -> AsyncReceipt:
        return AsyncReceipt(self._space, *await self._space.write(kind, **_passed(arguments)))
