"""Defines the calls that read, for both `Memory` and `AsyncMemory`.

To add one, add an `async def` with `@client_call` to `Reads`. `AsyncMemory` inherits it, and `Memory` gets a
blocking version of every public method of `Reads`.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any, Unpack

from treemem._client_call import client_call
from treemem._context import read_context
from treemem._space import ReadOptions, Seconds, Space, Time
from treemem_schemas.api.common import Page, Read
from treemem_schemas.api.journal import EventRecord, Events
from treemem_schemas.api.lifecycle import Erasure
from treemem_schemas.api.nodes import Get, History, Messages, Node, Nodes
from treemem_schemas.api.search import Context, GetProfile, Hit, Hits, Recall
from treemem_schemas.api.spaces import Digest, Digested, Flag, Settled, Spaces
from treemem_schemas.api.tasks import Recovery, Resume, Snapshot, Snapshots, Task
from treemem_schemas.fields import Layer, Outcome, ShownType, Status
from treemem_schemas.policy import Policy


def _given(**arguments: Any) -> dict[str, Any]:
    """Leaves out the arguments that are None, so that a server from before they existed takes the request."""
    return {name: value for name, value in arguments.items() if value is not None}


class Reads:
    """The client's reads. `AsyncMemory` documents their `options`, and the errors that any call can raise."""

    _space: Space

    @client_call
    async def recall(
        self,
        query: str,
        limit: int = 10,
        *,
        type: ShownType | Sequence[ShownType] | None = None,
        tags: Collection[str] | None = None,
        metadata: dict[str, Any] | None = None,
        entity: str | None = None,
        task: str | None = None,
        path: str | None = None,
        agent: str | None = None,
        min_score: float | None = None,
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
        """Searches the active nodes by words and by meaning. The filters apply before the limit.

        Args:
            query: A question, a few words, or a node's key or id.
            limit: The most hits to return, up to 1,000.
            type: Only nodes of this type, or of these types.
            tags: Only nodes that have all of these tags.
            metadata: Only nodes whose metadata has these values, or meets operators such as
                `{"price": {"$lt": 20}}`. They are `$eq $ne $gt $gte $lt $lte $in $and $or`.
            entity: Only nodes that name this person, place or thing.
            task: Only nodes of this task.
            path: Only nodes on this branch, or below it.
            agent: Only nodes that this agent wrote.
            min_score: Only hits with this score or a higher one.
            since: Only nodes whose `at` is this time or later.
            until: Only nodes whose `at` is this time or earlier.
            valid_at: Searches what was true at this time, even if it no longer is.
            include_archived: Also searches archived nodes.
            include_quarantined: Also searches quarantined nodes.
            also: The names of more spaces to search.
            rerank: Whether to use the server's reranker. By default it is used if the server has one.
            rewrite: Also searches for rewordings of the query, which the server's LLM makes.
            decay: How much age counts against a node. With 0 it does not count.
            **options: `after`, `stale_ok`, `touch` and `timeout`, as for every read.

        Returns:
            The hits, best first.

        Raises:
            InvalidInput: The query is empty or too long, or `metadata` has an unknown operator.
        """
        params: dict[str, Any] = {"query": query, "limit": limit, "also": also}
        params |= {"type": type, "tags": tags, "metadata": metadata, "entity": entity, "task": task}
        params |= _given(path=path, of_agent=agent, min_score=min_score)
        params |= {"since": since, "until": until, "valid_at": valid_at}
        params |= {"include_archived": include_archived, "include_quarantined": include_quarantined}
        params |= {"rerank": rerank, "rewrite": rewrite, "decay": decay}
        hits = await self._space.read("recall", Recall, Hits, options, **params)
        self._space.transport.log_notices(hits.notices)
        return hits.items

    @client_call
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
        """Builds text for a prompt: constraints, profile, a task's state, relevant nodes and recent turns.

        Args:
            query: The user's request, which decides what is relevant. It may be empty.
            budget: The most tokens that the text may have.
            task: The task whose state to include.
            session: The session whose recent turns to include.
            also: The names of more spaces to search.
            rerank: As for `recall`.
            rewrite: As for `recall`.
            decay: As for `recall`.
            count_tokens: Counts a text's tokens as your model does, at the cost of more requests. Without
                it, the server uses an estimate that errs high.
            **options: `after`, `stale_ok`, `touch` and `timeout`, as for every read.

        Returns:
            The text, with its number of tokens and the nodes that it shows.

        Raises:
            InvalidInput: `count_tokens` is not a function that returns an integer.
        """
        params: dict[str, Any] = {"query": query, "task": task, "session": session, "also": also}
        params |= {"rerank": rerank, "rewrite": rewrite, "decay": decay}
        return await read_context(self._space, budget, count_tokens, options, **params)

    @client_call
    async def profile(self, budget: int = 800, **options: Unpack[ReadOptions]) -> Context:
        """Builds text for a prompt that says what is true of the user now, by category.

        The text stays the same until a memory changes, so a provider's prompt cache can hold it.

        Args:
            budget: The most tokens that the text may have. The least important memories are left out.
            **options: `after`, `stale_ok` and `timeout`, as for every read.

        Returns:
            The text, with its number of tokens and the nodes that it shows.
        """
        profile = await self._space.read("profile", GetProfile, Context, options, budget=budget)
        self._space.transport.log_notices(profile.notices)
        return profile

    @client_call
    async def messages(
        self, session: str | None = None, last: int | None = None, **options: Unpack[ReadOptions]
    ) -> list[Node]:
        """Returns a session's observations, oldest first.

        Args:
            session: The session's name, as it was given to `observe`.
            last: Returns only this many of the latest observations.
            **options: `after`, `stale_ok` and `timeout`, as for every read.
        """
        params: dict[str, Any] = {"session": session, "last": last}
        newest_first: list[Node] = []
        while True:  # The pages go back in time.
            page = await self._space.read("messages", Messages, Page[Node], options, **params)
            newest_first += reversed(page.items)
            if not page.cursor:
                return newest_first[::-1]
            params |= {"cursor": page.cursor, "last": last - len(newest_first) if last else None}

    @client_call
    async def resume(
        self, task: str, budget: int = 1500, *, trace: bool = False, **options: Unpack[ReadOptions]
    ) -> Recovery:
        """Returns what an agent needs to go on with a task. It sees the writes of every client.

        Args:
            task: The task's name.
            budget: The most tokens that the result's `text` may have.
            trace: Whether the result's `trace` lists each of the task's nodes, with its weight, and says
                whether it was read or why it was skipped.
            **options: `after`, `stale_ok`, `touch` and `timeout`, as for every read.

        Raises:
            NotFound: The space has no such task.
        """
        params = {"task": task, "budget": budget} | ({"trace": trace} if trace else {})
        return await self._space.read("resume", Resume, Recovery, options, **params)

    @client_call
    async def get(
        self,
        id: str | None = None,
        *,
        key: str | None = None,
        task: str | None = None,
        path: str | None = None,
        **options: Unpack[ReadOptions],
    ) -> Node:
        """Returns one node, whatever its status. Give either its `id` or its `key`.

        Args:
            id: The node's id.
            key: The key under which the node was written.
            task: The task that the key is in.
            path: The path that the key is under.
            **options: `after`, `stale_ok` and `timeout`, as for every read.

        Raises:
            NotFound: The space has no such node.
        """
        return await self._space.read("get", Get, Node, options, id=id, key=key, task=task, path=path)

    @client_call
    async def history(self, id: str, **options: Unpack[ReadOptions]) -> list[Node]:
        """Returns the nodes that a node superseded, then its versions, oldest first and the current one last.

        Args:
            id: The node's id.
            **options: `after`, `stale_ok` and `timeout`, as for every read.

        Raises:
            NotFound: The space has no such node.
        """
        return await self._space.read_all("history", History, Page[Node], options, id=id)

    @client_call
    async def nodes(
        self,
        status: Status | None = "active",
        *,
        layer: Layer | None = None,
        type: ShownType | Sequence[ShownType] | None = None,
        task: str | None = None,
        path: str | None = None,
        agent: str | None = None,
        as_of: Time | None = None,
        **options: Unpack[ReadOptions],
    ) -> list[Node]:
        """Returns every node that passes the filters, in order of creation.

        Args:
            status: Only nodes with this status. `None` stands for any.
            layer: Only nodes of this layer. Branches are listed only with `layer="branch"`.
            type: Only nodes of this type, or of these types.
            task: Only nodes of this task.
            path: Only nodes on this branch, or below it.
            agent: Only nodes that this agent wrote.
            as_of: A position or a time. The log is replayed up to it, to show the nodes as they were then.
            **options: `after`, `stale_ok` and `timeout`, as for every read.
        """
        filters = {"status": status, "layer": layer, "type": type, "task": task, "path": path}
        filters |= _given(of_agent=agent)
        return await self._space.read_all("nodes", Nodes, Page[Node], options, as_of=as_of, **filters)

    @client_call
    async def tasks(self, **options: Unpack[ReadOptions]) -> list[Task]:
        """Returns the space's tasks, oldest first. It takes the `options` of every read."""
        return await self._space.read_all("tasks", Read, Page[Task], options)

    @client_call
    async def snapshots(self, task: str | None = None, **options: Unpack[ReadOptions]) -> list[Snapshot]:
        """Returns the snapshots that `snapshot` has made, oldest first.

        Args:
            task: Only this task's snapshots. By default, all of the space's.
            **options: `after`, `stale_ok` and `timeout`, as for every read.
        """
        return await self._space.read_all("snapshots", Snapshots, Page[Snapshot], options, task=task)

    @client_call
    async def spaces(self, **options: Unpack[ReadOptions]) -> list[str]:
        """Returns the names of the spaces that the token may read. It takes the `options` of every read."""
        return await self._space.read_all("spaces", Spaces, Page[str], options)

    @client_call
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
        """Returns the writer and the outcome of each of the space's events, without its content.

        Args:
            since: Only events at or after this position or time.
            until: Only events at or before this position or time.
            agent: Only the events of this agent.
            release: Only the events of this release of an agent.
            outcome: Only the events that were `applied`, `duplicate` or `rejected`.
            **options: `after`, `stale_ok` and `timeout`, as for every read.
        """
        filters = {"since": since, "until": until, "agent": agent, "release": release, "outcome": outcome}
        return await self._space.read_all("events", Events, Page[EventRecord], options, **filters)

    @client_call
    async def erasures(self, **options: Unpack[ReadOptions]) -> list[Erasure]:
        """Returns the space's erasures, oldest first. It takes the `options` of every read.

        An erasure is `done` once the log's copies of the content are gone too.
        """
        return await self._space.read_all("erasures", Read, Page[Erasure], options)

    @client_call
    async def flags(self, **options: Unpack[ReadOptions]) -> list[Flag]:
        """Returns the last hour's signs of poisoning. It takes the `options` of every read.

        The signs are bursts of writes, and nodes of low trust that dominate the results of `recall`.
        """
        return await self._space.read_all("flags", Read, Page[Flag], options)

    @client_call
    async def policy(self) -> Policy:
        """Returns the policy that is in force in this space."""
        return await self._space.read("policy", Read, Policy, {})

    @client_call
    async def settle(self, timeout: Seconds | None = None) -> None:
        """Waits until all of the space's events are applied, and extraction and embedding have caught up.

        Args:
            timeout: How long to wait. The default is the client's timeout.

        Raises:
            Unavailable: The work was not done in time.
        """
        await self._space.read("settle", Read, Settled, {"timeout": timeout})

    @client_call
    async def digest(self, as_of: Time | None = None, **options: Unpack[ReadOptions]) -> str:
        """Returns a hash of the whole tree, the same live and replayed. It sees the writes of every client.

        Args:
            as_of: A position or a time. The log is replayed up to it, to hash the tree as it was then.
            **options: `after`, `stale_ok` and `timeout`, as for every read.
        """
        return (await self._space.read("digest", Digest, Digested, options, as_of=as_of)).digest
