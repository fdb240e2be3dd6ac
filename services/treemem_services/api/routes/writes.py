"""The routes that append. They need Kafka and nothing else."""

import asyncio
import logging
from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Annotated, Any

from fastapi import APIRouter, Body
from pydantic import BaseModel, FailFast, create_model

from treemem_core.runtime import Runtime
from treemem_events.codec import Message, encode
from treemem_schemas import events
from treemem_schemas.access import Access, Forbidden
from treemem_schemas.api.common import Page
from treemem_schemas.api.journal import Appended
from treemem_schemas.api.tasks import ClaimStatus, GetClaim
from treemem_schemas.errors import InvalidInput
from treemem_schemas.fields import Name
from treemem_schemas.messages import observations
from treemem_schemas.upcast import parse_event
from treemem_schemas.writes import Write, content_model, make_event
from treemem_services.api.auth import Caller
from treemem_services.api.routes.tasks import read_claim_status
from treemem_services.freshness import read_space

_CALLS: dict[str, type[events.Data]] = {
    "remember": events.Remembered,
    "observe": events.Observed,
    "update": events.Updated,
    "forget": events.Forgotten,
    "restore": events.Restored,
    "refill": events.Refilled,
    "approve": events.Approved,
    "erase": events.Erased,
    "erase_all": events.ErasedAll,
    "feedback": events.Rated,
    "end_session": events.SessionEnded,
    "stage": events.Staged,
    "snapshot": events.Snapshotted,
    "finish": events.Finished,
    "end_claim": events.ClaimEnded,
}
_OPEN_TO_TOKENS: tuple[type[events.Data], ...] = (*_CALLS.values(), events.Claimed)
_ERASURES = (events.Erased, events.ErasedAll)
log = logging.getLogger(__name__)


class ObserveMessages(Write):
    """Stores new OpenAI chat messages, tool calls included, as one observation each."""

    messages: list[Any]
    session: Name | None = None
    task: Name | None = None
    extract: bool = True


def _arguments(name: str, kind: type[events.Data]) -> Any:
    """A call's flat arguments: the event's fields, with those of its content beside them."""
    content = content_model(kind)
    fields = kind.model_fields | (content.model_fields if content else {})
    flat: dict[str, Any] = {
        key: (field.annotation, field)
        for key, field in fields.items()
        if key not in ("content", "restates", "instructs", "first_written", "origins", "restores")
    }
    return create_model(name.title().replace("_", ""), __base__=Write, __doc__=kind.__doc__, **flat)


def add_writes(router: APIRouter, runtime: Runtime, executor: Executor) -> None:
    """`executor` is for writes alone, so that reads which wait on a dead Postgres cannot hold them up."""

    def admitted(access: Access, event: events.Event) -> Message:
        access.require_may_append(event)
        if event.data is not None and not isinstance(event.data, _OPEN_TO_TOKENS):
            raise Forbidden(f"only treemem itself appends {event.type} events")
        if getattr(event.data, "first_written", None):
            raise Forbidden("only the import of a history sets first_written")
        return encode(access.signed(event), runtime.settings.limits)

    async def send(access: Access, batch: Sequence[events.Event]) -> list[Appended]:
        # Masking a large text takes a while, in which other requests must go on.
        sending = executor.submit(lambda: runtime.writer.send([admitted(access, event) for event in batch]))
        sent = await asyncio.wrap_future(sending)
        positions = await asyncio.wrap_future(sent)
        for event, position in zip(batch, positions, strict=True):
            if isinstance(event.data, _ERASURES):  # `erase_all` takes the earlier ones out of the journal
                who = {"tenant": event.tenant, "space": event.space, "token_id": access.jti}
                log.info("erasure appended", extra=who | {"id": event.subject, "position": position})
        return [Appended(id=e.subject, position=at) for e, at in zip(batch, positions, strict=True)]

    async def write(access: Access, kind: type[events.Data], arguments: BaseModel) -> Appended:
        given = {name: getattr(arguments, name) for name in arguments.model_fields_set}
        return (await send(access, [make_event(kind, access.tenant, given)]))[0]

    def add_call(name: str, kind: type[events.Data]) -> None:
        async def call(arguments: BaseModel, access: Caller) -> Appended:
            return await write(access, kind, arguments)

        call.__annotations__["arguments"] = _arguments(name, kind)
        router.post(f"/{name}", name=name, description=kind.__doc__)(call)

    for name, kind in _CALLS.items():
        add_call(name, kind)

    @router.post("/observe_messages", description=ObserveMessages.__doc__)
    async def observe_messages(arguments: ObserveMessages, access: Caller) -> Page[Appended]:
        shared = {name: value for name, value in vars(arguments).items() if name != "messages"}
        access.require(arguments.space, "write")
        runtime.settings.limits.check("request_events", "the number of messages", len(arguments.messages))
        batch = observations(arguments.messages, access.tenant, shared)
        return Page(items=await send(access, batch) if batch else [])

    async def claim(arguments: Any, access: Caller) -> ClaimStatus:
        """Asks for the right to cause an outside effect, waits for the fold, and says who has it."""
        appended = await write(access, events.Claimed, arguments)
        asked = {name: getattr(arguments, name) for name in ("space", "task", "key", "attempt")}
        request = GetClaim(after=[appended.position], **asked)
        return await read_space(runtime, access.tenant, request, lambda s: read_claim_status(s, request))

    claim.__annotations__["arguments"] = _arguments("claim", events.Claimed)
    router.post("/claim")(claim)

    @router.post("/append")
    async def append(
        batch: Annotated[list[dict[str, Any]], Body(), FailFast()], access: Caller
    ) -> Page[Appended]:
        """Appends whole CloudEvents in order. If one is refused, none is appended."""
        runtime.settings.limits.check("request_events", "the number of events", len(batch))
        parsed = []
        for index, value in enumerate(batch):
            try:
                parsed.append(parse_event(value))
            except InvalidInput as error:
                raise InvalidInput(f"event {index}: {error}") from None
        return Page(items=await send(access, parsed))
