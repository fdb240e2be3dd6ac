"""The routes that read and change policies."""

import asyncio
from datetime import UTC, datetime

from treemem_core.extraction.postgres_reader import ExtractionReader
from treemem_core.store import upkeep
from treemem_core.store.database import Database
from treemem_core.store.tables import space_id
from treemem_core.tree.views import TreeView
from treemem_events.codec.masking import mask
from treemem_schemas.api import Doomed, PolicyChange, Read, SetPolicy
from treemem_schemas.policy import Policy
from treemem_services.api.context import Ctx, v1_router

_MAX_DRY_RUN_NODES = 10_000
router = v1_router()


@router.post("/policy")
def policy(request: Read, ctx: Ctx) -> Policy:
    """Returns the policy in force in a space."""
    ctx.access.require(request.space, "read")
    ctx.runtime.policies.refresh()
    return ctx.runtime.policies.current(ctx.tenant, request.space)


@router.post("/set_policy")
async def set_policy(request: SetPolicy, ctx: Ctx) -> PolicyChange:
    """Changes a space's policy, or its tenant's. A dry run says what that would archive in the space."""
    access, policies = ctx.access, ctx.runtime.policies
    access.require("*" if request.tenant_wide else request.space, "write")
    scope = (ctx.tenant, None if request.tenant_wide else request.space)
    changes = dict(request.settings)
    if isinstance(instructions := changes.get("extract_instructions"), str):
        masks = ctx.runtime.settings.limits.masks
        changes["extract_instructions"] = await asyncio.to_thread(mask, instructions, masks)
    settings = await asyncio.to_thread(policies.settings_after, scope, request.preset, changes)
    if not request.dry_run:
        await asyncio.to_thread(policies.set, scope, settings, access.jti, access.acting_as(request.agent))
        return PolicyChange(policy=policies.current(ctx.tenant, request.space), would_archive=[])
    await ctx.read(request, lambda *_: None)  # checks the `read` scope, and waits for the caller's writes
    new_policy = policies.preview(request.space, scope, settings)
    database = ctx.database_of(request.space)
    return await asyncio.to_thread(_dry_run, database, ctx.tenant, request.space, new_policy)


def _dry_run(database: Database, tenant: str, space: str, policy: Policy) -> PolicyChange:
    """Plans upkeep under `policy` without running it, and lists the nodes that it would archive."""
    reader = ExtractionReader(database, tenant, space)
    plan = reader.plan_upkeep(policy, datetime.now(UTC), "")
    view, reasons = TreeView(plan.tree), plan.archive
    node_ids = list(reasons)[:_MAX_DRY_RUN_NODES]
    with database.read() as connection:
        plan.tree.usage = upkeep.usage_of(connection, space_id(tenant, space), node_ids)
    nodes = reader.nodes(node_ids, as_written=True)
    would_archive = [Doomed(node=view.node(node), reason=reasons[node.id]) for node in nodes]
    return PolicyChange(policy=policy, would_archive=would_archive)
