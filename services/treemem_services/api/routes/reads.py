"""The routes that read."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from fastapi import APIRouter

from treemem_core.runtime import Runtime
from treemem_core.store.reads import SpaceReader
from treemem_core.tree.digest import digest as digest_of
from treemem_core.tree.state import Tree
from treemem_schemas.access import Access, Scope
from treemem_schemas.api.common import Page, Read
from treemem_schemas.api.journal import EventRecord, Events, GetOutcome
from treemem_schemas.api.lifecycle import Erasure
from treemem_schemas.api.nodes import Get, History, Messages, Node, Nodes
from treemem_schemas.api.spaces import Digest, Digested, Flag, Settled, Spaces
from treemem_schemas.api.tasks import ClaimStatus, GetClaim, Recovery, Resume, Snapshot, Snapshots, Task
from treemem_services import lookups, recovery, settling
from treemem_services.access_recorder import AccessRecorder
from treemem_services.api.auth import Caller
from treemem_services.freshness import read_space, when_folded

R = TypeVar("R", bound=Read)
T = TypeVar("T")


def allowed(access: Access, request: R, *also: Scope) -> R:
    """The request as the token's agent asks it. Scopes in `also` do in place of `read`."""
    access.require(request.space, "read", *also)
    return request.model_copy(update={"agent": access.acting_as(request.agent)})


def add_reads(router: APIRouter, runtime: Runtime, touches: AccessRecorder) -> None:
    async def fresh(access: Access, request: R, answer: Callable[[SpaceReader, R], T], **how: bool) -> T:
        return await read_space(runtime, access.tenant, request, lambda s: answer(s, request), **how)

    async def replayed(access: Access, request: Nodes | Digest, answer: Callable[[Tree], T]) -> T:
        where: tuple[str, str, Any, bool] = (access.tenant, request.space, request.as_of, request.stale_ok)
        return await asyncio.to_thread(lambda: answer(recovery.tree_as_of(runtime, *where)))

    @router.post("/resume")
    async def resume(request: Resume, access: Caller) -> Recovery:
        """What an agent needs to go on with a task, within a token budget."""
        recovered = await recovery.resume(runtime, access.tenant, allowed(access, request))
        if request.touch:
            touches.add(access.tenant, request.space, (node.id for node in recovered.nodes), request.task)
        return recovered

    @router.post("/get")
    async def get(request: Get, access: Caller) -> Node:
        """One node, by its id or its key."""
        return await fresh(access, allowed(access, request), lookups.get)

    @router.post("/history")
    async def history(request: History, access: Caller) -> Page[Node]:
        """What a node superseded, then its versions, with the current one last."""
        return await fresh(access, allowed(access, request), lookups.history)

    @router.post("/nodes")
    async def nodes(request: Nodes, access: Caller) -> Page[Node]:
        """The nodes that match, in order of creation."""
        request = allowed(access, request)
        if request.as_of is None:
            return await fresh(access, request, lookups.nodes)
        return Page(items=await replayed(access, request, lambda tree: recovery.matching(tree, request)))

    @router.post("/messages")
    async def messages(request: Messages, access: Caller) -> Page[Node]:
        """A session's observations, oldest first. The cursor leads to earlier ones."""
        return await fresh(access, allowed(access, request), lookups.messages)

    @router.post("/digest")
    async def digest(request: Digest, access: Caller) -> Digested:
        """A hash of the whole tree, the same live and replayed."""
        request = allowed(access, request)
        if request.as_of is None:
            return await fresh(access, request, lookups.digest, to_the_end=True)
        return Digested(digest=await replayed(access, request, digest_of))

    @router.post("/tasks")
    async def tasks(request: Read, access: Caller) -> Page[Task]:
        """The space's tasks, oldest first."""
        return await fresh(access, allowed(access, request), lookups.tasks)

    @router.post("/snapshots")
    async def snapshots(request: Snapshots, access: Caller) -> Page[Snapshot]:
        """Snapshots, oldest first."""
        return await fresh(access, allowed(access, request), lookups.snapshots)

    @router.post("/erasures")
    async def erasures(request: Read, access: Caller) -> Page[Erasure]:
        """The space's erasures, and whether the log's copies are gone too."""
        return await fresh(access, allowed(access, request, "erase"), lookups.erasures)

    @router.post("/flags")
    async def flags(request: Read, access: Caller) -> Page[Flag]:
        """The last hour's signs of poisoning."""
        burst = runtime.settings.burst_writes
        return await fresh(access, allowed(access, request), lambda space, _: lookups.flags(space, burst))

    @router.post("/events")
    async def events(request: Events, access: Caller) -> Page[EventRecord]:
        """The space's events and their outcomes, without content."""
        access.require(request.space, "read")
        return await fresh(access, request, lookups.events)

    @router.post("/outcome")
    async def outcome(request: GetOutcome, access: Caller) -> EventRecord:
        """Waits for the event at a position to be folded, and says how it ended."""
        request = allowed(access, request, "write", "erase").model_copy(update={"after": [request.position]})
        return await fresh(access, request, lookups.outcome, even_if_parked=True)

    @router.post("/claim_status")
    async def claim_status(request: GetClaim, access: Caller) -> ClaimStatus:
        """Who holds a claim, and what became of it."""
        return await fresh(access, allowed(access, request, "write"), lookups.claim_status)

    @router.post("/settle")
    async def settle(request: Read, access: Caller) -> Settled:
        """Waits until all that the log holds of this space is folded, extracted from and embedded."""
        request = allowed(access, request, "write")
        await asyncio.to_thread(touches.flush)
        return Settled(position=await settling.settle(runtime, access.tenant, request))

    @router.post("/spaces")
    async def spaces(request: Spaces, access: Caller) -> Page[str]:
        """The names of the tenant's spaces that this token may read."""
        return await when_folded(
            runtime, access.tenant, request, None, lambda c: lookups.spaces(c, access, request.cursor)
        )
