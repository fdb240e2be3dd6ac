"""Implements `token create`, `token list` and `token revoke`."""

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

_DURATION_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def create(arguments: Namespace) -> None:
    """Signs a new token and prints it. If a log is configured, records it there for `token list`."""
    grants: dict[str, list[str]] = {}
    for grant in arguments.grant or ():
        pattern, _, scopes = grant.rpartition("=")
        if not pattern:
            raise InvalidInput(f"a grant looks like 'team-*=read,write', not {grant!r}")
        grants.setdefault(pattern, []).extend(scope.strip() for scope in scopes.split(","))
    lifetime = None if arguments.expires is None else _parse_lifetime(arguments.expires)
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
    """Prints the id, state and grants of each recorded token. The tokens themselves are not stored."""
    with Runtime() as runtime:
        revocations = Revocations(runtime.reader, runtime.topics).refresh()
    tokens = [
        token | {"revoked": revocations.revoked.get(token_id)}
        for token_id, token in revocations.issued.items()
        if arguments.tenant in (None, token["tenant"])
    ]
    if arguments.json:
        print_json(tokens)
    else:
        print("\n".join(map(_format_token, tokens)) or "No tokens.")


def revoke(arguments: Namespace) -> None:
    """Revokes a token, which is given whole or by its id."""
    token_or_id = sys.stdin.readline().strip() if arguments.token == "-" else arguments.token
    with Runtime() as runtime:
        revocations = Revocations(runtime.reader, runtime.topics).refresh()
        is_whole_token = "." in token_or_id  # a JWT has dots, and an id has none
        token_id = Tokens(runtime.settings).read(token_or_id).jti if is_whole_token else token_or_id
        if not (is_whole_token or token_id in revocations.issued or arguments.unlisted):
            raise NotFound(
                f"`token list` has no id {token_id[:40]!r}; give the token itself, or add --unlisted"
            )
        revocations.revoke(token_id)
    print(f"Revoked {token_id}. Each API refuses it within a few seconds.")


def _format_token(token: dict[str, Any]) -> str:
    """Returns one line of `token list`."""
    expires = to_time(token["expires"]) if token["expires"] else None
    state = "expired" if expires and expires <= datetime.now(UTC) else "valid"
    if token["revoked"]:
        state = "revoked"
    grants = " ".join(f"{pattern}={','.join(scopes)}" for pattern, scopes in token["grants"].items())
    columns = [token["id"], f"{state:<7}", token["tenant"], grants]
    if token["agent"]:
        columns.append(f"as {token['agent']}")
    if expires:
        columns.append(f"until {expires:%F %R}")
    return "  ".join(filter(None, columns))


def _parse_lifetime(text: str) -> timedelta:
    """Parses the value of `--expires`, such as `30d`."""
    if not (match := re.fullmatch(r"([1-9][0-9]{0,5})([smhd])", text)):
        raise InvalidInput(f"--expires looks like 30d, 12h, 15m or 90s, not {text!r}")
    return timedelta(**{_DURATION_UNITS[match[2]]: int(match[1])})
