"""Parses the command line, runs the chosen subcommand, and turns its errors into one line each."""

import gc
import io
import os
import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from importlib import import_module

from treemem_cli.options import Parser, command_adder
from treemem_cli.options.attachments import attachment_command
from treemem_cli.options.graph import graph_commands
from treemem_cli.options.hooks import hooks_command
from treemem_cli.options.mcp import mcp_command
from treemem_cli.options.operating import operator_commands, token_commands
from treemem_cli.options.review import review_commands
from treemem_cli.options.running import role_commands, stack_commands
from treemem_cli.options.spaces import space_commands
from treemem_cli.options.tenants import key_commands, quota_command
from treemem_cli.options.transfer import transfer_commands
from treemem_cli.options.watch import watch_commands
from treemem_schemas.errors import TreememError

# A batch of events is thousands of objects that are freed together, so searching them for cycles is wasted.
_GC_THRESHOLD_OBJECTS = 100_000
# These are the statuses that a shell reports for a process that SIGINT or SIGPIPE has killed.
_EXIT_INTERRUPTED = 130
_EXIT_BROKEN_PIPE = 141
_EXAMPLES = """examples:
  treemem up --detach && eval "$(treemem env)"
  treemem remember --space alice --type constraint --task laptops "Budget is at most 5000"
  treemem recall --space alice budget
  treemem tree --space alice
  treemem verify
"""


def parser() -> ArgumentParser:
    """Builds the parser of the whole command line."""
    root = Parser(
        "treemem",
        description="Memory for AI agents that can always be rebuilt.",
        epilog=_EXAMPLES,
        formatter_class=RawDescriptionHelpFormatter,
    )
    commands = root.add_subparsers(title="commands", metavar="COMMAND", required=True)
    add = command_adder(commands)
    stack_commands(add)
    space_commands(add)
    watch_commands(add)
    graph_commands(add)
    review_commands(add)
    transfer_commands(add)
    attachment_command(add)
    mcp_command(add)
    hooks_command(add)
    operator_commands(add)
    quota_command(add)
    role_commands(add)
    token = commands.add_parser("token", help="create, list and revoke the API's tokens")
    token_commands(command_adder(token.add_subparsers(metavar="ACTION", required=True)))
    key = commands.add_parser("key", help="show, rotate and destroy the keys that encrypt the log")
    key_commands(command_adder(key.add_subparsers(metavar="ACTION", required=True)))
    return root


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one subcommand, and returns its exit status. Only that subcommand's module is imported."""
    arguments = parser().parse_args(argv)
    gc.set_threshold(_GC_THRESHOLD_OBJECTS)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # An encoding such as GBK has no emoji.
    module, function = arguments.run.split(":")
    try:
        status = getattr(import_module(f"treemem_cli.{module}"), function)(arguments) or 0
        sys.stdout.flush()
        return status
    except TreememError as error:
        cause = str(error)
    except ModuleNotFoundError as error:
        cause = f"this command needs {error.name}; install treemem with its extra: pip install '.[server]'"
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python's last flush at exit must not fail a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _EXIT_BROKEN_PIPE
    except OSError as error:
        cause = str(error)
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    print(f"treemem: {cause}", file=sys.stderr)
    return 1
