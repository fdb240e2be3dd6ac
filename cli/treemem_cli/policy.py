"""Implements `policy`, which shows or changes a space's policy."""

from argparse import Namespace
from typing import Any

import orjson

from treemem import InvalidInput, Memory
from treemem_cli.output import escape_controls, one_line, pluralise, print_json
from treemem_schemas.api import LATEST, PolicyChange

_TEXT_SETTINGS = ("timezone", "extract_instructions")


def policy(arguments: Namespace) -> None:
    """Makes the changes that the flags ask for, and prints the policy and what a dry run would archive."""
    settings: dict[str, Any] = dict.fromkeys(arguments.unset)
    settings.update(map(_parse_setting, arguments.set))
    with Memory(arguments.space) as memory:
        if settings or arguments.preset or arguments.dry_run:
            if arguments.dry_run:
                memory.tasks(after=LATEST)  # waits for the writes of earlier commands
            options: dict[str, Any] = {"tenant_wide": arguments.tenant_wide, "dry_run": arguments.dry_run}
            if reserved := settings.keys() & {"preset", *options}:
                raise InvalidInput(f"a policy has no setting {min(reserved)!r}; it has a flag of its own")
            change = memory.set_policy(arguments.preset, **options, **settings)
        elif arguments.tenant_wide:
            raise InvalidInput("--tenant-wide needs a change: give --set, --unset or --preset")
        else:
            change = PolicyChange(policy=memory.policy(), would_archive=[])
    if arguments.json:
        print_json(change)
        return
    for name, value in change.policy.model_dump().items():
        print(escape_controls(f"{name:<22}{orjson.dumps(value).decode()}"))
    if arguments.dry_run:
        print(f"\nNothing was changed. This would archive {pluralise(len(change.would_archive), 'node')}.")
        for candidate in change.would_archive:
            print(f"{candidate.node.id}  {candidate.reason:<15}{one_line(candidate.node.text)}")


def _parse_setting(assignment: str) -> tuple[str, Any]:
    """Splits NAME=VALUE. The value is JSON, unless the setting takes text."""
    name, equals, value = assignment.partition("=")
    if not equals:
        raise InvalidInput(f"--set takes NAME=VALUE, such as timezone=Asia/Shanghai, not {assignment!r}")
    if name not in _TEXT_SETTINGS and value in ("True", "False"):  # as Python spells them
        value = value.lower()
    try:
        return name, value if name in _TEXT_SETTINGS else orjson.loads(value)
    except orjson.JSONDecodeError:
        return name, value  # the API refuses it, and says what the setting takes
