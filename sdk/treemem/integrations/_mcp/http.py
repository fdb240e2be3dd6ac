"""Streamable HTTP. It keeps no sessions, so nothing but its own token ever identifies a caller."""

import httpx
from mcp.server import MCPServer
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from treemem.integrations._mcp.callers import TIMEOUT_SECONDS, bearer

PATH = "/mcp"
# A rebound name gains nothing without a token, and checking `Host` would shut out a TLS proxy.
_SECURITY = TransportSecuritySettings(
    validate_host=False, allowed_origins=["http://127.0.0.1:*", "http://localhost:*", "http://[::1]:*"]
)


def application(server: MCPServer, api: httpx.AsyncClient) -> ASGIApp:
    """Lets in only the requests whose token the API accepts at that moment."""
    inner = server.streamable_http_app(
        streamable_http_path=PATH, stateless_http=True, json_response=True, transport_security=_SECURITY
    )

    async def gate(scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] != "lifespan":
            refusal = await _refusal(api, bearer(Headers(scope=scope).get("authorization", "")))
        await (refusal or inner)(scope, receive, send)

    return gate


async def _refusal(api: httpx.AsyncClient, token: str) -> JSONResponse | None:
    if not (token and token.isascii() and token.isprintable()):
        return _problem(401, "send a treemem token, in the header `Authorization: Bearer TOKEN`")
    try:
        # To append nothing takes a good token, and no grant.
        answer = await api.post(
            "/v1/append", json=[], headers={"Authorization": f"Bearer {token}"}, timeout=TIMEOUT_SECONDS
        )
        if answer.status_code == 200:
            return None
        return _problem(
            answer.status_code if answer.status_code in (401, 429) else 503, answer.json()["message"]
        )
    except (httpx.RequestError, ValueError, LookupError, TypeError):
        return _problem(503, "treemem's API does not answer, so the token cannot be checked; try again")


def _problem(status: int, message: str) -> JSONResponse:
    if status == 401:
        challenge = {"WWW-Authenticate": 'Bearer realm="treemem"'}
        return JSONResponse({"error": "unauthorized", "message": message}, status, challenge)
    return JSONResponse({"error": "unavailable", "message": message}, status, {"Retry-After": "1"})
