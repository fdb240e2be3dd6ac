"""Implements the command `lessons`."""

from argparse import Namespace

from treemem import Memory
from treemem_cli.output import one_line, print_json
from treemem_schemas.api import LATEST


def lessons(arguments: Namespace) -> None:
    """Prints the lessons that fit a goal, an error or a tool, best first."""
    with Memory(arguments.space) as memory:
        hits = memory.lessons(
            arguments.query, arguments.tool, arguments.limit, task=arguments.task, after=LATEST
        )
    if arguments.json:
        print_json(hits)
        return
    lines = []
    for hit in hits:
        lines.append(f"{hit.score:5.2f}  {hit.id}")
        lines += [" " * 7 + one_line(line, len(line)) for line in hit.text.splitlines()]
    print("\n".join(lines) or "No lesson fits.")
