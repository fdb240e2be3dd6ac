"""The routes of import and export."""

from fastapi import APIRouter

from treemem_core.runtime import Runtime


def add_transfer(router: APIRouter, runtime: Runtime) -> None:
    pass
