"""Defines the calls that append an event to the log."""

from asyncio import CancelledError
from collections.abc import Collection, Sequence
from contextlib import suppress
from secrets import token_hex
from typing import Any

from treemem._client_call import client_call
from treemem._messages import Messages
from treemem._receipts import AsyncClaim, AsyncReceipt
from treemem._space import Seconds, Space, Time
from treemem_schemas import events
from treemem_schemas.api import History, Purged
from treemem_schemas.errors import TreememError, Unavailable
from treemem_schemas.events import Data
from treemem_schemas.fields import NodeType, Role, Source, Verdict


class Writes(Messages):
    """The client's writes. `AsyncMemory` documents the errors that any call can raise."""

    _space: Space

    @client_call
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
        """Stores one memory: in a task's current stage, under a path, or else under `profile`.

        Args:
            text: One statement that makes sense alone.
            type: What kind of memory it is. The default is `fact`.
            task: The task that it belongs to.
            path: The branch to store it under, such as `"people/ana"`.
            key: A name for a value that may change. Writing a key again makes a new version. Its type,
                source, importance and pin carry over unless you give new ones.
            version: The version of the key that this write replaces. With 0 it only creates.
            tags: Labels that `recall` can filter by.
            entities: The people, places and things that it is about.
            metadata: JSON values to store with it.
            importance: From 0 to 1. The default is 0.5.
            confidence: From 0 to 1. The default is 1.
            source: Who says so: `user`, `system`, `agent`, `tool` or `web`. The default depends on the type.
            sources: The ids of the nodes that it was derived from.
            pinned: Keeps it from being archived.
            ttl: How long it lasts. After that, `recall` and `resume` leave it out.
            at: When it became true. The default is the time of the write.
            idempotency_key: Of the writes with the same key, only the first is applied.

        Returns:
            A receipt with the node's id. Its `wait` raises `Conflict` if the node is not at `version`.
        """
        params: dict[str, Any] = {"text": text, "tags": tags, "entities": entities, "metadata": metadata}
        params |= {"type": type, "task": task, "path": path, "key": key, "version": version}
        params |= {"importance": importance, "confidence": confidence, "source": source, "sources": sources}
        params |= {"pinned": pinned, "ttl": ttl, "at": at}
        return await self._write(events.Remembered, idempotency_key, **params)

    @client_call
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
        """Stores raw text as an observation: a turn of a conversation, a tool's result or a document.

        Args:
            text: The text, as it was said or returned.
            session: The conversation that it belongs to.
            role: `user`, `assistant`, `system`, `developer` or `tool`.
            source: Where it came from, such as `web` for a page. By default it follows from the role.
            speaker: The name of whoever said it.
            task: The task that it belongs to.
            key: Replaces the observation that is stored under this key.
            metadata: JSON values to store with it.
            ttl: How long it lasts. After that, `recall` and `resume` leave it out.
            extract: Whether memories are extracted from it in the background.
            at: When it was said. The default is the time of the write.
            idempotency_key: Of the writes with the same key, only the first is applied.

        Returns:
            A receipt with the observation's id.
        """
        params: dict[str, Any] = {"text": text, "session": session, "role": role, "source": source}
        params |= {"speaker": speaker, "task": task, "key": key, "metadata": metadata}
        params |= {"ttl": ttl, "extract": extract, "at": at}
        return await self._write(events.Observed, idempotency_key, **params)

    @client_call
    async def end_session(
        self, session: str | None = None, *, idempotency_key: str | None = None
    ) -> AsyncReceipt:
        """Starts extraction from a session's turns now, without waiting for more, and returns a receipt.

        Args:
            session: The session's name, as it was given to `observe`.
            idempotency_key: Of the writes with the same key, only the first is applied.
        """
        return await self._write(events.SessionEnded, idempotency_key, session=session)

    @client_call
    async def extract_again(self, *, idempotency_key: str | None = None) -> AsyncReceipt:
        """Has the workers read the space's active turns and stored memories again, oldest first.

        What was extracted before stays. Facts from newer turns wait until the old ones have been read.

        Args:
            idempotency_key: Of the writes with the same key, only the first is applied.

        Returns:
            A receipt. `settle` waits until all has been read.
        """
        return await self._write(events.ExtractionRestarted, idempotency_key)

    @client_call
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
        """Changes the fields of a node that you give, and leaves the others as they are.

        Args:
            id: The node's id.
            text: Its new text.
            version: The version that you expect the node to be at.
            type, tags, entities, metadata, importance, confidence, source, pinned, ttl, at: New values of
                the fields that `remember` describes.
            idempotency_key: Of the writes with the same key, only the first is applied.

        Returns:
            A receipt. Its `wait` raises `NotFound`, or `Conflict` if the node is not at `version`.

        Raises:
            InvalidInput: No field to change was given.
        """
        params: dict[str, Any] = {"text": text, "tags": tags, "entities": entities, "metadata": metadata}
        params |= {"type": type, "importance": importance, "confidence": confidence, "source": source}
        params |= {"pinned": pinned, "ttl": ttl, "at": at}
        return await self._write(events.Updated, idempotency_key, id=id, version=version, **params)

    @client_call
    async def forget(
        self, id: str, *, version: int | None = None, idempotency_key: str | None = None
    ) -> AsyncReceipt:
        """Hides a node from `recall`, `context` and `resume` until `restore`.

        A turn takes along the facts that rest on it alone. A fact takes along the turns that say it, and a
        memory that it superseded is current again.

        Args:
            id: The node's id.
            version: The version that you expect the node to be at.
            idempotency_key: Of the writes with the same key, only the first is applied.

        Returns:
            A receipt. Its `wait` raises `NotFound`, or `Conflict` if the node is not at `version`.
        """
        return await self._write(events.ForgottenV2, idempotency_key, id=id, version=version)

    @client_call
    async def restore(
        self, id: str, *, version: int | None = None, idempotency_key: str | None = None
    ) -> AsyncReceipt:
        """Undoes a `forget`, or makes a superseded, archived or expired node active again.

        For a node that is active already, it clears `changed_by`, and so takes back a wrong guess.

        If upkeep has purged the node's content, this call fetches it through the API and writes it back. If
        the API cannot be asked, the content comes back at the next upkeep.

        Args:
            id: The node's id.
            version: The version that you expect the node to be at.
            idempotency_key: Of the writes with the same key, only the first is applied.

        Returns:
            A receipt. Its `wait` raises `NotFound`, or `Conflict` if the node is not at `version`.
        """
        params, refill = {"id": id, "version": version}, None
        with suppress(TreememError):
            reply = await self._space.read("purged", History, Purged, {"stale_ok": True, "timeout": 0}, id=id)
            refill = reply.refill and reply.refill | {"category": reply.category}
        if refill and version in (None, refill["version"]):
            return await self._write(events.RefilledV2, idempotency_key, **(params | refill))
        return await self._write(events.RestoredV2, idempotency_key, **params)

    @client_call
    async def approve(
        self, id: str, *, version: int | None = None, idempotency_key: str | None = None
    ) -> AsyncReceipt:
        """Makes a pending or quarantined node active. `nodes(status)` lists them, and `forget` rejects one.

        Args:
            id: The node's id.
            version: The version that you reviewed.
            idempotency_key: Of the writes with the same key, only the first is applied.

        Returns:
            A receipt. Its `wait` raises `NotFound`, or `Conflict` if the node is not at `version`.
        """
        return await self._write(events.Approved, idempotency_key, id=id, version=version)

    @client_call
    async def erase(self, id: str, *, idempotency_key: str | None = None) -> AsyncReceipt:
        """Erases a node for good, with its versions, the turns that it came from and every summary of it.

        Erasing a turn also erases what was extracted from it.

        Args:
            id: The node's id.
            idempotency_key: Of the writes with the same key, only the first is applied.

        Returns:
            A receipt. `erasures` says when the log's copies are gone too.

        Raises:
            Unauthorized: The token lacks the `erase` scope.
        """
        return await self._write(events.Erased, idempotency_key, id=id)

    @client_call
    async def erase_all(self, *, idempotency_key: str | None = None) -> AsyncReceipt:
        """Erases everything in the space, for good.

        Args:
            idempotency_key: Of the writes with the same key, only the first is applied.

        Returns:
            A receipt. `erasures` says when the log's copies are gone too.

        Raises:
            Unauthorized: The token lacks the `erase` scope.
        """
        return await self._write(events.ErasedAll, idempotency_key)

    @client_call
    async def feedback(
        self, id: str, verdict: Verdict, *, idempotency_key: str | None = None
    ) -> AsyncReceipt:
        """Rates a node that was recalled, which raises or lowers its weight.

        Args:
            id: The node's id.
            verdict: `useful`, `irrelevant` or `outdated`.
            idempotency_key: Of the writes with the same key, only the first is applied.

        Returns:
            A receipt. Its `wait` raises `NotFound` if there is no such node.
        """
        return await self._write(events.Rated, idempotency_key, id=id, verdict=verdict)

    @client_call
    async def stage(self, task: str, name: str, *, idempotency_key: str | None = None) -> AsyncReceipt:
        """Moves a task to a stage, opening the task if it is new, and returns a receipt.

        A client with an `agent` stays at the stage that it set when other agents move on.

        Args:
            task: The task's name.
            name: The name of the stage that begins now.
            idempotency_key: Of the writes with the same key, only the first is applied.
        """
        return await self._write(events.Staged, idempotency_key, task=task, name=name)

    @client_call
    async def snapshot(
        self, task: str, name: str | None = None, *, idempotency_key: str | None = None
    ) -> AsyncReceipt:
        """Marks a task's present state, so that you can look at it or go back to it later.

        Args:
            task: The task's name.
            name: A label for the snapshot.
            idempotency_key: Of the writes with the same key, only the first is applied.

        Returns:
            A receipt, whose position is the snapshot. Pass it as `as_of`, or to `rewind` or `fork`.
        """
        return await self._write(events.Snapshotted, idempotency_key, task=task, name=name)

    @client_call
    async def finish(
        self, task: str, success: bool = True, *, idempotency_key: str | None = None
    ) -> AsyncReceipt:
        """Closes a task, and returns a receipt. A worker then turns the task into an `experience` node.

        Args:
            task: The task's name. `stage` opens it again.
            success: Whether the task reached its goal.
            idempotency_key: Of the writes with the same key, only the first is applied.
        """
        return await self._write(events.Finished, idempotency_key, task=task, success=success)

    @client_call
    async def claim(
        self,
        task: str,
        key: str,
        lease: Seconds = events.LEASE_SECONDS,
        *,
        idempotency_key: str | None = None,
    ) -> AsyncClaim:
        """Asks for the sole right to cause an outside effect, such as a purchase, and waits for the answer.

        The first claim in the log wins.

        Args:
            task: The task that the effect belongs to.
            key: The effect's name within the task.
            lease: How long the winner has to end the claim. After that the claim is in doubt, never free.
            idempotency_key: Of the writes with the same key, only the first is applied.

        Returns:
            The claim. Cause the effect only if it is `won`, and then call its `complete` or `fail`.

        Raises:
            Unavailable: The answer is unknown. Call again on the same client: if the first call won, so
                does the second.
        """
        unanswered, claim_id = self._space.transport.unanswered_claims, repr((self._space.name, task, key))
        attempt = unanswered.pop(claim_id, None) or token_hex(12)
        claim = AsyncClaim(self._space, task, key, attempt)
        try:
            await self._write(events.Claimed, idempotency_key, lease=lease, **claim._ids)
            await claim._read_status()
        except (Unavailable, CancelledError):
            unanswered[claim_id] = attempt
            raise
        return claim

    async def _write(self, event_type: type[Data], idempotency_key: str | None, **data: Any) -> AsyncReceipt:
        id, write = await self._space.write(event_type, data | {"idempotency_key": idempotency_key})
        return AsyncReceipt(self._space, id, write)
