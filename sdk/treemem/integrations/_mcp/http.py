"""Serves MCP over streamable HTTP. It keeps no sessions, so only its token ever identifies a caller."""

import httpx
from mcp.server import MCPServer
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from treemem.integrations._mcp.clients import TIMEOUT_SECONDS, bearer_token

PATH = "/mcp"
# `Host` is not checked: DNS rebinding gains nothing without a token, and a check would shut out a TLS proxy.
_SECURITY = TransportSecuritySettings(
    validate_host=False, allowed_origins=["http://127.0.0.1:*", "http://localhost:*", "http://[::1]:*"]
)


def create_app(server: MCPServer, api: httpx.AsyncClient) -> ASGIApp:
    """Returns an ASGI app that lets in only the requests whose token the API accepts at that moment."""
    mcp_app = server.streamable_http_app(
        streamable_http_path=PATH, stateless_http=True, json_response=True, transport_security=_SECURITY
    )

    async def authenticate(scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] != "lifespan":
            refusal = await _check_token(api, bearer_token(Headers(scope=scope).get("authorization", "")))
        await (refusal or mcp_app)(scope, receive, send)

    return authenticate


async def _check_token(api: httpx.AsyncClient, token: str) -> JSONResponse | None:
    """Asks the API about a token. Returns the response that refuses it, or `None` if it is valid."""
    if not (token and token.isascii() and token.isprintable()):
        return _error_response(401, "send a treemem token, in the header `Authorization: Bearer TOKEN`")
    try:
        # Appending no events needs a valid token, but no grant.
        reply = await api.post(
            "/v1/append", json=[], headers={"Authorization": f"Bearer {token}"}, timeout=TIMEOUT_SECONDS
        )
        if reply.status_code == 200:
            return None
        status = reply.status_code if reply.status_code in (401, 429) else 503
        return _error_response(status, reply.json()["message"])
    except (httpx.RequestError, ValueError, LookupError, TypeError):
        return _error_response(
            503, "treemem's API does not answer, so the token cannot be checked; try again"
        )


def _error_response(status: int, message: str) -> JSONResponse:
    if status == 401:
        challenge = {"WWW-Authenticate": 'Bearer realm="treemem"'}
        return JSONResponse({"error": "unauthorized", "message": message}, status, challenge)
    return JSONResponse({"error": "unavailable", "message": message}, status, {"Retry-After": "1"})
