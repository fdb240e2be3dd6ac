"""Turns errors into HTTP replies of the form `{"error": code, "message": cause}`."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from treemem_schemas import errors
from treemem_schemas.access import Forbidden
from treemem_schemas.api import Problem
from treemem_services.quotas.enforcer import OverRate

# The first match wins, so a subclass comes before its base.
_STATUS_BY_ERROR: dict[type[errors.TreememError], int] = {
    errors.InvalidInput: 422,
    errors.NotFound: 404,
    errors.Conflict: 409,
    Forbidden: 403,
    errors.Unauthorized: 401,
    OverRate: 429,
    errors.Unavailable: 503,
}
_HEADERS_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


def error_response(error: errors.TreememError, status: int | None = None) -> Response:
    """Returns the reply for an error. Unless `status` is given, the error's class decides it."""
    if status is None:
        status = next((code for kind, code in _STATUS_BY_ERROR.items() if isinstance(error, kind)), 500)
    # A message may quote a name from the request, which need not be valid Unicode.
    message = str(error).encode(errors="backslashreplace").decode()
    body = Problem(error=error.code, message=message).model_dump_json()
    headers = _HEADERS_BY_STATUS.get(status)
    if isinstance(error, OverRate):
        headers = {"Retry-After": str(error.retry_after_seconds)}
    return Response(body, status, headers, "application/json")


def add_error_handlers(app: FastAPI) -> None:
    """Makes treemem's errors, validation errors and FastAPI's own errors all answer in the same form."""

    @app.exception_handler(errors.TreememError)
    async def on_treemem_error(_: Request, error: errors.TreememError) -> Response:
        return error_response(error)

    @app.exception_handler(RequestValidationError)
    async def on_invalid_request(_: Request, error: RequestValidationError) -> Response:
        return error_response(errors.from_validation(error.errors()))

    @app.exception_handler(HTTPException)
    async def on_http_error(request: Request, error: HTTPException) -> Response:
        """Handles a body that cannot be parsed, an unknown path and a wrong method."""
        if error.status_code == 400:
            return error_response(errors.InvalidInput("the body is not JSON in UTF-8, or is nested too deep"))
        cause = f"{error.detail}: {request.method} {request.url.path[:100]}; /openapi.json lists the routes"
        response = error_response(errors.InvalidInput(cause), error.status_code)
        response.headers.update(error.headers or {})
        return response
