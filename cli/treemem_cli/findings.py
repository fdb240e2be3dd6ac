"""Implements `findings`, which lists the contradictions and suspect texts that upkeep has found."""

from argparse import Namespace

from treemem import Memory
from treemem_cli.output import one_line, print_json
from treemem_schemas.api import LATEST


def findings(arguments: Namespace) -> None:
    """Prints each open finding with its nodes, newest first."""
    with Memory(arguments.space) as memory:
        found = memory.findings(limit=arguments.limit, after=LATEST)
    if arguments.json:
        print_json(found)
        return
    lines = []
    for finding in found:
        lines.append(f"{finding.time:%F %T}  {finding.kind}")
        lines += [f"  {node.id}  {node.source:<8}{one_line(node.text)}" for node in finding.nodes]
    print("\n".join(lines) or "Nothing found.")
