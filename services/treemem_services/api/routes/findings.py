"""The route that lists what upkeep's review has found."""

from treemem_core.store.reads import SpaceReader
from treemem_core.store.tables import NODES
from treemem_core.tree.findings import open_findings
from treemem_core.tree.views import TreeView
from treemem_schemas.api import Finding, Findings, Page
from treemem_services.api.context import Ctx, v1_router

router = v1_router()


@router.post("/findings")
async def findings(request: Findings, ctx: Ctx) -> Page[Finding]:
    """Returns the open contradictions and suspect texts that upkeep has found, newest first."""

    def answer(space: SpaceReader, view: TreeView) -> Page[Finding]:
        outlines = space.select(NODES, "nodes_with_findings", bare=True)
        found = open_findings(outlines, space.tree.usage)[: request.limit]
        nodes = {node.id: view.node(node) for node in space.nodes({id for one in found for id in one.ids})}
        items = [Finding(kind=one.kind, nodes=[nodes[id] for id in one.ids], time=one.time) for one in found]
        return Page(items=items)

    return await ctx.read(request, answer)
