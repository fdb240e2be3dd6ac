"""Implements `steps` and `mark`, which show a task's plan and set the status of a step."""

from argparse import Namespace

from treemem import Memory
from treemem_cli.output import one_line, print_json


def steps(arguments: Namespace) -> None:
    """Prints a task's steps in reading order, each with its status and its result."""
    with Memory(arguments.space) as memory:
        plan = memory.steps(arguments.task, as_of=arguments.as_of)
    if arguments.json:
        print_json(plan)
        return
    lines = [
        f"{step.status:<9}{'  ' * step.number.count('.')}{step.number} {one_line(step.title)}"
        + (f" → {one_line(step.result)}" if step.result else "")
        for step in plan
    ]
    print("\n".join(lines) or "The task has no plan.")


def mark(arguments: Namespace) -> None:
    """Sets the status of a step, and returns once that is applied."""
    with Memory(arguments.space) as memory:
        memory.mark(arguments.task, arguments.step, arguments.status, arguments.result).wait()
