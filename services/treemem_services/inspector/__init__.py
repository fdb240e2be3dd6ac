"""The inspector: a page, and the routes that it alone needs."""

from fastapi import APIRouter, FastAPI

from treemem_core.runtime import Runtime


def add_inspector(app: FastAPI, router: APIRouter, runtime: Runtime) -> None:
    pass
