"""The routes of policies and of undoing. They read the log or the tree before they append."""

import asyncio
from datetime import UTC, datetime

from fastapi import APIRouter

from treemem_core.extraction.upkeep import plan_upkeep
from treemem_core.projections.replay import SpaceLog, refills
from treemem_core.runtime import Runtime
from treemem_core.store.extraction_reader import ExtractionReader
from treemem_core.tree.views import TreeView
from treemem_events.codec import encode
from treemem_schemas.access import Access
from treemem_schemas.api.common import Read
from treemem_schemas.api.journal import Appended
from treemem_schemas.api.lifecycle import Doomed, PolicyChange, Purged, SetPolicy
from treemem_schemas.api.nodes import History
from treemem_schemas.api.undo import Fork, Reversal, Revert, Rewind, Undo
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Event, Refilled
from treemem_schemas.policy import Policy
from treemem_schemas.position import Position
from treemem_services import undo
from treemem_services.api.auth import Caller
from treemem_services.api.routes.reads import allowed
from treemem_services.freshness import read_space
from treemem_services.recovery import read_log

_MOST_SHOWN = 10_000


def add_lifecycle(router: APIRouter, runtime: Runtime) -> None:
    def log_to_undo(access: Access, request: Undo) -> SpaceLog:
        access.require(request.space, "read")
        access.require(request.space, "write")
        return read_log(runtime, access.tenant, request.space)

    def append(access: Access, event: Event) -> Position:
        return runtime.writer.append([encode(access.signed(event), runtime.settings.limits)])[0]

    @router.post("/rewind")
    def rewind(request: Rewind, access: Caller) -> Appended:
        """Puts a task back as it was at a position. Its claims stay."""
        event = undo.rewind(log_to_undo(access, request), allowed(access, request))
        return Appended(id=event.subject, position=append(access, event))

    @router.post("/fork")
    def fork(request: Fork, access: Caller) -> Appended:
        """Copies a task, as it is or was, to a new one, which inherits its claims."""
        event = undo.fork(log_to_undo(access, request), allowed(access, request))
        return Appended(id=event.subject, position=append(access, event))

    @router.post("/revert")
    def revert(request: Revert, access: Caller) -> Reversal:
        """Undoes the chosen writes and what was drawn from them, and leaves later edits by others."""
        log = log_to_undo(access, request)
        if not any([request.since, request.until, request.of_agent, request.of_release]):
            raise InvalidInput("say which writes to revert: give since, until, agent or release")
        report, events = undo.revert(log, allowed(access, request))
        positions = [] if request.dry_run else [append(access, event) for event in events]
        return report.model_copy(update={"position": positions[-1] if positions else None})

    @router.post("/purged")
    async def purged(request: History, access: Caller) -> Purged:
        """A purged node's content, from the log: what `refill` needs to bring it back."""
        request = allowed(access, request)
        nodes = await read_space(runtime, access.tenant, request, lambda space: space.nodes([request.id]))
        if not (nodes and nodes[0].purged):
            return Purged(refill=None)
        log = await asyncio.to_thread(read_log, runtime, access.tenant, request.space)
        event = await asyncio.to_thread(next, refills(log, nodes, restores=True), None)
        if not (event and isinstance(data := event.data, Refilled) and data.content):
            return Purged(refill=None)
        return Purged(refill={"version": data.version, **data.content.model_dump(exclude_unset=True)})

    @router.post("/policy")
    def policy(request: Read, access: Caller) -> Policy:
        """The policy in force in a space."""
        access.require(request.space, "read")
        runtime.policies.refresh()
        return runtime.policies.of(access.tenant, request.space)

    @router.post("/set_policy")
    async def set_policy(request: SetPolicy, access: Caller) -> PolicyChange:
        """Changes a space's policy, or its tenant's. A dry run says what that would archive in the space."""
        access.require("*" if request.tenant_wide else request.space, "write")
        policies, scope = runtime.policies, (access.tenant, None if request.tenant_wide else request.space)
        own = await asyncio.to_thread(policies.changed, scope, request.preset, request.settings)
        if not request.dry_run:
            await asyncio.to_thread(policies.set, scope, own, access.jti, access.acting_as(request.agent))
            return PolicyChange(policy=policies.of(access.tenant, request.space), would_archive=[])
        await read_space(runtime, access.tenant, allowed(access, request), lambda _: None)
        spaces_own = policies.settings.get((access.tenant, request.space), {}) if request.tenant_wide else {}
        would_be = policies.of(*scope, own | spaces_own)
        return await asyncio.to_thread(_dry_run, runtime, access.tenant, request.space, would_be)


def _dry_run(runtime: Runtime, tenant: str, space: str, policy: Policy) -> PolicyChange:
    reader = ExtractionReader(runtime.database.of(tenant), tenant, space)
    found = plan_upkeep(*reader.outline(), policy, datetime.now(UTC), "")
    view, reasons = TreeView(found.tree), found.plan.archive
    nodes = reader.nodes_as_written(list(reasons)[:_MOST_SHOWN])
    doomed = [Doomed(node=view.node(node), reason=reasons[node.id]) for node in nodes]
    return PolicyChange(policy=policy, would_archive=doomed)
