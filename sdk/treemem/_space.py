"""How any write and any read of one space is made."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, TypedDict, TypeVar

from pydantic import BaseModel, Field

from treemem._outbox import Outbox, PendingWrite, batch, open_batch
from treemem._transport import Transport
from treemem_events.codec import encode
from treemem_schemas.api.common import Page, Read, Wait
from treemem_schemas.api.search import GetContext
from treemem_schemas.events import Data, Event
from treemem_schemas.fields import Model, Name, validated
from treemem_schemas.writes import make_event

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")
Time = datetime | str
Seconds = float | timedelta


class ReadOptions(TypedDict, total=False):
    """What every read takes. Without them, a read sees this client's own writes."""

    after: str | Sequence[str] | None
    stale_ok: bool
    touch: bool
    timeout: Seconds | None


def passed(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A method's `locals()`, as the arguments of its request."""
    given = dict(arguments)
    given.pop("self", None)
    if options := given.pop("options", None):
        if unknown := options.keys() - ReadOptions.__optional_keys__:
            raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
        given |= options
    return given


class _Named(Model):
    space: Name


class _Timeout(Model):
    timeout: Annotated[float, Field(ge=0, le=1e9)] | None


@dataclass(frozen=True)
class Space:
    link: Transport
    name: str

    def __post_init__(self) -> None:
        validated(_Named, {"space": self.name})
        self.link.settings.limits.check_name("the space", self.name)

    @cached_property
    def writer(self) -> dict[str, str | None]:
        settings = self.link.settings
        return {"space": self.name, "agent": settings.agent, "release": settings.given.release}

    async def write(self, kind: type[Data], **arguments: Any) -> tuple[str, PendingWrite]:
        """Returns the id of what the event is about, and the letter that will hold its position."""
        return await self.write_given(kind, arguments)

    async def write_given(self, kind: type[Data], arguments: dict[str, Any]) -> tuple[str, PendingWrite]:
        event = make_event(kind, self.link.settings.tenant, arguments | self.writer)
        message = encode(event, self.link.settings.limits)
        return event.subject or event.id, await self._outbox().put(self.name, message)

    async def write_all(self, events: list[Event]) -> list[tuple[str, PendingWrite]]:
        """Sends none until all are known to be within the limits."""
        messages = [encode(event, self.link.settings.limits) for event in events]
        async with nullcontext() if open_batch(self.link) else batch(self.link):
            return [
                (event.subject or event.id, await self._outbox().put(self.name, message))
                for event, message in zip(events, messages, strict=True)
            ]

    def _outbox(self) -> Outbox:
        return open_batch(self.link) or Outbox(self.link, gathering=False)

    async def flush(self) -> None:
        if outbox := open_batch(self.link):
            await outbox.flush()

    async def read(self, route: str, model: type[Wait], answer: type[M], given: Mapping[str, Any]) -> M:
        arguments = dict(given)
        if (timeout := arguments.pop("timeout", None)) is not None:
            seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
            timeout = validated(_Timeout, {"timeout": seconds}).timeout
        arguments["after"] = arguments.get("after") or []
        of_one_space = issubclass(model, Read)
        if of_one_space:
            arguments = {"space": self.name, "agent": self.link.settings.agent} | arguments
        request = validated(model, arguments).model_dump(exclude_unset=True)
        if "query" in request and (request["query"] or model is not GetContext):
            self.link.settings.limits.check_query(request["query"])
        await self.flush()
        names = [self.name if of_one_space else None, *(request.get("also") or ())]
        request["after"] += {position for name in names for position in self.link.positions.to_see(name)}
        return await self.link.ask(route, request, answer, timeout)

    async def read_all(
        self, route: str, model: type[Wait], page: type[Page[T]], given: Mapping[str, Any]
    ) -> list[T]:
        answer = await self.read(route, model, page, given)
        items = answer.items
        while answer.cursor:
            answer = await self.read(route, model, page, {**given, "cursor": answer.cursor})
            items += answer.items
        return items
