"""Runs the command `attachment`."""

import sys
from argparse import Namespace

from treemem import Memory
from treemem._download import open_output
from treemem_cli.output import pluralise
from treemem_schemas.errors import InvalidInput


def attachment(arguments: Namespace) -> None:
    """Writes an attachment's bytes to a file, or to standard output unless that is a terminal."""
    to_file = arguments.output != "-"
    if not to_file and sys.stdout.isatty():
        raise InvalidInput("an attachment's bytes are not for a terminal; give --output FILE, or use a pipe")
    with Memory(arguments.space) as memory:
        data = memory.attachment(arguments.sha256)
    with open_output(arguments.output if to_file else sys.stdout.buffer) as output:
        output.write(data)
    if to_file:
        print(f"Wrote {pluralise(len(data), 'byte')} to {arguments.output}.")
