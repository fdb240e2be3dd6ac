"""The calls that read."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, Unpack

from treemem._context import read_context
from treemem._space import ReadOptions, Seconds, Space, Time, passed
from treemem_schemas.api.common import Page, Read
from treemem_schemas.api.journal import EventRecord, Events
from treemem_schemas.api.lifecycle import Erasure
from treemem_schemas.api.nodes import Get, History, Messages, Node, Nodes
from treemem_schemas.api.search import Context, Hit, Hits, Recall
from treemem_schemas.api.spaces import Digest, Digested, Flag, Settled, Spaces
from treemem_schemas.api.tasks import Recovery, Resume, Snapshot, Snapshots, Task
from treemem_schemas.fields import Layer, NodeType, Outcome, Status


class Reads:
    _space: Space

    async def recall(
        self,
        query: str,
        limit: int = 10,
        *,
        type: NodeType | Sequence[NodeType] | None = None,
        tags: Collection[str] | None = None,
        metadata: dict[str, Any] | None = None,
        entity: str | None = None,
        task: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        valid_at: Time | None = None,
        include_archived: bool = False,
        include_quarantined: bool = False,
        also: str | Sequence[str] | None = None,
        rerank: bool | None = None,
        rewrite: bool = False,
        decay: float = 1.0,
        **options: Unpack[ReadOptions],
    ) -> list[Hit]:
        """The active nodes that best match a query, best first. Filters apply before the limit.

        `valid_at` searches what was true at that time instead, and `also` names more spaces. The server's
        reranker is used if it has one, unless `rerank` is False, and its LLM rewords the query if `rewrite`
        is True. `decay` scales how much age counts against a node.
        """
        hits = await self._space.read("recall", Recall, Hits, passed(locals()))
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
        return await read_context(self._space, **passed(locals()))

    async def messages(
        self, session: str | None = None, last: int | None = None, **options: Unpack[ReadOptions]
    ) -> list[Node]:
        """A session's observations, or the `last` few of them, oldest first."""
        arguments = passed(locals())
        found: list[Node] = []
        while True:
            page = await self._space.read("messages", Messages, Page[Node], arguments)
            found = page.items + found
            if not page.cursor:
                return found
            arguments |= {"cursor": page.cursor, "last": last and last - len(found)}

    async def resume(self, task: str, budget: int = 1500, **options: Unpack[ReadOptions]) -> Recovery:
        """What an agent needs to go on with a task, within `budget` tokens. It sees every client's writes."""
        return await self._space.read("resume", Resume, Recovery, passed(locals()))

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
        return await self._space.read("get", Get, Node, passed(locals()))

    async def history(self, id: str, **options: Unpack[ReadOptions]) -> list[Node]:
        """What a node superseded, then its versions, oldest first, with the current one last."""
        return await self._space.read_all("history", History, Page[Node], passed(locals()))

    async def nodes(
        self,
        status: Status | None = "active",
        *,
        layer: Layer | None = None,
        type: NodeType | Sequence[NodeType] | None = None,
        task: str | None = None,
        path: str | None = None,
        as_of: Time | None = None,
        **options: Unpack[ReadOptions],
    ) -> list[Node]:
        """Every match, in order of creation; branches only with `layer="branch"`.

        `as_of` takes a position or a time, and replays the log up to it.
        """
        return await self._space.read_all("nodes", Nodes, Page[Node], passed(locals()))

    async def tasks(self, **options: Unpack[ReadOptions]) -> list[Task]:
        """The space's tasks, oldest first."""
        return await self._space.read_all("tasks", Read, Page[Task], passed(locals()))

    async def snapshots(self, task: str | None = None, **options: Unpack[ReadOptions]) -> list[Snapshot]:
        """A task's snapshots, or all of the space's, oldest first."""
        return await self._space.read_all("snapshots", Snapshots, Page[Snapshot], passed(locals()))

    async def spaces(self, **options: Unpack[ReadOptions]) -> list[str]:
        """The names of the tenant's spaces that this token may read."""
        return await self._space.read_all("spaces", Spaces, Page[str], passed(locals()))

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
        return await self._space.read_all("events", Events, Page[EventRecord], passed(locals()))

    async def erasures(self, **options: Unpack[ReadOptions]) -> list[Erasure]:
        """The space's erasures, oldest first. One is `done` once the log's copies are gone too."""
        return await self._space.read_all("erasures", Read, Page[Erasure], passed(locals()))

    async def flags(self, **options: Unpack[ReadOptions]) -> list[Flag]:
        """The last hour's signs of poisoning: bursts of writes, and low-trust nodes that dominate recalls."""
        return await self._space.read_all("flags", Read, Page[Flag], passed(locals()))

    async def settle(self, timeout: Seconds | None = None) -> None:
        """Waits until all that the log holds of this space is folded, extracted from and embedded."""
        await self._space.read("settle", Read, Settled, {"timeout": timeout})

    async def digest(self, as_of: Time | None = None, **options: Unpack[ReadOptions]) -> str:
        """A hash of the whole tree, the same live and replayed. It sees every client's writes."""
        return (await self._space.read("digest", Digest, Digested, passed(locals()))).digest
