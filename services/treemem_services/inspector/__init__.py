"""The inspector: a page, and the routes that it alone needs."""

from fastapi import APIRouter, FastAPI

from treemem_core.runtime import Runtime
from treemem_services.inspector.lag import add_lag
from treemem_services.inspector.outline import add_outline
from treemem_services.inspector.page import add_page


def add_inspector(app: FastAPI, router: APIRouter, runtime: Runtime) -> None:
    add_page(app)
    add_outline(router, runtime)
    add_lag(router, runtime)
