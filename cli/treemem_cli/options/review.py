"""Declares the commands that list what upkeep found doubtful."""

from treemem_cli.options import AddCommand, int_between


def review_commands(add: AddCommand) -> None:
    """Adds the commands that list what upkeep found doubtful."""
    summary = "list the contradictions and suspect texts that upkeep has found"
    findings = add("findings", "findings", summary, "", "--json", space=True, json=True)
    findings.add_argument(
        "--limit", type=int_between(1, 1000), default=100, metavar="N", help="at most N (default: 100)"
    )
