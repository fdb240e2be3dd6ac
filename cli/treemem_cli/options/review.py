"""Declares the commands that list what upkeep found doubtful."""

from treemem_cli.options import AddCommand


def review_commands(add: AddCommand) -> None:
    """Adds the commands that list what upkeep found doubtful."""
