"""`audit`."""

import os
from argparse import Namespace

from treemem_cli.output import print_json
from treemem_core import logs
from treemem_core.runtime import Runtime
from treemem_core.store import audit as trail
from treemem_schemas.fields import DEFAULT_TENANT, validated


def audit(arguments: Namespace) -> None:
    logs.configure("audit")
    tenant = arguments.tenant or os.environ.get("TREEMEM_TENANT") or DEFAULT_TENANT
    given = {name: getattr(arguments, name) for name in trail.Question.model_fields}
    question = validated(trail.Question, given | {"tenant": tenant})
    with Runtime() as runtime, runtime.database.of(tenant).read() as connection:
        acts = trail.acts(connection, question)
    if arguments.json:
        return print_json(acts)
    lines = [
        f"{act.time:%F %T}  {act.action:<7}{act.type.split('.')[1]:<14}{act.outcome:<10}{act.space}  "
        f"token {act.token_id or '-'}  agent {act.agent or '-'}  {act.position}"
        for act in acts
    ]
    return print("\n".join(lines) or "Nothing found.")
