"""Decides which tenant an operator's command applies to."""

import os
from argparse import Namespace

from treemem_schemas.fields import DEFAULT_TENANT


def tenant_of(arguments: Namespace) -> str:
    """Returns `--tenant`, or else `TREEMEM_TENANT`, or else the default tenant."""
    return arguments.tenant or os.environ.get("TREEMEM_TENANT") or DEFAULT_TENANT
