"""Defines the calls that set a policy, forget a subject or undo writes.

They always go through the API, because it has to read the space before it knows what to append.
"""

from secrets import token_hex
from typing import Any

from treemem._client_call import client_call
from treemem._outbox import Outbox, PendingWrite
from treemem._receipts import AsyncReceipt
from treemem._space import Space, Time
from treemem_schemas.api import (
    Appended,
    ForgetAbout,
    Fork,
    Hidden,
    Node,
    PolicyChange,
    Reversal,
    Revert,
    Rewind,
    SetPolicy,
    Undo,
)
from treemem_schemas.policy import Preset


class Lifecycle:
    """The client's calls for policies and undo. `AsyncMemory` documents the errors of any call."""

    _space: Space

    @client_call
    async def set_policy(
        self,
        /,
        preset: Preset | None = None,
        *,
        tenant_wide: bool = False,
        dry_run: bool = False,
        **settings: Any,
    ) -> PolicyChange:
        """Changes the policy of this space, or of all of its tenant's spaces.

        Args:
            preset: A named set of settings, which replaces the earlier ones before `settings` apply. It
                leaves `timezone`, `extract_instructions`, `forget_on_request` and `consolidate` as they are.
            tenant_wide: Changes the tenant's policy instead of the space's.
            dry_run: Changes nothing, and lists what the new policy would archive.
            **settings: Fields of `Policy` to change. `None` takes an earlier setting back. For example,
                `timezone="Asia/Shanghai"` sets the zone in which "tomorrow" is read.

        Returns:
            The new policy, and for a dry run the nodes that it would archive.

        Raises:
            InvalidInput: A setting is unknown, or its value is out of range.
        """
        params = {"preset": preset, "tenant_wide": tenant_wide, "dry_run": dry_run, "settings": settings}
        return await self._space.read("set_policy", SetPolicy, PolicyChange, {}, **params)

    @client_call
    async def forget_about(self, query: str, dry_run: bool = False) -> list[Node]:
        """Hides the memories and the turns that are about a subject. `restore` brings each back.

        Args:
            query: The subject, in a few words, such as "my ex Tom". A node is about it if it has most of its
                words, or is very close to it in meaning.
            dry_run: Changes nothing, and returns what would be hidden.

        Returns:
            The nodes that it hides, as they were before, oldest first.

        Raises:
            InvalidInput: The query names no subject.
        """
        space = self._space
        params = {"query": query, "dry_run": dry_run, "release": space.write_params["release"]}
        hidden = await space.read("forget_about", ForgetAbout, Hidden, {}, **params)
        space.transport.log_notices(hidden.notices)
        if hidden.position:
            space.transport.positions.record(space.name, hidden.position)
        return hidden.items

    @client_call
    async def rewind(self, task: str, to: Time, *, idempotency_key: str | None = None) -> AsyncReceipt:
        """Puts a task's nodes and stage back as they were, and returns a receipt. Its claims stay.

        Args:
            task: The task's name.
            to: The position, such as a snapshot's, or the time to go back to.
            idempotency_key: Of the writes with the same key, only the first is applied.

        Raises:
            NotFound: The task did not exist then.
        """
        return await self._undo("rewind", Rewind, idempotency_key, task=task, to=to)

    @client_call
    async def fork(
        self, task: str, new_task: str, at: Time | None = None, *, idempotency_key: str | None = None
    ) -> AsyncReceipt:
        """Copies a task, and returns a receipt. The copy inherits the task's claims.

        Args:
            task: The name of the task to copy.
            new_task: The name of the copy.
            at: Copies the task as it was at this position or time. By default, as it is now.
            idempotency_key: Of the writes with the same key, only the first is applied.

        Raises:
            NotFound: The task did not exist then.
        """
        return await self._undo("fork", Fork, idempotency_key, task=task, new_task=new_task, at=at)

    @client_call
    async def revert(
        self,
        since: Time | None = None,
        until: Time | None = None,
        agent: str | None = None,
        release: str | None = None,
        dry_run: bool = False,
    ) -> Reversal:
        """Undoes the writes that match every filter that you give, and what was extracted from them.

        Args:
            since: Only writes at or after this position or time.
            until: Only writes at or before this position or time.
            agent: Only the writes of this agent.
            release: Only the writes of this release of an agent.
            dry_run: Changes nothing, and reports what would change.

        Returns:
            The changes. A node that someone else has written since stays as it is, and is listed in `left`.
        """
        space = self._space
        params = {"since": since, "until": until, "of_agent": agent, "of_release": release}
        params["release"] = space.write_params["release"]
        reversal = await space.read("revert", Revert, Reversal, {}, dry_run=dry_run, **params)
        if reversal.position:
            space.transport.positions.record(space.name, reversal.position)
        return reversal

    async def _undo(
        self, route: str, request_type: type[Undo], idempotency_key: str | None, **params: Any
    ) -> AsyncReceipt:
        space = self._space
        # There is always a key, so that a retry cannot rewind what was written after the first attempt.
        params.update(idempotency_key=idempotency_key or token_hex(12), release=space.write_params["release"])
        appended = await space.read(route, request_type, Appended, {}, **params)
        space.transport.positions.record(space.name, appended.position)
        write = PendingWrite(space.name, Outbox(space.transport, is_batching=False), appended.position)
        return AsyncReceipt(space, appended.id or "", write)
