"""`audit`."""

from argparse import Namespace
from collections.abc import Iterator

from treemem_cli.output import print_json
from treemem_cli.tenant import tenant_of
from treemem_core import logs
from treemem_core.policies import POLICY_SET
from treemem_core.runtime import Runtime
from treemem_core.store import audit as trail
from treemem_schemas.fields import to_time, validated


def audit(arguments: Namespace) -> None:
    logs.configure("audit")
    tenant = tenant_of(arguments)
    given = {name: getattr(arguments, name) for name in trail.Question.model_fields}
    question = validated(trail.Question, given | {"tenant": tenant})
    with Runtime() as runtime:
        with runtime.database.of(tenant).read() as connection:
            acts = trail.acts(connection, question)
        acts += _policy_changes(runtime, question)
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
    for event in runtime.reader.read_control(0)[0] if asked.action in (None, "policy") else ():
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
            if _is_asked_for(act, asked):
                yield act


def _is_asked_for(act: trail.Act, asked: trail.Question) -> bool:
    return (
        (act.space is None or asked.space in (None, act.space))
        and asked.token in (None, act.token_id)
        and asked.agent in (None, act.agent)
        and (asked.since is None or act.time >= asked.since)
        and (asked.until is None or act.time <= asked.until)
    )
