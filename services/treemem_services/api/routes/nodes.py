"""The routes that read nodes without searching."""

from treemem_core.store.reads import PAGE_ROWS, SpaceReader
from treemem_core.tree.state import NodeState
from treemem_core.tree.views import TreeView
from treemem_schemas import ids
from treemem_schemas.api import Get, History, Messages, Node, Nodes, Page
from treemem_schemas.errors import NotFound
from treemem_services.api.context import Ctx, v1_router
from treemem_services.citations import full_ids
from treemem_services.edits import read_edits
from treemem_services.recovery import matching_nodes

router = v1_router()


@router.post("/get")
async def get(request: Get, ctx: Ctx) -> Node:
    """Returns one node, by its id or its key."""

    def answer(space: SpaceReader, view: TreeView) -> Node:
        if request.key is None:
            return view.node(require_node(space, request.id or ""))
        branch = ids.branch_path(request.task, request.path)
        message = f"there is no key {request.key!r} in {branch}"
        return view.node(require_node(space, ids.keyed_id(branch, request.key), message))

    return await ctx.read(request, answer)


@router.post("/history")
async def history(request: History, ctx: Ctx) -> Page[Node]:
    """Returns the nodes that a node superseded, then its own versions, with the current one last."""

    def answer(space: SpaceReader, view: TreeView) -> Page[Node]:
        current = require_node(space, request.id)
        states = [*_superseded_by(space, current), *space.history(current.id), current]
        versions = zip(states, read_edits(space, states), strict=True)
        return Page(items=[Node(**view.fields(state), edits=edits) for state, edits in versions])

    return await ctx.read(request, answer)


@router.post("/nodes")
async def nodes(request: Nodes, ctx: Ctx) -> Page[Node]:
    """Returns the nodes that match the filters, in order of creation."""

    def answer(space: SpaceReader, view: TreeView) -> Page[Node]:
        page, cursor = space.node_page(request)
        return Page(items=[view.node(node) for node in page], cursor=cursor)

    if request.as_of is None:
        return await ctx.read(request, answer)
    items = await ctx.read_as_of(request, request.as_of, lambda view: matching_nodes(view, request))
    return Page(items=items)


@router.post("/messages")
async def messages(request: Messages, ctx: Ctx) -> Page[Node]:
    """Returns a session's latest observations, oldest first. The cursor leads to earlier ones."""

    def answer(space: SpaceReader, view: TreeView) -> Page[Node]:
        page = space.turns(request.session, request.last, request.cursor)[::-1]
        cursor = page[0].created_position if page and len(page) != request.last else None
        return Page(items=[view.node(node) for node in page], cursor=cursor)

    return await ctx.read(request, answer)


def require_node(
    space: SpaceReader, node_id: str, message: str = "there is no node with that id"
) -> NodeState:
    """Returns a node by its id or citation, or raises `NotFound` with `message` and the space's name."""
    if matches := space.nodes(full_ids(space, [node_id])):
        return matches[0]
    raise NotFound(f"{message} in the space {space.tree.space.name!r}")


def _superseded_by(space: SpaceReader, current: NodeState) -> list[NodeState]:
    """Returns what a node superseded, directly or through others, oldest first. It stops at about a page."""
    superseded: dict[str, NodeState] = {}
    # A pending node only names what it will supersede once it is approved.
    next_ids = set() if current.status == "pending" else set(current.supersedes)
    while next_ids and len(superseded) < PAGE_ROWS:
        level = space.nodes(next_ids)
        superseded |= {node.id: node for node in level}
        next_ids = {id for node in level for id in node.supersedes if id not in superseded} - {current.id}
    return sorted(superseded.values(), key=lambda node: (node.at, node.created_position))
