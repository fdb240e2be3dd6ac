"""Implements `watch`, which prints a space's changes as they happen."""

import sys
from argparse import Namespace

from treemem import Change, Memory
from treemem_cli.output import one_line, print_json, print_progress


def watch(arguments: Namespace) -> None:
    """Prints each change until the command is interrupted."""
    filters = {"task": arguments.task, "type": arguments.type, "agent": arguments.agent}
    with Memory(arguments.space) as memory, memory.watch(arguments.since, **filters) as changes:
        print_progress(f"Watching from {changes.position}. Ctrl-C stops.")
        for change in changes:
            if arguments.json:
                print_json(change)
            else:
                print(_describe(change))
            sys.stdout.flush()


def _describe(change: Change) -> str:
    """Returns a line for the change, and an indented line for each of its nodes."""
    heading = [change.position, f"{change.time:%F %T}", change.type]
    if change.agent:
        heading.append(f"by {change.agent}")
    if change.task:
        heading.append(f"in {change.task}")
    nodes = [f"  {node.id}  {node.type:<12}{node.status:<12}{one_line(node.text)}" for node in change.nodes]
    return "\n".join(["  ".join(heading), *nodes])
