"""The inspector's route that tells a reviewer what to know before approving a node."""

import asyncio

from treemem_core.search.readable import own_text
from treemem_core.store.reads import SpaceReader
from treemem_core.tree.links import may_supersede
from treemem_core.tree.state import NodeState
from treemem_core.tree.views import TreeView
from treemem_schemas.api import History, Node, Result
from treemem_services.api.context import Ctx, v1_router
from treemem_services.api.routes.nodes import require_node
from treemem_services.inspector.orders import find_orders

_CONTEXT_CHARS = 60
router = v1_router()


class Excerpt(Result):
    """A passage of a node's text, with a little of what stands before and after it."""

    before: str
    text: str
    after: str


class ApprovalPreview(Result):
    """What approving a node would let in, and what it would put out.

    `orders` are the passages of a quarantined node that read like an order to an agent. `supersedes` are the
    memories that a pending node would supersede if it were approved now.
    """

    orders: list[Excerpt]
    supersedes: list[Node]


@router.post("/approval_preview")
async def approval_preview(request: History, ctx: Ctx) -> ApprovalPreview:
    """Returns what approving a node would do. For the inspector; it may change."""

    def answer(space: SpaceReader, view: TreeView) -> tuple[NodeState, list[Node]]:
        node = require_node(space, request.id)
        rivals = space.nodes(node.supersedes) if node.status == "pending" else []
        return node, [view.node(old) for old in rivals if _would_supersede(node, old)]

    node, supersedes = await ctx.read(request, answer)
    text = own_text(node) if node.status == "quarantined" else ""
    spans = await asyncio.to_thread(find_orders, text)
    return ApprovalPreview(orders=[_excerpt(text, *span) for span in spans], supersedes=supersedes)


def _would_supersede(node: NodeState, old: NodeState) -> bool:
    """Applies the condition of the fold's `approve` handler."""
    return old.status == "active" and old.last_said <= node.last_said and may_supersede(node.source, old)


def _excerpt(text: str, start: int, end: int) -> Excerpt:
    before, after = text[max(0, start - _CONTEXT_CHARS) : start], text[end : end + _CONTEXT_CHARS]
    return Excerpt(
        before=f"…{before}" if start > _CONTEXT_CHARS else before,
        text=text[start:end],
        after=f"{after}…" if end + _CONTEXT_CHARS < len(text) else after,
    )
