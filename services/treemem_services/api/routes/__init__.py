"""The API's routes, with a module for each family. A route and its logic live in the same module.

To add a read route, add a function to a module here, as `tasks.snapshots` shows. A new module needs only
`router = v1_router()`, and is found without being listed anywhere. A route's docstring becomes its
description in the OpenAPI document.
"""

import pkgutil
from importlib import import_module

from fastapi import APIRouter


def discover_routers() -> list[APIRouter]:
    """Returns the `router` of every module in this package that has one."""
    modules = [import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    return [module.router for module in modules if hasattr(module, "router")]
