"""What every request under /v1 passes before its body is parsed: its token, its rate and its size."""

import logging
import time
from collections import Counter
from typing import Annotated

from fastapi import Depends, Request, Response
from fastapi.security import HTTPBearer
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from treemem_core import metrics
from treemem_schemas.access import Access
from treemem_schemas.errors import InvalidInput, TreememError, Unauthorized, Unavailable
from treemem_schemas.limits import Limits
from treemem_services.api.problems import problem
from treemem_services.revocations import Revocations
from treemem_services.tokens import Tokens

log = logging.getLogger(__name__)


async def _access(request: Request, _: Annotated[object, Depends(HTTPBearer(auto_error=False))]) -> Access:
    access: Access = request.state.access
    return access


Caller = Annotated[Access, Depends(_access)]


class AuthMiddleware:
    def __init__(self, app: ASGIApp, tokens: Tokens, revocations: Revocations, limits: Limits) -> None:
        self._app, self._tokens, self._revocations, self._limits = app, tokens, revocations, limits
        self._second = 0
        self._requests: Counter[tuple[str, str]] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith("/v1/"):
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 0

        async def send_and_note(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._admit(Request(scope, receive), send_and_note)
        except ClientDisconnect:
            return None
        except Exception as error:
            log.exception("a request failed", extra={"route": _route(scope)})
            if not status:
                failure = TreememError(f"the server failed with {type(error).__name__}; its log says where")
                await problem(failure)(scope, receive, send_and_note)
        return metrics.REQUEST_SECONDS.labels(_route(scope), status).observe(time.perf_counter() - started)

    async def _admit(self, request: Request, send: Send) -> None:
        scope = request.scope
        body = self._refusal(request) or await self._body(request)
        if isinstance(body, Response):
            return await body(scope, request.receive, send)
        unread = [{"type": "http.request", "body": body}]

        async def receive() -> Message:
            return unread.pop() if unread else await request.receive()

        # Every body is JSON, also when `curl -d` calls it a form.
        others = [header for header in scope["headers"] if header[0] != b"content-type"]
        scope["headers"] = [*others, (b"content-type", b"application/json")]
        return await self._app(scope, receive, send)

    def _refusal(self, request: Request) -> Response | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return problem(Unauthorized("no token was sent; add the header `Authorization: Bearer TOKEN`"))
        try:
            access = request.state.access = self._tokens.check(token.strip())
            self._revocations.check(access)
        except TreememError as error:
            return problem(error)
        return self._throttled(access)

    def _throttled(self, access: Access) -> Response | None:
        """What a token sends beyond its own rate does not count against its tenant's."""
        if (second := _second()) != self._second:
            self._second, self._requests = second, Counter()
        own = "its own rate" if access.rate else Limits.variable("requests_per_second")
        shared = Limits.variable("tenant_requests_per_second")
        for who, name, most, limit in (
            ("token", access.jti, access.rate or self._limits.requests_per_second, own),
            ("tenant", access.tenant, self._limits.tenant_requests_per_second, shared),
        ):
            self._requests[who, name] += 1
            if self._requests[who, name] > most:
                return problem(Unavailable(f"this {who} is over {most} requests a second ({limit})"), 429)
        return None

    async def _body(self, request: Request) -> bytes | Response:
        body = bytearray()
        what = "the size of the request in bytes"
        try:
            self._limits.check("request_bytes", what, int(request.headers.get("content-length", 0)))
            async for chunk in request.stream():
                body += chunk
                self._limits.check("request_bytes", f"{what}, so far,", len(body))
            self._limits.check_values(whole := bytes(body))
        except InvalidInput as error:
            return problem(error, 413)
        return whole


def _second() -> int:
    return int(time.monotonic())


def _route(scope: Scope) -> str:
    """Never the path as sent, which would let a caller mint labels."""
    return str(getattr(scope.get("route"), "path", "none"))
