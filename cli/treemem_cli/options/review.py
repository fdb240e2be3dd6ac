"""Declares the commands that list what upkeep found doubtful, and what tasks have taught."""

from treemem_cli.options import AddCommand, int_between


def review_commands(add: AddCommand) -> None:
    """Adds the commands that list what upkeep found doubtful, and what tasks have taught."""
    summary = "list the contradictions and suspect texts that upkeep has found"
    findings = add("findings", "findings", summary, "", "--json", space=True, json=True)
    findings.add_argument(
        "--limit", type=int_between(1, 1000), default=100, metavar="N", help="at most N (default: 100)"
    )
    summary = "list what worked and failed for a like goal, error or tool"
    examples = ('"Book a flight to Rome"', "install --tool pip")
    lessons = add("lessons", "lessons", summary, *examples, space=True, json=True)
    lessons.add_argument("query", nargs="?", default="", help="a goal, an error or a command")
    lessons.add_argument("--tool", help="only lessons about this tool or program")
    lessons.add_argument("--task", help="the task whose outcome the lessons are credited with")
    lessons.add_argument(
        "--limit", type=int_between(1, 100), default=3, metavar="N", help="at most N (default: 3)"
    )
