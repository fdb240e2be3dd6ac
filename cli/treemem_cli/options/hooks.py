"""Declares the `hooks` command."""

from treemem_cli.options import AddCommand, int_between

DEFAULT_TIMEOUT_SECONDS = 10


def hooks_command(add: AddCommand) -> None:
    """Adds `hooks`. With no action, it prints the settings."""
    hooks = add(
        "hooks",
        "hooks.command:hooks",
        "print or install the hooks that give Claude Code a memory",
        "",
        "--install",
        "--install --settings ~/.claude/settings.json",
        "--uninstall",
    )
    actions = hooks.add_mutually_exclusive_group()
    for flag, summary in (
        ("--install", "add the hooks to the settings file"),
        ("--uninstall", "take them out of it again"),
        ("--flush", "send the project's captured events now, or say why that fails"),
    ):
        actions.add_argument(flag, action="store_true", help=summary)
    # `run` is taken: it names the function that runs a command.
    actions.add_argument(
        "--run",
        dest="run_hook",
        action="store_true",
        help="handle the event on stdin; Claude Code calls this",
    )
    hooks.add_argument(
        "--settings", metavar="FILE", help="the file (default: the project's .claude/settings.local.json)"
    )
    hooks.add_argument("--space", help="the space (default: one for each project)")
    hooks.add_argument("--dir", help="use the local stack in this folder, even if TREEMEM_URL is set")
    hooks.add_argument(
        "--timeout",
        type=int_between(1, 600),
        default=DEFAULT_TIMEOUT_SECONDS,
        metavar="SECONDS",
        help=f"the longest that a session's start waits for memory (default: {DEFAULT_TIMEOUT_SECONDS})",
    )
