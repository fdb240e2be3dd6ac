"""The calls that write."""

from asyncio import CancelledError
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from secrets import token_hex
from typing import Any

from treemem._receipts import AsyncClaim, AsyncReceipt
from treemem._space import Seconds, Space, Time, passed
from treemem_schemas import events
from treemem_schemas.api.lifecycle import Purged
from treemem_schemas.api.nodes import History
from treemem_schemas.errors import TreememError, Unavailable
from treemem_schemas.events import Data
from treemem_schemas.fields import NodeType, Role, Source, Verdict
from treemem_schemas.messages import observations


class Writes:
    _space: Space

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
        entities: Collection[str] | None = None,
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
        source: Source | None = None,
        speaker: str | None = None,
        task: str | None = None,
        key: str | None = None,
        metadata: dict[str, Any] | None = None,
        ttl: Seconds | None = None,
        extract: bool = True,
        at: Time | None = None,
        idempotency_key: str | None = None,
    ) -> AsyncReceipt:
        """Stores a raw turn, a tool's result or a document. A `key` replaces the one stored under it.

        Its `source` follows from its role, unless it is given: `web` for a page, say.
        """
        return await self._write(events.Observed, locals())

    async def observe_messages(
        self,
        messages: Sequence[Any],
        session: str | None = None,
        task: str | None = None,
        *,
        extract: bool = True,
        idempotency_key: str | None = None,
    ) -> list[AsyncReceipt]:
        """Stores new OpenAI chat messages, tool calls included, as one observation each.

        With a `task`, they feed its progress summary. If one message is bad, none is written.
        """
        arguments = passed(locals())
        del arguments["messages"]
        made = observations(messages, self._space.link.settings.tenant, arguments | self._space.writer)
        return [AsyncReceipt(self._space, *sent) for sent in await self._space.write_all(made)]

    async def end_session(
        self, session: str | None = None, *, idempotency_key: str | None = None
    ) -> AsyncReceipt:
        """Has a session's turns extracted from now, without waiting for more."""
        return await self._write(events.SessionEnded, locals())

    async def update(
        self,
        id: str,
        text: str | None = None,
        version: int | None = None,
        *,
        type: NodeType | None = None,
        tags: Collection[str] | None = None,
        entities: Collection[str] | None = None,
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
        """Takes a node, and the facts drawn from it alone, out of recall and resume until `restore`."""
        return await self._write(events.Forgotten, locals())

    async def restore(
        self, id: str, *, version: int | None = None, idempotency_key: str | None = None
    ) -> AsyncReceipt:
        """Makes a forgotten, superseded, archived or expired node active again.

        A purged one gets its content back with it, or at the next upkeep if the API cannot be asked for that.
        """
        arguments, found = passed(locals()), Purged(refill=None)
        with suppress(TreememError):
            found = await self._space.read(
                "purged", History, Purged, {"id": id, "stale_ok": True, "timeout": 0}
            )
        if found.refill and version in (None, found.refill["version"]):
            return await self._write(events.Refilled, arguments | found.refill)
        return await self._write(events.Restored, arguments)

    async def approve(
        self, id: str, *, version: int | None = None, idempotency_key: str | None = None
    ) -> AsyncReceipt:
        """Lets a pending or quarantined node in. `nodes(status)` lists them, and `forget` turns one down."""
        return await self._write(events.Approved, locals())

    async def erase(self, id: str, *, idempotency_key: str | None = None) -> AsyncReceipt:
        """Erases a node for good, with its versions, the turns that it came from and every summary of it.

        Erasing a turn takes what was drawn from it. It needs the `erase` scope.
        """
        return await self._write(events.Erased, locals())

    async def erase_all(self, *, idempotency_key: str | None = None) -> AsyncReceipt:
        """Erases all that the space holds, for good. It needs the `erase` scope."""
        return await self._write(events.ErasedAll, locals())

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
        """Closes a task, and has it turned into experience. `stage` opens it again."""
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
        arguments = passed(locals())
        unanswered, named = self._space.link.unanswered_claims, repr((self._space.name, task, key))
        attempt = unanswered.pop(named, None) or token_hex(12)
        claim = AsyncClaim(self._space, task, key, attempt)
        try:
            await self._space.write(events.Claimed, attempt=attempt, **arguments)
            await claim._read()
        except (Unavailable, CancelledError):
            unanswered[named] = attempt
            raise
        return claim

    async def _write(self, kind: type[Data], arguments: Mapping[str, Any]) -> AsyncReceipt:
        return AsyncReceipt(self._space, *await self._space.write_given(kind, passed(arguments)))
