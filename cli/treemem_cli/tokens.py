"""`token create`, `list` and `revoke`."""

import re
import sys
from argparse import Namespace
from datetime import UTC, datetime, timedelta
from typing import Any

from treemem_cli.output import print_json, print_progress
from treemem_core.runtime import Runtime
from treemem_schemas.errors import InvalidInput, NotFound
from treemem_schemas.fields import to_time
from treemem_services.revocations import Revocations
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
    with Runtime() as runtime:
        tokens = Tokens(runtime.settings)
        token = tokens.issue(
            arguments.tenant, grants or DEFAULT_GRANTS, arguments.agent, lifetime, arguments.rate
        )
        if runtime.settings.kafka or runtime.settings.embedded_log:
            Revocations(runtime.reader, runtime.topics).record(tokens.read(token))
        else:
            print_progress("TREEMEM_KAFKA is not set, so `token list` will not show this token.")
    print(token)


def list_(arguments: Namespace) -> None:
    with Runtime() as runtime:
        known = Revocations(runtime.reader, runtime.topics).refresh()
    tokens = [
        token | {"revoked": known.revoked.get(id)}
        for id, token in known.issued.items()
        if arguments.tenant in (None, token["tenant"])
    ]
    if arguments.json:
        return print_json(tokens)
    return print("\n".join(map(_line, tokens)) or "No tokens.")


def revoke(arguments: Namespace) -> None:
    given = sys.stdin.readline().strip() if arguments.token == "-" else arguments.token
    with Runtime() as runtime:
        known = Revocations(runtime.reader, runtime.topics).refresh()
        if "." in given:
            given = Tokens(runtime.settings).read(given).jti
        elif given not in known.issued and not arguments.unlisted:
            raise NotFound(f"`token list` has no id {given[:40]!r}; give the token itself, or add --unlisted")
        known.revoke(given)
    print(f"Revoked {given}. Each API refuses it within a few seconds.")


def _line(token: dict[str, Any]) -> str:
    expires = token["expires"] and to_time(token["expires"])
    state = (
        "revoked" if token["revoked"] else "expired" if expires and expires <= datetime.now(UTC) else "valid"
    )
    grants = " ".join(f"{pattern}={','.join(scopes)}" for pattern, scopes in token["grants"].items())
    notes: list[Any] = [
        grants,
        token["agent"] and f"as {token['agent']}",
        expires and f"until {expires:%F %R}",
    ]
    return "  ".join(filter(None, [token["id"], f"{state:<7}", token["tenant"], *notes]))


def _lifetime(text: str) -> timedelta:
    if not (found := re.fullmatch(r"([1-9][0-9]{0,5})([smhd])", text)):
        raise InvalidInput(f"--expires looks like 30d, 12h, 15m or 90s, not {text!r}")
    return timedelta(**{_UNITS[found[2]]: int(found[1])})
