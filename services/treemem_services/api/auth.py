"""Checks the token, the rate and the size of every request under /v1, before its body is parsed."""

import logging
import time
from collections import Counter
from typing import Annotated

from fastapi import Depends, Request, Response
from fastapi.security import HTTPBearer
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from treemem_core import metrics
from treemem_events import tracing
from treemem_schemas.access import Access
from treemem_schemas.attachments import max_base64_chars
from treemem_schemas.errors import InvalidInput, TreememError, Unauthorized, Unavailable
from treemem_schemas.limits import KIB, Limits
from treemem_services.api.problems import error_response
from treemem_services.revocations import Revocations
from treemem_services.tokens import Tokens

# The room in an upload for its fields other than the Base64 text.
_ATTACHMENT_FIELDS_BYTES = 16 * KIB
log = logging.getLogger(__name__)

BearerScheme = Annotated[object, Depends(HTTPBearer(auto_error=False))]
"""Only tells the OpenAPI document that a route needs a token. `AuthMiddleware` does the checking."""


async def _access(request: Request, _: BearerScheme) -> Access:
    access: Access = request.state.access
    return access


Caller = Annotated[Access, Depends(_access)]
"""A route's argument of this type receives the claims of the request's verified token."""


class AuthMiddleware:
    """Refuses a request whose token is bad (401), whose body is too large (413) or that is over a rate (429).

    It also times and traces every request under /v1, and answers an unexpected exception with status 500.
    Whether the token's grants cover a space is for each route to check.
    """

    def __init__(self, app: ASGIApp, tokens: Tokens, revocations: Revocations, limits: Limits) -> None:
        self._app = app
        self._tokens = tokens
        self._revocations = revocations
        self._limits = limits
        # A fixed-window rate limiter: the requests of each token and tenant in the current second.
        self._window = 0
        self._request_counts: Counter[tuple[str, str]] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith("/v1/"):
            await self._app(scope, receive, send)
            return
        started = time.perf_counter()
        status = 0  # until a reply has begun

        async def send_and_record_status(message: Message) -> None:
            nonlocal status
            if "status" in message:  # The rest of the reply is not timed, since a stream has no end.
                status = message["status"]
                seconds = time.perf_counter() - started
                metrics.REQUEST_SECONDS.labels(_route_label(scope), status).observe(seconds)
            await send(message)

        request = Request(scope, receive)
        try:
            with tracing.span("treemem.api", {}, parent=request.headers.get(tracing.TRACEPARENT)):
                await self._handle(request, send_and_record_status)
                tracing.annotate({"http.route": _route_label(scope), "http.response.status_code": status})
        except ClientDisconnect:
            return
        except Exception as error:
            log.exception("a request failed", extra={"route": _route_label(scope)})
            if not status:
                failure = TreememError(f"the server failed with {type(error).__name__}; its log says where")
                await error_response(failure)(scope, receive, send_and_record_status)

    async def _handle(self, request: Request, send: Send) -> None:
        """Sends a refusal, or passes the request on to the application with its body in one piece."""
        scope = request.scope
        if refusal := self._authenticate(request) or self._limit_rate(request.state.access):
            await refusal(scope, request.receive, send)
            return
        try:
            unread = [{"type": "http.request", "body": await self._read_body(request)}]
        except InvalidInput as error:
            await error_response(error, 413)(scope, request.receive, send)
            return

        async def receive() -> Message:
            return unread.pop() if unread else await request.receive()

        # Every body is JSON, even when `curl -d` labels it as a form.
        other_headers = [header for header in scope["headers"] if header[0] != b"content-type"]
        scope["headers"] = [*other_headers, (b"content-type", b"application/json")]
        await self._app(scope, receive, send)

    def _authenticate(self, request: Request) -> Response | None:
        """Puts the token's claims in `request.state.access`, or returns the reply that refuses the token."""
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        try:
            if scheme.lower() != "bearer":
                raise Unauthorized("no token was sent; add the header `Authorization: Bearer TOKEN`")
            request.state.access = self._tokens.check(token.strip())
            self._revocations.check(request.state.access)
        except TreememError as error:
            return error_response(error)
        return None

    def _limit_rate(self, access: Access) -> Response | None:
        """Counts a request, and returns the reply that refuses it if its token or tenant is over its rate.

        A request that is refused for the token's rate does not count against the tenant's.
        """
        if (second := _current_second()) != self._window:
            self._window, self._request_counts = second, Counter()
        token_setting = "its own rate" if access.rate else Limits.variable("requests_per_second")
        tenant_setting = Limits.variable("tenant_requests_per_second")
        for kind, name, limit, setting in (
            ("token", access.jti, access.rate or self._limits.requests_per_second, token_setting),
            ("tenant", access.tenant, self._limits.tenant_requests_per_second, tenant_setting),
        ):
            self._request_counts[kind, name] += 1
            if self._request_counts[kind, name] > limit:
                error = Unavailable(f"this {kind} is over {limit} requests a second ({setting})")
                return error_response(error, 429)
        return None

    async def _read_body(self, request: Request) -> bytes:
        """Returns the whole body. Raises `InvalidInput` as soon as it is known to be over a limit."""
        is_attachment = request.scope["path"] == "/v1/add_attachment"
        check_size = self._check_attachment_size if is_attachment else self._check_request_size
        check_size(int(request.headers.get("content-length", 0)), "")
        received = bytearray()
        async for chunk in request.stream():
            received += chunk
            check_size(len(received), ", so far,")
        body = bytes(received)
        self._limits.check_values(body)
        return body

    def _check_request_size(self, size: int, remark: str) -> None:
        self._limits.check("request_bytes", f"the size of the request in bytes{remark}", size)

    def _check_attachment_size(self, size: int, remark: str) -> None:
        """Refuses a body that is too large for any attachment within the limit. The route checks the rest."""
        if size > max_base64_chars(self._limits) + _ATTACHMENT_FIELDS_BYTES:
            self._limits.check(
                "attachment_bytes", f"the size of an attachment in bytes{remark}", size * 3 // 4
            )


def _current_second() -> int:
    return int(time.monotonic())


def _route_label(scope: Scope) -> str:
    """Returns the matched route's path. The path as sent would let a caller create any number of labels."""
    return str(getattr(scope.get("route"), "path", "none"))
