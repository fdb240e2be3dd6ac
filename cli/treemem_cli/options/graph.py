"""Declares the commands that write and read entities and their relations."""

from treemem_cli.options import AddCommand


def graph_commands(add: AddCommand) -> None:
    """Adds the commands that write and read entities and their relations."""
