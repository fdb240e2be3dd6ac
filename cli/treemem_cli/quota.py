"""Implements `quota`, which sets tenants' quotas and shows what they use."""

from argparse import Namespace
from dataclasses import asdict, replace

from treemem_cli.options.tenants import NO_QUOTA
from treemem_cli.output import escape_controls, print_json
from treemem_cli.tenant import checked_tenant
from treemem_core import logs
from treemem_core.runtime import Runtime
from treemem_core.usage import measure
from treemem_events.control import QUOTA_SET, Quota
from treemem_schemas.errors import InvalidInput


def quota(arguments: Namespace) -> None:
    """Makes the changes that the flags ask for, and prints each quota beside its tenant's use."""
    given = {name: value for name in asdict(Quota()) if (value := getattr(arguments, name))}
    changes = {name: None if value == NO_QUOTA else value for name, value in given.items()}
    tenant = None if arguments.tenant is None else checked_tenant(arguments.tenant)
    if changes and not tenant:
        raise InvalidInput("say whose quota to change, with --tenant")
    logs.configure("quota")
    with Runtime() as runtime:
        runtime.settings.require("kafka", "database_url")
        runtime.reader.require_epoch()
        quotas = runtime.reader.control.state().quotas
        if tenant:
            quotas = {tenant: replace(quotas.get(tenant, Quota()), **changes)}
            if changes:
                runtime.topics.append_control(QUOTA_SET, {"tenant": tenant, **asdict(quotas[tenant])})
        usages = {name: measure(runtime, name) for name in sorted(quotas)}
    if arguments.json:
        print_json([{"tenant": name, "quota": quotas[name], "usage": usages[name]} for name in usages])
        return
    for name, usage in usages.items():
        for kind, limit in asdict(quotas[name]).items():
            bound = f"of {limit:,}" if limit else "with no quota"
            remark = ", which is over" if kind in usage.exceeded(quotas[name]) else ""
            print(
                escape_controls(f"{name}: {kind.replace('_', ' ')} {getattr(usage, kind):,} {bound}{remark}")
            )
    if not usages:
        print("No tenant has a quota.")
