"""Whose spaces an operator's command is about."""

import os
from argparse import Namespace

from treemem_schemas.fields import DEFAULT_TENANT


def tenant_of(arguments: Namespace) -> str:
    return arguments.tenant or os.environ.get("TREEMEM_TENANT") or DEFAULT_TENANT
