"""`audit`."""

import os
from argparse import Namespace
from collections.abc import Iterator

from treemem_cli.output import print_json
from treemem_core import logs
from treemem_core.policies import POLICY_SET
from treemem_core.runtime import Runtime
from treemem_core.store import audit as trail
from treemem_schemas.fields import DEFAULT_TENANT, to_time, validated


def audit(arguments: Namespace) -> None:
    logs.configure("audit")
    tenant = arguments.tenant or os.environ.get("TREEMEM_TENANT") or DEFAULT_TENANT
    given = {name: getattr(arguments, name) for name in trail.Question.model_fields}
    question = validated(trail.Question, given | {"tenant": tenant})
    with Runtime() as runtime, runtime.database.of(tenant).read() as connection:
        acts = [*trail.acts(connection, question), *_policy_changes(runtime, question)]
    acts = sorted(acts, key=lambda act: act.time)[-question.limit :]
    if arguments.json:
        return print_json(acts)
    lines = [
        f"{act.time:%F %T}  {act.action:<7}{act.type.split('.')[1]:<14}{act.outcome:<10}{act.space or '*'}  "
        f"token {act.token_id or '-'}  agent {act.agent or '-'}  {act.position or ''}"
        for act in acts
    ]
    return print("\n".join(lines) or "Nothing found.")


def _policy_changes(runtime: Runtime, asked: trail.Question) -> Iterator[trail.Act]:
    """They are in the control topic. One for the whole tenant has no space."""
    for event in runtime.reader.control(0)[0] if asked.action in (None, "policy") else ():
        if event["type"] == POLICY_SET and (data := event["data"])["tenant"] == asked.tenant:
            act = trail.Act(
                to_time(data["time"]),
                "policy",
                POLICY_SET,
                "applied",
                data["space"],
                data["token_id"],
                data["agent"],
            )
            named = (
                (asked.space, act.space or asked.space),
                (asked.token, act.token_id),
                (asked.agent, act.agent),
            )
            if all(wanted in (None, found) for wanted, found in named) and (
                asked.since or act.time
            ) <= act.time <= (asked.until or act.time):
                yield act
