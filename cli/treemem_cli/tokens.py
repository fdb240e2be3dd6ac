"""`token create`."""

import re
from argparse import Namespace
from datetime import timedelta

from treemem_core.settings import Settings
from treemem_schemas.errors import InvalidInput
from treemem_services.tokens import DEFAULT_GRANTS, Tokens

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def create(arguments: Namespace) -> None:
    grants: dict[str, list[str]] = {}
    for grant in arguments.grant or ():
        pattern, _, scopes = grant.rpartition("=")
        if not pattern:
            raise InvalidInput(f"a grant looks like 'team-*=read,write', not {grant!r}")
        grants.setdefault(pattern, []).extend(scope.strip() for scope in scopes.split(","))
    lifetime = None if arguments.expires is None else _lifetime(arguments.expires)
    print(
        Tokens(Settings.from_env()).issue(
            arguments.tenant, grants or DEFAULT_GRANTS, arguments.agent, lifetime
        )
    )


def _lifetime(text: str) -> timedelta:
    if not (found := re.fullmatch(r"([1-9][0-9]{0,5})([smhd])", text)):
        raise InvalidInput(f"--expires looks like 30d, 12h, 15m or 90s, not {text!r}")
    return timedelta(**{_UNITS[found[2]]: int(found[1])})
