"""`mcp`."""

from treemem_cli.options import Add


def mcp_command(add: Add) -> None:
    pass
