"""Takes a valid request of the busiest routes straight to its function.

FastAPI's routing and dependencies would add a tenth to a write or a recall. It still describes those routes,
and answers every request that is not valid, so the errors are the same.
"""

import json
from inspect import signature

from fastapi import APIRouter, Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from treemem_schemas.errors import TreememError
from treemem_services.api.problems import problem

_BUSIEST = ("/v1/append", "/v1/recall", "/v1/context", "/v1/resume", "/v1/get", "/v1/outcome")


class Shortcut:
    """Goes behind the gate, which hands on a body in one piece. A function takes that, and the caller."""

    def __init__(self, app: ASGIApp, router: APIRouter) -> None:
        self._app = app
        self._routes = {
            route.path: (
                route,
                TypeAdapter(next(iter(signature(route.endpoint).parameters.values())).annotation),
            )
            for route in router.routes
            if isinstance(route, APIRoute) and route.path in _BUSIEST
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or scope["path"] not in self._routes:
            return await self._app(scope, receive, send)
        (route, body), unread = self._routes[scope["path"]], [await receive()]

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        try:
            request = body.validate_python(json.loads(unread[0]["body"]))
        except (ValueError, RecursionError):
            return await self._app(scope, again, send)
        scope["route"] = route
        try:
            answer = await route.endpoint(request, scope["state"]["access"])
            response = Response(answer.__pydantic_serializer__.to_json(answer), media_type="application/json")
        except TreememError as error:
            response = problem(error)
        return await response(scope, receive, send)
