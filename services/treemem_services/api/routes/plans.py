"""The route that reads a task's plan. Those that write one are in `writes`."""

from treemem_core.store.reads import SpaceReader
from treemem_core.store.tasks import load_plan
from treemem_core.tree.branches import require_task
from treemem_core.tree.views import TreeView
from treemem_schemas.api import Page, Step, Steps
from treemem_services.api.context import Ctx, v1_router

router = v1_router()


@router.post("/steps")
async def steps(request: Steps, ctx: Ctx) -> Page[Step]:
    """Returns a task's steps in reading order, now or as they were."""

    def from_tree(view: TreeView) -> Page[Step]:
        return Page(items=view.steps(require_task(view.tree, request.task)))

    def from_store(space: SpaceReader, view: TreeView) -> Page[Step]:
        space.with_weights([], [request.task])
        load_plan(space, require_task(space.tree, request.task))
        return from_tree(view)

    if request.as_of is not None:
        return await ctx.read_as_of(request, request.as_of, from_tree)
    # Other agents mark steps too, and a plan in a message is an event after the one whose position is known.
    return await ctx.read(request, from_store, to_the_end=True)
