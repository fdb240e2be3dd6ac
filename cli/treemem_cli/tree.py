"""Implements `tree`, which draws a space's nodes under the branches of their paths."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from treemem import Memory, Node, NotFound
from treemem_cli.output import escape_controls, one_line, print_json
from treemem_schemas import ids
from treemem_schemas.api import LATEST
from treemem_schemas.fields import Status

_BAR_CHARS = 5
_TEXT_CHARS = 80


@dataclass
class _Branch:
    """Holds the nodes at one path, and the branches below it. `--json` prints these fields by name."""

    name: str
    path: str
    weight: float = 0.0
    """The weight of the heaviest node at or below this path."""
    nodes: list[Node] = field(default_factory=list)
    branches: dict[str, "_Branch"] = field(default_factory=dict)


def tree(arguments: Namespace) -> None:
    """Prints a space's tree, or one task's part of it, as it is now or was at `--as-of`."""
    with Memory(arguments.space) as memory:
        status: Status | None = None if arguments.all else "active"
        nodes = memory.nodes(status, task=arguments.task, as_of=arguments.as_of, after=LATEST)
        tasks = [] if arguments.as_of else memory.tasks()
    if arguments.task and not (nodes or arguments.as_of or arguments.task in [task.name for task in tasks]):
        raise NotFound(f"there is no task {arguments.task!r}; leave out --task to see them all")
    root = _build_tree(arguments.space, nodes)
    if arguments.json:
        print_json(root)
        return
    labels = {}
    for task in tasks:
        if task.status != "open":
            labels[ids.task_path(task.name)] = str(task.status)
        elif task.stage:
            labels[ids.task_path(task.name, task.stage)] = "current stage"
    title = root.name if nodes else f"{root.name} is empty"
    print("\n".join([title, *_draw_branch(root, labels, arguments.limit)]))


def _build_tree(space: str, nodes: list[Node]) -> _Branch:
    """Groups nodes by their paths. At every level, the heaviest nodes and branches come first."""
    root = _Branch(space, "", max((node.weight for node in nodes), default=0.0))
    for node in sorted(nodes, key=lambda node: node.weight, reverse=True):
        branch = root
        for path in ids.lineage(node.path):
            name = ids.unescape_segment(path.rpartition("/")[2])
            branch = branch.branches.setdefault(name, _Branch(name, path, node.weight))
        branch.nodes.append(node)
    return root


def _draw_branch(branch: _Branch, labels: dict[str, str], limit: int) -> Iterator[str]:
    """Yields the lines below a branch: up to `limit` nodes, then each sub-branch with its path's label."""
    # Each child is its own line, and the lines that are drawn under it.
    children: list[tuple[str, Iterable[str]]] = [(_format_node(node), ()) for node in branch.nodes[:limit]]
    if (hidden := len(branch.nodes) - limit) > 0:
        children.append((f"… and {hidden:,} more", ()))
    for child in branch.branches.values():
        heading = f"{child.name}/  {child.weight:.2f}  {labels.get(child.path, '')}".rstrip()
        children.append((escape_controls(heading), _draw_branch(child, labels, limit)))
    for number, (heading, lines_below) in enumerate(children, start=1):
        connector, indent = ("└── ", "    ") if number == len(children) else ("├── ", "│   ")
        yield connector + heading
        yield from (indent + line for line in lines_below)


def _format_node(node: Node) -> str:
    """Returns a node's line: its weight as a bar and as a number, its kind and state, and its text."""
    bar = ("█" * round(node.weight * _BAR_CHARS)).ljust(_BAR_CHARS, "░")
    traits: list[str] = [f"step {node.step_number}" if node.step_number else node.role or node.type]
    if node.pinned:
        traits.append("pinned")
    if node.status != "active":
        traits.append(node.status)
    return f"{bar} {node.weight:.2f}  {', '.join(traits)}: {one_line(node.text, _TEXT_CHARS)}".rstrip()
