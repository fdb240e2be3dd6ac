"""Reads the command line. A command's module is imported only when it runs."""

import gc
import os
import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from importlib import import_module

from treemem_cli.options import Parser, adder
from treemem_cli.options.mcp import mcp_command
from treemem_cli.options.operating import operator_commands, token_commands
from treemem_cli.options.running import role_commands, stack_commands
from treemem_cli.options.spaces import space_commands
from treemem_cli.options.transfer import transfer_commands
from treemem_schemas.errors import TreememError

_OBJECTS_BEFORE_COLLECTING = 100_000
_EXAMPLES = """examples:
  treemem up --detach && eval "$(treemem env)"
  treemem remember --space alice --type constraint --task laptops "Budget is at most 5000"
  treemem recall --space alice budget
  treemem tree --space alice
  treemem verify
"""


def parser() -> ArgumentParser:
    top = Parser(
        "treemem",
        description="Memory for AI agents that can always be rebuilt.",
        epilog=_EXAMPLES,
        formatter_class=RawDescriptionHelpFormatter,
    )
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for group in (
        stack_commands,
        space_commands,
        transfer_commands,
        mcp_command,
        operator_commands,
        role_commands,
    ):
        group(adder(commands))
    token = commands.add_parser("token", help="make, list and revoke the API's tokens")
    token_commands(adder(token.add_subparsers(metavar="ACTION", required=True)))
    return top


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    # A batch is thousands of objects that are freed together. Looking for cycles in them is wasted time.
    gc.set_threshold(_OBJECTS_BEFORE_COLLECTING)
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
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        cause = str(error)
    except KeyboardInterrupt:
        return 130
    print(f"treemem: {cause}", file=sys.stderr)
    return 1
