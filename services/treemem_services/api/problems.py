"""Errors as responses: `{"error": code, "message": cause}`."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from treemem_schemas import errors
from treemem_schemas.access import Forbidden
from treemem_schemas.api.common import Problem

_STATUS: dict[type[errors.TreememError], int] = {
    errors.InvalidInput: 422,
    errors.NotFound: 404,
    errors.Conflict: 409,
    Forbidden: 403,
    errors.Unauthorized: 401,
    errors.Unavailable: 503,
}


def problem(error: errors.TreememError, status: int | None = None) -> Response:
    status = status or next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 500)
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(status)
    # A message may quote a name from the request, which need not be valid Unicode.
    message = str(error).encode(errors="backslashreplace").decode()
    body = Problem(error=error.code, message=message).model_dump_json()
    return Response(body, status, headers, "application/json")


def answer_errors(app: FastAPI) -> None:
    @app.exception_handler(errors.TreememError)
    async def _ours(_: Request, error: errors.TreememError) -> Response:
        return problem(error)

    @app.exception_handler(RequestValidationError)
    async def _invalid(_: Request, error: RequestValidationError) -> Response:
        return problem(errors.from_validation(error.errors()))

    @app.exception_handler(HTTPException)
    async def _unrouted(request: Request, error: HTTPException) -> Response:
        if error.status_code == 400:
            return problem(errors.InvalidInput("the body is not JSON in UTF-8, or is nested too deep"))
        cause = f"{error.detail}: {request.method} {request.url.path[:100]}; /openapi.json lists the routes"
        response = problem(errors.InvalidInput(cause), error.status_code)
        response.headers.update(error.headers or {})
        return response
