"""The connections that a client and its space handles share, and the retries over them."""

import logging
import os
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, TypeVar

import httpx
import orjson
from pydantic import BaseModel, ValidationError

from treemem._positions import Positions
from treemem._settings import Settings
from treemem._waiting import Waiting
from treemem_events.codec import Message
from treemem_events.kafka.writer import KafkaWriter
from treemem_schemas.api.common import MAX_WAIT_SECONDS, Page, Problem
from treemem_schemas.api.journal import Appended
from treemem_schemas.errors import Halted, TreememError, Unavailable, from_code
from treemem_schemas.position import Position

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)
Sending = tuple[KafkaWriter, Future[list[Position]]]
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0
# Lets the API's own account of a time-out arrive before the client gives up on it.
_GRACE_SECONDS = 2.0
_parsed = lru_cache(maxsize=256)(httpx.URL)


class _Throttled(Unavailable):
    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class Transport:
    def __init__(self, settings: Settings, waiting: type[Waiting]) -> None:
        self.settings = settings
        self.positions = Positions()
        self._announced: set[str] = set()
        self._kind = waiting
        self._open()

    @property
    def waiting(self) -> Waiting:
        self._notice_fork()
        return self._waiting

    @property
    def unanswered_claims(self) -> dict[str, str]:
        """The attempts of claims whose caller never learnt whether they won."""
        self._notice_fork()
        return self._unanswered

    async def begin(self, messages: Sequence[Message]) -> Sending | None:
        """Hands messages to Kafka, if that can be done at once, for `append` to finish."""
        waiting = self.waiting
        with suppress(TreememError):
            if self._writer and self._writer.connected:
                return self._writer, await waiting.call(partial(self._writer.send, messages))
        return None

    async def append(self, messages: Sequence[Message], begun: Sending | None = None) -> list[Position]:
        """Every attempt sends the same event ids, so the fold applies each once."""
        waiting = self.waiting
        first = [begun[1]] if begun and begun[0] is self._writer else []  # a fork has a writer of its own

        async def attempt(seconds: float) -> list[Position]:
            if first:
                return await waiting.result(first.pop())
            if self._writer:
                return await waiting.result(await waiting.call(partial(self._writer.send, messages)))
            body = b"[" + b",".join(message.value for message in messages) + b"]"
            return [
                item.position for item in (await self._post("append", body, Page[Appended], seconds)).items
            ]

        return await self._persist(attempt, self.settings.given.timeout)

    async def ask(self, route: str, request: dict[str, Any], answer: type[M], timeout: float | None) -> M:
        async def attempt(seconds: float) -> M:
            body = orjson.dumps(request | {"timeout": min(seconds, MAX_WAIT_SECONDS)}, default=float)
            return await self._post(route, body, answer, seconds)

        return await self._persist(attempt, self.settings.given.timeout if timeout is None else timeout)

    def announce(self, notices: Sequence[str]) -> None:
        """Logs each of the server's notices once."""
        for notice in notices:
            if notice not in self._announced:
                self._announced.add(notice)
                logging.getLogger("treemem").warning("%s", notice)

    async def close(self) -> None:
        waiting = self.waiting
        await waiting.close()
        if self._writer:
            await waiting.call(self._writer.close)

    def _notice_fork(self) -> None:
        """The parent's sockets and threads are of no use to a child, which must not win its claims either."""
        if self._pid != os.getpid():
            self._open()

    def _open(self) -> None:
        kafka = self.settings.given.kafka
        self._unanswered: dict[str, str] = {}
        self._waiting = self._kind()
        self._writer = KafkaWriter(kafka, self.settings.given.timeout) if kafka else None
        self._pid = os.getpid()

    async def _persist(self, attempt: Callable[[float], Awaitable[T]], timeout: float) -> T:
        deadline, pause = time.monotonic() + timeout, _FIRST_PAUSE
        while True:
            try:
                return await attempt(max(0.0, deadline - time.monotonic()))
            except Halted:
                raise
            except Unavailable as error:
                rest = error.seconds if isinstance(error, _Throttled) else pause * random.uniform(0.5, 1)
                if time.monotonic() + rest >= deadline:
                    raise Unavailable(str(error)) from error.__cause__
            await self.waiting.sleep(rest)
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def _post(self, route: str, body: bytes, answer: type[M], seconds: float) -> M:
        url = self.settings.url
        patience = {"timeout": httpx.Timeout(seconds + _GRACE_SECONDS).as_dict()}
        request = httpx.Request(
            "POST",
            _parsed(f"{url}/v1/{route}"),
            content=body,
            headers=self.settings.headers,
            extensions=patience,
        )
        try:
            response = await self.waiting.send(request)
        except httpx.RequestError as error:
            cause = str(error) or type(error).__name__
            hint = "; if it is the local stack's, see `treemem status`" * url.startswith("http://127.0.0.1:")
            raise Unavailable(f"the API at {shown(url)} does not answer: {cause}{hint}") from error
        if response.status_code == 200:
            with suppress(ValidationError):
                return answer.model_validate_json(response.content)
        raise refusal(url, response)


def refusal(url: str, response: httpx.Response) -> TreememError:
    try:
        problem = Problem.model_validate_json(response.read())
    except ValidationError:
        kind = Unavailable if response.status_code in (429, 502, 503, 504) else TreememError
        return kind(f"{shown(url)} answered {response.status_code}, and not as treemem does")
    if (after := response.headers.get("Retry-After", "")).isdecimal():
        return _Throttled(problem.message, int(after))
    return from_code(problem.error, problem.message)


def shown(url: str) -> str:
    return str(httpx.URL(url).copy_with(userinfo=b""))
