"""Declares the operator's commands for tenants' quotas and keys."""

import re
from argparse import ArgumentTypeError

from treemem_cli.options import AddCommand, int_between

NO_QUOTA = "none"
_SIZE = re.compile(r"[0-9]{1,18} ?B?|[0-9]{1,18}(\.[0-9]+)? ?[KMGT]i?B", re.IGNORECASE)
_THOUSANDS = re.compile(r"(?<=[0-9]),(?=[0-9]{3}(?![0-9]))")
_MAX_BYTES = 10**15


def quota_command(add: AddCommand) -> None:
    """Adds `treemem quota`."""
    quota = add(
        "quota",
        "quota",
        "show or set how much tenants may store and write",
        "",
        "--tenant acme --stored-bytes 10GB --events-per-second 200",
        "--tenant acme --events-per-second none",
        json=True,
    )
    quota.add_argument("--tenant", help="the tenant (default: list every tenant that has a quota)")
    quota.add_argument("--stored-bytes", type=_size, metavar="SIZE", help="such as 500MB or 2GiB, or none")
    quota.add_argument("--events-per-second", type=_rate, metavar="N", help="a whole number, or none")


def key_commands(add: AddCommand) -> None:
    """Adds the subcommands of `treemem key`."""
    show = add("show", "keys", "print a tenant's key, for a client that writes to Kafka", "--tenant acme")
    add("rotate", "keys", "encrypt every tenant's key with the present master key")
    add("seal-archive", "keys", "encrypt what was archived before encryption was turned on")
    destroy = add("destroy", "keys", "erase a tenant, and make its backups unreadable", "--tenant acme --yes")
    destroy.add_argument("--yes", action="store_true", help="go ahead; without it, only say what is lost")
    for command in (show, destroy):
        command.add_argument("--tenant", required=True)


def _rate(text: str) -> int | str:
    return NO_QUOTA if text.lower() == NO_QUOTA else int_between(1, 10**9)(_THOUSANDS.sub("", text))


def _size(text: str) -> int | str:
    from pydantic import ByteSize, TypeAdapter  # slow to import

    if text.lower() == NO_QUOTA:
        return NO_QUOTA
    plain = _THOUSANDS.sub("", text)
    if (
        _SIZE.fullmatch(plain)
        and 0 < (size := int(TypeAdapter(ByteSize).validate_python(plain))) <= _MAX_BYTES
    ):
        return size
    raise ArgumentTypeError(
        f"expected a size from 1 to 1000TB, such as 500MB or 2GiB, or {NO_QUOTA}, not {text!r}"
    )
