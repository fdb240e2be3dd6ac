"""The calls that set policy, and those that undo. They go through the API, which reads before it appends."""

from secrets import token_hex
from typing import Any

from treemem._outbox import Outbox, PendingWrite
from treemem._receipts import AsyncReceipt
from treemem._space import Space, Time, passed
from treemem_schemas.api.common import Read
from treemem_schemas.api.journal import Appended
from treemem_schemas.api.lifecycle import PolicyChange, SetPolicy
from treemem_schemas.api.undo import Fork, Reversal, Revert, Rewind, Undo
from treemem_schemas.policy import Policy, Preset


class Lifecycle:
    _space: Space

    async def policy(self) -> Policy:
        """The policy in force in this space."""
        return await self._space.read("policy", Read, Policy, {})

    async def set_policy(
        self,
        /,
        preset: Preset | None = None,
        *,
        tenant_wide: bool = False,
        dry_run: bool = False,
        **settings: Any,
    ) -> PolicyChange:
        """Changes the settings given, for this space or for all of its tenant's. None takes one back.

        A `preset` replaces them all first. A `dry_run` changes nothing, and lists what would be archived.
        """
        given = {"preset": preset, "tenant_wide": tenant_wide, "dry_run": dry_run, "settings": settings}
        return await self._space.read("set_policy", SetPolicy, PolicyChange, given)

    async def rewind(self, task: str, to: Time, *, idempotency_key: str | None = None) -> AsyncReceipt:
        """Puts a task's nodes and stage back as they were at a position or a time. Its claims stay."""
        return await self._undo("rewind", Rewind, passed(locals()))

    async def fork(
        self, task: str, new_task: str, at: Time | None = None, *, idempotency_key: str | None = None
    ) -> AsyncReceipt:
        """Copies a task, as it is or as it was `at` a position or a time. The fork inherits its claims."""
        return await self._undo("fork", Fork, passed(locals()))

    async def revert(
        self,
        since: Time | None = None,
        until: Time | None = None,
        agent: str | None = None,
        release: str | None = None,
        dry_run: bool = False,
    ) -> Reversal:
        """Undoes the writes that match all that is given, and what was drawn from them.

        A node that someone else has written since is left as it is, and listed in `left`.
        """
        given = {"since": since, "until": until, "of_agent": agent, "of_release": release, "dry_run": dry_run}
        given["release"] = self._space.writer["release"]
        report = await self._space.read("revert", Revert, Reversal, given)
        if report.position:
            self._space.link.positions.note(self._space.name, report.position)
        return report

    async def _undo(self, route: str, model: type[Undo], given: dict[str, Any]) -> AsyncReceipt:
        space = self._space
        # With a key, a retry cannot rewind what was written after the first try.
        given |= {
            "idempotency_key": given["idempotency_key"] or token_hex(12),
            "release": space.writer["release"],
        }
        appended = await space.read(route, model, Appended, given)
        space.link.positions.note(space.name, appended.position)
        letter = PendingWrite(space.name, Outbox(space.link, gathering=False), appended.position)
        return AsyncReceipt(space, appended.id or "", letter)
