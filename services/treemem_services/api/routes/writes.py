"""Adds the routes that append events. They need only the log, except for `/claim` and `whole_history`.

Most of these routes are declared with their event types, in `treemem_schemas.events`. To find the one for
`/v1/remember`, search for `route="remember"`.
"""

import asyncio
import logging
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from contextvars import copy_context
from typing import Annotated, Any

from fastapi import APIRouter, Body
from pydantic import FailFast, Field

from treemem_events.codec import Message, encode_and_report
from treemem_events.codec.masking import masked
from treemem_events.plans import Plan, is_progress_note, plan_event, with_progress_notes
from treemem_schemas.access import Access, Forbidden
from treemem_schemas.api import Appended, ClaimStatus, FindMissingTurns, GetClaim, MessagesObserved, Page
from treemem_schemas.api.pacing import MAX_PACING_SECONDS
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Claimed, Data, Event, Observed
from treemem_schemas.fields import Name
from treemem_schemas.messages import InlineData, observations
from treemem_schemas.messages.history import events_to_write, history_turn
from treemem_schemas.position import Position
from treemem_schemas.registry import EVENT_TYPES
from treemem_schemas.upcast import parse_event
from treemem_schemas.utc_offsets import utc_offset_of
from treemem_schemas.writes import Write, make_event, request_model
from treemem_services.api.auth import Caller
from treemem_services.api.context import Services
from treemem_services.api.routes.histories import find_missing_turns
from treemem_services.api.routes.tasks import read_claim_status
from treemem_services.attachments import add_for_events
from treemem_services.citations import expand_citations
from treemem_services.freshness import read_space

ClaimRequest: Any = request_model(Claimed)
log = logging.getLogger(__name__)


class ObserveMessages(Write):
    """Holds chat messages, and the arguments of `observe` that they share."""

    messages: list[Any]
    session: Name | None = None
    task: Name | None = None
    extract: bool = True
    whole_history: bool = Field(
        default=False,
        description="The messages are the conversation so far. Only the missing ones are stored.",
    )


def _require_allowed(access: Access, event: Event) -> None:
    """Raises `Forbidden` unless the caller's token may append this event."""
    access.require_may_append(event)
    if event.data is not None and event.data.SPEC.scope == "internal":
        raise Forbidden(f"only treemem itself appends {event.type} events")
    if getattr(event.data, "first_written", None):
        raise Forbidden("only the import of a history sets first_written")


def _parse_with_zone(value: dict[str, Any]) -> Event:
    """Parses an event, and keeps the zone of its `at` if the `utcoffset` attribute is missing."""
    event = parse_event(value)
    if event.utc_offset is None and getattr(event.data, "at", None):
        # A 0.1.0 client converts every time to UTC, so an offset of zero says nothing of its user.
        event.utc_offset = utc_offset_of(value["data"]["at"]) or None
    return event


def add_writes(router: APIRouter, services: Services, executor: Executor) -> None:
    """Adds the write routes. `executor` serves them alone, so reads stuck on Postgres cannot delay them."""
    runtime, limits = services.runtime, services.runtime.settings.limits

    def to_message(access: Access, event: Event) -> tuple[Message, tuple[str, ...]]:
        _require_allowed(access, event)
        return encode_and_report(access.signed(event), limits)

    async def send(access: Access, events: Sequence[Event]) -> list[Appended]:
        """Appends events in order. If one is refused, none is sent."""

        def encode_and_send() -> tuple[Future[list[Position]], list[tuple[str, ...]]]:
            encoded = [to_message(access, event) for event in events]
            services.quotas.admit(access.tenant, events)
            return runtime.writer.send([message for message, _ in encoded]), [kinds for _, kinds in encoded]

        if holding := services.backpressure.start(access.tenant, events):
            await asyncio.wait([asyncio.wrap_future(holding)], timeout=MAX_PACING_SECONDS)
        # Masking a large text takes a while, so it runs on a thread while other requests go on.
        sending = executor.submit(copy_context().run, encode_and_send)  # the context has the request's span
        acknowledgement, masked_kinds = await asyncio.wrap_future(sending)
        positions = await asyncio.wrap_future(acknowledgement)
        for event, position in zip(events, positions, strict=True):
            if event.erases:  # logged too, since `erase_all` takes earlier erasures out of the journal
                caller = {"tenant": event.tenant, "space": event.space, "token_id": access.jti}
                log.info("erasure appended", extra=caller | {"id": event.subject, "position": position})
        return [
            Appended(id=event.subject, position=position, masked=list(kinds))
            for event, position, kinds in zip(events, positions, masked_kinds, strict=True)
        ]

    async def send_with_notes(access: Access, events: Sequence[Event]) -> list[Appended]:
        """Appends events, with a note after each turn of an agent that tells of its plan or its progress."""
        if not any(
            isinstance(event.data, Observed) and event.data.task and access.allows(event.space, "write")
            for event in events
        ):
            return await send(access, events)
        noted = await asyncio.wrap_future(executor.submit(with_progress_notes, events, limits))
        appended = await send(access, noted)
        return [one for event, one in zip(noted, appended, strict=True) if not is_progress_note(event)]

    async def write(access: Access, kind: type[Data], arguments: Write) -> Appended:
        sent_fields = {name: getattr(arguments, name) for name in arguments.model_fields_set}
        access.require(arguments.space, "write" if kind.SPEC.scope == "internal" else kind.SPEC.scope)
        sent_fields = await expand_citations(runtime, access.tenant, sent_fields)
        return (await send_with_notes(access, [make_event(kind, access.tenant, sent_fields)]))[0]

    def add_declared_route(kind: type[Data]) -> None:
        Arguments: Any = request_model(kind)

        @router.post(f"/{kind.SPEC.route}", name=kind.SPEC.route, description=kind.__doc__)
        async def append_one(arguments: Arguments, access: Caller) -> Appended:
            return await write(access, kind, arguments)

    for kind in EVENT_TYPES.values():
        if kind.SPEC.route and kind is not Claimed:  # a claim has a reply of its own, below
            add_declared_route(kind)

    async def only_missing(access: Access, arguments: ObserveMessages, events: list[Event]) -> list[Event]:
        """Returns those events of a whole history that the session lacks."""
        masking = executor.submit(lambda: [history_turn(masked(event, limits.masks)) for event in events])
        conversation = arguments.model_dump(include={"space", "session", "task"})
        request = FindMissingTurns(turns=await asyncio.wrap_future(masking), **conversation)
        return events_to_write(events, await find_missing_turns(runtime, access, request))

    @router.post("/observe_messages")
    async def observe_messages(arguments: ObserveMessages, access: Caller) -> MessagesObserved:
        """Stores the chat messages of OpenAI, Anthropic, Gemini, Vercel AI or LangChain as observations."""
        access.require(arguments.space, "append")
        limits.check("request_events", "the number of messages", len(arguments.messages))
        shared = arguments.model_dump(exclude={"messages", "whole_history"})
        inline: dict[str, InlineData] = {}
        read = executor.submit(observations, arguments.messages, access.tenant, shared, inline=inline)
        events = await asyncio.wrap_future(read)
        limits.check("request_events", "the number of turns in the messages", len(events))
        if arguments.whole_history and events:
            events = await only_missing(access, arguments, events)
        notices = await add_for_events(runtime, services.quotas, events, inline)
        return MessagesObserved(
            items=await send_with_notes(access, events) if events else [], notices=notices
        )

    @router.post("/plan")
    async def plan(arguments: Plan, access: Caller) -> Appended:
        """Gives a task a plan, in place of any that it has. A step whose title stays keeps its status."""
        access.require(arguments.space, "write")
        building = executor.submit(plan_event, access.tenant, dict(arguments), limits)
        return (await send(access, [await asyncio.wrap_future(building)]))[0]

    @router.post("/claim")
    async def claim(arguments: ClaimRequest, access: Caller) -> ClaimStatus:
        """Asks for the right to cause an outside effect, waits for the fold, and says who has that right."""
        appended = await write(access, Claimed, arguments)
        claim_fields = arguments.model_dump(include={"space", "task", "key", "attempt"})
        request = GetClaim(after=[appended.position], **claim_fields)
        return await read_space(runtime, access.tenant, request, lambda s: read_claim_status(s, request))

    @router.post("/append")
    async def append(
        batch: Annotated[list[dict[str, Any]], Body(), FailFast()], access: Caller
    ) -> Page[Appended]:
        """Appends whole CloudEvents in order. If one is refused, none is appended."""
        limits.check("request_events", "the number of events", len(batch))
        events = []
        for index, value in enumerate(batch):
            try:
                events.append(_parse_with_zone(value))
            except InvalidInput as error:
                raise InvalidInput(f"event {index}: {error}") from None
        return Page(items=await send(access, events))
