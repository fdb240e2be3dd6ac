"""Declares the command that prints a space's changes as they happen."""

from treemem_cli.options import AddCommand


def watch_commands(add: AddCommand) -> None:
    """Adds the command that prints a space's changes as they happen."""
    summary = "print a space's changes as they happen"
    examples = ("", "--since start --type constraint --json")
    watch = add("watch", "watch", summary, *examples, space=True, json=True)
    watch.add_argument("--since", metavar="POSITION", help="begin after it, or at `start` (default: now)")
    watch.add_argument("--task", help="only changes to this task")
    watch.add_argument("--type", action="append", help="only this type of change or of node; may be repeated")
    watch.add_argument("--agent", help="only changes that this agent made")
