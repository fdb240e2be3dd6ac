"""`import` and `export`."""

from treemem_cli.options import Add


def transfer_commands(add: Add) -> None:
    pass
