"""What a route works with: the caller's token, the shared services, and ways to read a space."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends, Request

from treemem_core.projections.replay import Moment, require_unparked
from treemem_core.prompts.step_view import StepView
from treemem_core.runtime import Runtime
from treemem_core.store.database import Database
from treemem_core.store.reads import SpaceReader
from treemem_core.tree.views import TreeView
from treemem_events.codec import encode
from treemem_schemas.access import Access, Scope
from treemem_schemas.api import Problem, Read
from treemem_schemas.api.pacing import MAX_PACING_SECONDS
from treemem_schemas.events import Event
from treemem_schemas.position import Position
from treemem_services.access_recorder import AccessRecorder
from treemem_services.api.auth import BearerScheme
from treemem_services.freshness import read_space
from treemem_services.inspector.replays import ReplayCache
from treemem_services.quotas.backpressure import Backpressure
from treemem_services.quotas.enforcer import QuotaEnforcer
from treemem_services.recall.dominance import DominanceDetector
from treemem_services.recall.service import RecallService
from treemem_services.recovery import read_log
from treemem_services.revocations import Revocations
from treemem_services.watch.hub import WatchHub

R = TypeVar("R", bound=Read)
T = TypeVar("T")
# Each page of an import keeps a connection to Postgres while it waits for the fold.
_MAX_CONCURRENT_IMPORTS = 2


def v1_router() -> APIRouter:
    """Returns an empty router for routes under /v1, all of which need a token."""
    failure = {"model": Problem, "description": "The cause, in `message`"}
    return APIRouter(prefix="/v1", responses={"4XX": failure, 503: failure})


class Services:
    """Holds the objects that all requests of one API process share."""

    def __init__(self, runtime: Runtime, revocations: Revocations) -> None:
        self.runtime = runtime
        self.watchers = WatchHub(runtime, revocations)
        self.accesses = AccessRecorder(runtime.writer, runtime.settings.limits)
        self.quotas = QuotaEnforcer(runtime)
        self.backpressure = Backpressure(runtime)
        self.recall = RecallService(runtime)
        self.dominance = DominanceDetector(runtime)
        self.replays = ReplayCache(runtime)
        self.import_slots = asyncio.Semaphore(_MAX_CONCURRENT_IMPORTS)

    def close(self) -> None:
        """Closes the services that have threads or connections."""
        self.watchers.close()
        self.quotas.close()
        self.backpressure.close()
        self.accesses.close()
        self.recall.close()


class RequestContext:
    """Reads and appends on behalf of one request's token. A route gets it as an argument of type `Ctx`."""

    def __init__(self, access: Access, services: Services) -> None:
        self.access = access
        self.tenant = access.tenant
        self.services = services
        self.runtime = services.runtime
        self._has_appended = False

    def database_of(self, space: str) -> Database:
        """Returns the database that serves a space, restricted to the token's tenant."""
        return self.runtime.home_of_space(self.tenant, space).database.for_tenant(self.tenant)

    def authorize(self, request: R, *other_scopes: Scope) -> R:
        """Checks that the token may read the request's space, and returns the request as the token's agent.

        A token that has one of `other_scopes` in the space passes without the `read` scope.
        """
        self.access.require(request.space, "read", *other_scopes)
        return request.model_copy(update={"agent": self.access.acting_as(request.agent)})

    async def read(
        self,
        request: Read,
        answer: Callable[[SpaceReader, TreeView], T],
        *other_scopes: Scope,
        to_the_end: bool = False,
        even_if_parked: bool = False,
        uses: Sequence[str] = (),
    ) -> T:
        """Authorizes a read, waits for the writes that it must see, and returns the result of `answer`.

        Args:
            request: Names the space and the agent, and says what to wait for.
            answer: Runs on a thread, in one read-only transaction that sees only the token's tenant. Its
                `TreeView` turns records into replies, weighed for the agent under the space's policy.
            other_scopes: Scopes that are accepted in place of `read`.
            to_the_end: Waits for everything that the log holds now, whatever `request.after` says.
            even_if_parked: Answers from a parked space instead of raising `Halted`.
            uses: The projections that `answer` reads, such as search, which are waited for too.
        """
        request = self.authorize(request, *other_scopes)
        return await read_space(
            self.runtime,
            self.tenant,
            request,
            lambda space: answer(space, StepView(space.tree, request.agent)),
            to_the_end=to_the_end,
            even_if_parked=even_if_parked,
            uses=uses,
        )

    async def read_as_of(self, request: Read, moment: Moment, answer: Callable[[TreeView], T]) -> T:
        """Authorizes a read, folds the space from the log up to `moment`, and calls `answer` on a thread."""
        request = self.authorize(request)

        def replay() -> T:
            tree = read_log(self.runtime, self.tenant, request.space).tree(moment)
            tree.policy = self.runtime.policies.current(self.tenant, request.space)
            if not request.stale_ok:
                require_unparked(tree.space)
            return answer(StepView(tree, request.agent))

        return await asyncio.to_thread(replay)

    def append(self, event: Event) -> Position:
        """Appends an event, signed with the token's id and agent. It blocks, and it checks no scope."""
        return self.append_all([event])[0]

    def append_all(self, events: Sequence[Event]) -> list[Position]:
        """Appends several events together, as `append` does one, and returns their positions."""
        messages = [encode(self.access.signed(event), self.runtime.settings.limits) for event in events]
        self.admit(events)
        return self.runtime.writer.append(messages)

    def admit(self, events: Sequence[Event]) -> None:
        """Checks events against the tenant's quota, and holds a bulk write back for its neighbours."""
        self.services.quotas.admit(self.tenant, events, is_continuation=self._has_appended)
        self._has_appended = True
        if holding := self.services.backpressure.start(self.tenant, events):
            wait([holding], MAX_PACING_SECONDS)


async def _request_context(request: Request, _: BearerScheme) -> RequestContext:
    return RequestContext(request.state.access, request.app.state.services)


Ctx = Annotated[RequestContext, Depends(_request_context)]
