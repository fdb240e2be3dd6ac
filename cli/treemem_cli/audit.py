"""Implements `audit`, which lists who wrote, erased, exported or changed a policy, across a tenant."""

from argparse import Namespace
from collections.abc import Iterator

from treemem_cli.output import print_json
from treemem_cli.tenant import tenant_of
from treemem_core import logs
from treemem_core.policies import POLICY_SET
from treemem_core.runtime import Runtime
from treemem_core.store import audit as audit_trail
from treemem_schemas.fields import to_time, validated


def audit(arguments: Namespace) -> None:
    """Prints the newest entries that match the filters, oldest first."""
    logs.configure("audit")
    tenant = tenant_of(arguments)
    filters = {name: getattr(arguments, name) for name in audit_trail.AuditFilter.model_fields}
    query = validated(audit_trail.AuditFilter, filters | {"tenant": tenant})
    with Runtime() as runtime:
        entries = []
        for home in runtime.on_each_home():
            with home.database.for_tenant(tenant).read() as connection:
                entries += audit_trail.entries(connection, query)
        entries = list(dict.fromkeys(entries))  # A partition that is being moved is in two databases.
        if query.action in (None, "policy"):
            entries += [entry for entry in _policy_changes(runtime, query.tenant) if _matches(entry, query)]
    entries = sorted(entries, key=lambda entry: entry.time)[-query.limit :]
    if arguments.json:
        print_json(entries)
    else:
        print("\n".join(map(_format_entry, entries)) or "Nothing found.")


def _format_entry(entry: audit_trail.AuditEntry) -> str:
    return (
        f"{entry.time:%F %T}  {entry.action:<7}{entry.type.split('.')[1]:<14}{entry.outcome:<10}"
        f"{entry.space or '*'}  token {entry.token_id or '-'}  agent {entry.agent or '-'}  "
        f"{entry.position or ''}"
    )


def _policy_changes(runtime: Runtime, tenant: str) -> Iterator[audit_trail.AuditEntry]:
    """Yields a tenant's changes of policy, which are in the control topic and not in the database."""
    events, _ = runtime.reader.read_control(0)
    for event in events:
        if event["type"] == POLICY_SET and (data := event["data"])["tenant"] == tenant:
            yield audit_trail.AuditEntry(
                time=to_time(data["time"]),
                action="policy",
                type=POLICY_SET,
                outcome="applied",
                space=data["space"],
                token_id=data["token_id"],
                agent=data["agent"],
            )


def _matches(entry: audit_trail.AuditEntry, query: audit_trail.AuditFilter) -> bool:
    """Tells whether a change of policy passes the filters. One for the whole tenant matches every space."""
    return (
        (entry.space is None or query.space in (None, entry.space))
        and query.token in (None, entry.token_id)
        and query.agent in (None, entry.agent)
        and (query.since is None or entry.time >= query.since)
        and (query.until is None or entry.time <= query.until)
    )
