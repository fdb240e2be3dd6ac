"""Turns the arguments of the client's calls into events and requests for one space."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, TypedDict, TypeVar

from pydantic import BaseModel, Field

from treemem._outbox import Outbox, PendingWrite, batch, current_batch
from treemem._transport import EncodedEvent, Transport
from treemem_events import tracing
from treemem_events.codec import encode_and_report
from treemem_events.plans import is_progress_note, with_progress_notes
from treemem_schemas.api import GetContext, Page, Read, Resolve, Wait
from treemem_schemas.citations import citations_in, with_full_ids
from treemem_schemas.events import Data, Event, Observed
from treemem_schemas.fields import Model, Name, validated
from treemem_schemas.writes import make_event

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")
Time = datetime | str
Seconds = float | timedelta


class ReadOptions(TypedDict, total=False):
    """The options that reads take. Without them, a read sees this client's own writes.

    Attributes:
        after: One or more positions to wait for too. `"latest"` stands for all that is in the log now.
        stale_ok: If true, the read waits for nothing, and reads a parked space as it is.
        touch: If false, what the read returns does not count as used.
        timeout: Replaces the client's timeout for this call.
    """

    after: str | Sequence[str] | None
    stale_ok: bool
    touch: bool
    timeout: Seconds | None


class _SpaceArgument(Model):
    """Validates the name of a space."""

    space: Name


class _TimeoutArgument(Model):
    """Validates a timeout, in seconds."""

    timeout: Annotated[float, Field(ge=0, le=1e9)] | None


@dataclass(frozen=True)
class Space:
    """Writes to and reads from the space called `name`. Every call of the client goes through this class."""

    transport: Transport
    name: str

    def __post_init__(self) -> None:
        validated(_SpaceArgument, {"space": self.name})
        self.transport.settings.limits.check_name("the space", self.name)

    @cached_property
    def write_params(self) -> dict[str, str | None]:
        """The parameters that every write carries: its space, and who wrote it."""
        settings = self.transport.settings
        return {"space": self.name, "agent": settings.agent, "release": settings.release}

    async def write(self, event_type: type[Data], params: dict[str, Any]) -> tuple[str, PendingWrite]:
        """Writes one event. Returns the id of its node, or else its own id, and the pending write."""
        if cited := citations_in(params):
            ids = await self.read("resolve", Resolve, Page[str], {}, ids=cited)
            params = with_full_ids(params, dict(zip(cited, ids.items, strict=True)))
        event = make_event(event_type, self.transport.settings.tenant, params | self.write_params)
        if isinstance(event.data, Observed) and event.data.task and event.data.role == "assistant":
            return (await self.write_all([event]))[0]
        with tracing.span("treemem.write", {"treemem.event_type": event.type}):
            return await self._put(*self._encode(event))

    async def write_all(self, events: list[Event]) -> list[tuple[str, PendingWrite]]:
        """Writes several events as a batch. None is sent unless all are within the limits.

        An agent's turn is followed by a note of any plan or progress in it. The result leaves the notes out.
        """
        settings = self.transport.settings
        may_plan = not settings.access or settings.access.allows(self.name, "write")
        noted = with_progress_notes(events, settings.limits) if may_plan else events
        with tracing.span("treemem.write", {"treemem.events": len(noted)}):
            encoded_events = [self._encode(event) for event in noted]
            async with self.in_batch():
                writes = [await self._put(*encoded) for encoded in encoded_events]
        return [write for event, write in zip(noted, writes, strict=True) if not is_progress_note(event)]

    def in_batch(self) -> AbstractAsyncContextManager[None]:
        """Buffers a block's writes. They are sent at its end, or with the batch that is open already."""
        return nullcontext() if current_batch(self.transport) else batch(self.transport)

    async def flush(self) -> None:
        """Sends what the current batch has buffered, if there is a batch."""
        if outbox := current_batch(self.transport):
            await outbox.flush()

    async def read(
        self, route: str, request_type: type[Wait], reply_type: type[M], options: ReadOptions, **params: Any
    ) -> M:
        """Posts a request to `/v1/<route>`, and returns the reply, which reflects this client's writes.

        `params` are fields of `request_type`. The space and the agent are filled in.
        """
        if unknown := options.keys() - ReadOptions.__optional_keys__:
            raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
        params |= options
        if (timeout := params.pop("timeout", None)) is not None:
            seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
            timeout = validated(_TimeoutArgument, {"timeout": seconds}).timeout
        params["after"] = params.get("after") or []
        space = self.name if issubclass(request_type, Read) else None
        if space:
            params = {"space": space, "agent": self.transport.settings.agent} | params
        request = validated(request_type, params).model_dump(exclude_unset=True)
        # Only `context` accepts an empty query.
        if "query" in request and (request["query"] or request_type is not GetContext):
            self.transport.settings.limits.check_query(request["query"])
        await self.flush()
        spaces, written = [space, *(request.get("also") or ())], self.transport.positions
        request["after"] += {position for name in spaces for position in written.to_wait_for(name)}
        return await self.transport.request(route, request, reply_type, timeout)

    async def read_all(
        self, route: str, request_type: type[Wait], page: type[Page[T]], options: ReadOptions, **params: Any
    ) -> list[T]:
        """Reads every page of a paginated route, and returns all of the items."""
        return [item async for item in self.read_each(route, request_type, page, options, **params)]

    async def read_each(
        self, route: str, request_type: type[Wait], page: type[Page[T]], options: ReadOptions, **params: Any
    ) -> AsyncIterator[T]:
        """Yields the items of a paginated route, and holds only one page at a time."""
        while True:
            reply = await self.read(route, request_type, page, options, **params)
            for item in reply.items:
                yield item
            if not reply.cursor:
                return
            params["cursor"] = reply.cursor

    def _encode(self, event: Event) -> tuple[EncodedEvent, tuple[str, ...]]:
        """Returns an event with its message, and the kinds of secret that were masked in it."""
        message, masked = encode_and_report(event, self.transport.settings.limits)
        return EncodedEvent(event, message), masked

    async def _put(self, encoded: EncodedEvent, masked: tuple[str, ...]) -> tuple[str, PendingWrite]:
        outbox = current_batch(self.transport) or Outbox(self.transport, is_batching=False)
        return encoded.event.subject or encoded.event.id, await outbox.put(encoded, masked)
