"""Shapes the OpenAPI document so that the types which are generated from it are right."""

import json
from functools import cache
from typing import Any

from fastapi import FastAPI

_Json = dict[str, Any]


def inline_request_schemas(app: FastAPI) -> None:
    """Makes the app's OpenAPI document spell out each request's schema in its route.

    A generator cannot tell whether a named schema is a request or a reply. So openapi-typescript takes each
    of its fields that has a default to be always there, and a caller would have to send them all.
    """
    generate = app.openapi
    app.openapi = cache(lambda: _with_inline_requests(generate()))  # type: ignore[method-assign]


def _with_inline_requests(document: _Json) -> _Json:
    """Replaces the reference in each request's body with its schema, and drops the names left unused."""
    schemas, inlined = document["components"]["schemas"], set()
    for operations in document["paths"].values():
        for operation in operations.values():
            for body in operation.get("requestBody", {}).get("content", {}).values():
                if reference := body["schema"].get("$ref"):
                    body["schema"] = schemas[reference.rpartition("/")[2]]
                    inlined.add(reference)
    text = json.dumps(document)
    for reference in inlined:
        if json.dumps(reference) not in text:
            del schemas[reference.rpartition("/")[2]]
    return document
