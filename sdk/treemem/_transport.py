"""Sends requests to the API and events to the log, and retries them while a server is unavailable."""

import logging
import os
import random
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

import httpx
import orjson
from pydantic import BaseModel, RootModel, ValidationError

from treemem._backends import Backend
from treemem._event_streams import EventStream
from treemem._positions import WrittenPositions
from treemem._settings import Settings
from treemem_events import tracing
from treemem_events.codec import Message
from treemem_events.encryption.sealing import GivenKey
from treemem_events.kafka.writer import KafkaWriter
from treemem_schemas.access import scope_needed
from treemem_schemas.api import MAX_WAIT_SECONDS, Appended, Page, Problem
from treemem_schemas.api.pacing import BULK_EVENTS, MAX_PACED_SPACES, MAX_PACING_SECONDS, Paced
from treemem_schemas.errors import Halted, InvalidInput, TreememError, Unavailable, from_code
from treemem_schemas.events import Event
from treemem_schemas.position import Position

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)
_FIRST_BACKOFF_SECONDS = 0.05
_MAX_BACKOFF_SECONDS = 1.0
# Lets the API's own explanation of a time-out arrive before the client gives up on the request.
_GRACE_SECONDS = 2.0
# A first attempt gets this share of a call's time, which leaves time to try another connection.
_FIRST_ATTEMPT_SHARE = 0.25
_MIN_FIRST_ATTEMPT_SECONDS = 5.0
# These may take long, and cost much to repeat.
_SLOW_ROUTES = ("ask", "import_file")
# After the API has failed to pace a bulk write, it is not asked again for this long.
_PAUSE_IN_PACING_SECONDS = 60.0


class EncodedEvent(NamedTuple):
    """An event, and the bytes that the log will store for it."""

    event: Event
    message: Message


class StartedAppend(NamedTuple):
    """Events that a Kafka writer has accepted, and that the broker has yet to acknowledge."""

    writer: KafkaWriter
    positions: Future[list[Position]]


class Acknowledgement(NamedTuple):
    """Where the log put an event, and the kinds of secret that the API masked in it."""

    position: Position
    masked: Sequence[str] = ()


class RawReply(RootModel[bytes]):
    """The reply of a route that answers with a file's bytes, and not with JSON."""


class _Throttled(Unavailable):
    """The API has refused a request for now, and has said when to try again."""

    def __init__(self, message: str, retry_after_seconds: float) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class Transport:
    """The connections and the state that a client shares with the handles from its `space` method."""

    def __init__(self, settings: Settings, backend_type: type[Backend]) -> None:
        self.settings = settings
        self.positions = WrittenPositions()
        self.erasure_count = 0  # a watch drops what it has received when this goes up
        self._logged_notices: set[str] = set()
        self._backend_type = backend_type
        self._pace_again_at = 0.0
        self._reset_process_state()

    @property
    def backend(self) -> Backend:
        """The backend through which this process waits for I/O."""
        self._reset_if_forked()
        return self._backend

    @property
    def unanswered_claims(self) -> dict[str, str]:
        """The attempt id of each claim whose caller never learnt whether it won."""
        self._reset_if_forked()
        return self._unanswered_claims

    async def start_append(self, events: Sequence[EncodedEvent]) -> StartedAppend | None:
        """Hands events to Kafka without waiting for the broker. Pass the result to `append` to finish.

        Returns `None` if that cannot be done at once. `append` then does all the work, and raises any error.
        """
        self._reset_if_forked()
        with suppress(TreememError):
            if self._writer and self._writer.connected:
                return StartedAppend(self._writer, await self._send_to_kafka(self._writer, events))
        return None

    async def append(
        self, events: Sequence[EncodedEvent], started: StartedAppend | None = None
    ) -> list[Acknowledgement]:
        """Appends events to the log, straight to Kafka or through the API, and acknowledges each.

        Every attempt sends the same event ids, so the fold applies each event once.
        """
        backend = self.backend

        async def attempt(timeout: float) -> list[Acknowledgement]:
            nonlocal started
            in_flight, started = started, None
            if in_flight and in_flight.writer is self._writer:  # A forked child has a writer of its own.
                return list(map(Acknowledgement, await backend.wait_for(in_flight.positions)))
            if self._writer:
                positions = await backend.wait_for(await self._send_to_kafka(self._writer, events))
                return list(map(Acknowledgement, positions))
            body = b"[" + b",".join(message.value for _, message in events) + b"]"
            reply = await self.post("append", body, Page[Appended], timeout)
            return [Acknowledgement(appended.position, appended.masked) for appended in reply.items]

        acknowledgements = await self.retry(attempt, self.settings.timeout)
        self.erasure_count += sum(event.erases for event, _ in events)
        return acknowledgements

    @property
    def has_api(self) -> bool:
        """Whether the client knows the API's address. One that only writes to Kafka need not."""
        with suppress(InvalidInput):
            return bool(self.settings.url)
        return False

    async def request(
        self, route: str, params: dict[str, Any], reply_type: type[M], timeout: float | None = None
    ) -> M:
        """Posts to a route of the API, and returns its reply. `timeout` defaults to the client's."""

        async def attempt(seconds: float) -> M:
            body = orjson.dumps(params | {"timeout": min(seconds, MAX_WAIT_SECONDS)}, default=float)
            return await self.post(route, body, reply_type, seconds)

        timeout = self.settings.timeout if timeout is None else timeout
        return await self.retry(attempt, timeout, may_be_slow=route in _SLOW_ROUTES)

    async def retry(
        self, attempt: Callable[[float], Awaitable[T]], timeout: float, may_be_slow: bool = False
    ) -> T:
        """Calls `attempt` with the seconds that it may take, until it does not raise `Unavailable`.

        At first an attempt gets only a share of the timeout, so that a silent connection leaves time to try
        another. After one slow failure, or if the call `may_be_slow`, it gets all the time that is left.
        The pauses grow exponentially. `Halted` is raised at once, because waiting does not end it.
        """
        deadline, backoff = time.monotonic() + timeout, _FIRST_BACKOFF_SECONDS
        limit = timeout if may_be_slow else max(_FIRST_ATTEMPT_SHARE * timeout, _MIN_FIRST_ATTEMPT_SECONDS)
        while True:
            started = time.monotonic()
            try:
                return await attempt(min(limit, max(0.0, deadline - started)))
            except Halted:
                raise
            except Unavailable as error:
                if time.monotonic() - started > limit / 2:
                    limit = timeout  # the request, or the fold that it waits for, may just be slow
                jittered = backoff * random.uniform(0.5, 1)
                pause = error.retry_after_seconds if isinstance(error, _Throttled) else jittered
                if time.monotonic() + pause >= deadline:
                    raise Unavailable(str(error)) from error.__cause__
            await self.backend.sleep(pause)
            backoff = min(2 * backoff, _MAX_BACKOFF_SECONDS)

    def log_notices(self, notices: Sequence[str]) -> None:
        """Logs each of the server's notices as a warning, the first time that it comes."""
        for notice in notices:
            if notice not in self._logged_notices:
                self._logged_notices.add(notice)
                logging.getLogger("treemem").warning("%s", notice)

    async def close(self) -> None:
        """Closes the connections to the API and to Kafka. A later call opens them again."""
        await self.backend.close()
        if self._writer:
            await self.backend.call(self._writer.close)

    def _reset_if_forked(self) -> None:
        """Gives a forked child its own state. It must not use its parent's sockets, threads or claims."""
        if self._pid != os.getpid():
            self._reset_process_state()

    def _reset_process_state(self) -> None:
        kafka, keys = self.settings.kafka, GivenKey(self.settings.tenant_key)
        self._unanswered_claims: dict[str, str] = {}
        self._backend = self._backend_type()
        self._writer = KafkaWriter(kafka, self.settings.timeout, keys=keys) if kafka else None
        self._pid = os.getpid()

    async def _send_to_kafka(
        self, writer: KafkaWriter, events: Sequence[EncodedEvent]
    ) -> Future[list[Position]]:
        """Sends events past the API, after checking them against the client's token as the API would.

        If one event is refused, none is sent. The check stops mistakes and not attackers: whoever has the
        broker's credentials can write without a token.
        """
        if access := self.settings.access:
            access.require_unexpired()
            # A client has one tenant and one agent, so one event of each space and scope stands for the rest.
            for event in {(event.space, scope_needed(event)): event for event, _ in events}.values():
                access.require_may_append(event)
            if len(events) >= BULK_EVENTS:
                await self._pace(events)
        return await self._backend.call(partial(writer.send, [message for _, message in events]))

    async def _pace(self, events: Sequence[EncodedEvent]) -> None:
        """Lets the API hold a bulk write back for other tenants. If that fails, the write goes ahead."""
        if self.has_api and time.monotonic() >= self._pace_again_at:
            body = orjson.dumps({"spaces": list({event.space for event, _ in events})[:MAX_PACED_SPACES]})
            try:
                await self.post("pace", body, Paced, MAX_PACING_SECONDS)
            except TreememError:
                self._pace_again_at = time.monotonic() + _PAUSE_IN_PACING_SECONDS

    async def post(self, route: str, body: bytes, reply_type: type[M], timeout: float) -> M:
        """Makes one attempt at a request, and raises the error that a failure stands for."""
        with self._naming_a_silent_api():
            response = await self.backend.send(self._new_request(route, body, timeout))
        if response.status_code == 200:
            if reply_type is RawReply:
                return reply_type.model_validate(response.content)
            with suppress(ValidationError):
                return reply_type.model_validate_json(response.content)
        raise error_from_response(self.settings.url, response)

    async def open_events(
        self, route: str, body: bytes, timeout: float, silence_seconds: float
    ) -> EventStream:
        """Makes one attempt at a request for server-sent events. Reading them fails after a long silence."""
        request = self._new_request(route, body, timeout)
        with self._naming_a_silent_api():
            events = await self.backend.open_events(request)
            if events.response.headers.get("content-type", "").startswith("text/event-stream"):
                request.extensions["timeout"]["read"] = silence_seconds
                return events
            await events.read_body()
        raise error_from_response(self.settings.url, events.response)

    def _new_request(self, route: str, body: bytes, timeout: float) -> httpx.Request:
        headers = self.settings.headers
        if traceparent := tracing.current_traceparent():
            headers = headers | {tracing.TRACEPARENT: traceparent}
        request = httpx.Request("POST", f"{self.settings.url}/v1/{route}", content=body, headers=headers)
        request.extensions["timeout"] = httpx.Timeout(timeout + _GRACE_SECONDS).as_dict()
        return request

    @contextmanager
    def _naming_a_silent_api(self) -> Iterator[None]:
        """Turns a failure of the connection into `Unavailable`."""
        try:
            yield
        except httpx.RequestError as error:
            url, cause = self.settings.url, str(error) or type(error).__name__
            if url.startswith("http://127.0.0.1:"):
                cause += "; if it is the local stack's, see `treemem status`"
            raise Unavailable(f"the API at {without_credentials(url)} does not answer: {cause}") from error


def error_from_response(url: str, response: httpx.Response) -> TreememError:
    """Returns the error to raise for a response that is not the expected reply."""
    status = response.status_code
    try:
        problem = Problem.model_validate_json(response.read())
    except ValidationError:
        error_type = Unavailable if status in (429, 502, 503, 504) else TreememError
        return error_type(f"{without_credentials(url)} answered {status}, and not as treemem does")
    if (retry_after := response.headers.get("Retry-After", "")).isdecimal():
        return _Throttled(problem.message, int(retry_after))
    return from_code(problem.error, problem.message)


def without_credentials(url: str) -> str:
    """Returns the URL without its user name and password, so that a message can show it."""
    return str(httpx.URL(url).copy_with(userinfo=b""))
