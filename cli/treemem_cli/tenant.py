"""Decides which tenant an operator's command applies to."""

import os
from argparse import Namespace

from treemem_schemas.fields import DEFAULT_TENANT, Model, Tenant, validated


class _TenantArgument(Model):
    """Validates the name of a tenant."""

    tenant: Tenant


def tenant_of(arguments: Namespace) -> str:
    """Returns `--tenant`, or else `TREEMEM_TENANT`, or else the default tenant."""
    return arguments.tenant or os.environ.get("TREEMEM_TENANT") or DEFAULT_TENANT


def checked_tenant(name: str) -> str:
    """Returns a name, or raises `InvalidInput` if no tenant could have it."""
    return validated(_TenantArgument, {"tenant": name}).tenant
