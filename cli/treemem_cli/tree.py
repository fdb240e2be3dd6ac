"""`tree`."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass, field

from treemem import Memory, Node, NotFound
from treemem_cli.output import escape_controls, one_line, print_json
from treemem_schemas import ids
from treemem_schemas.api.common import LATEST
from treemem_schemas.fields import Status

_BAR, _TEXT_WIDTH = 5, 80


@dataclass
class _Branch:
    """It weighs what its heaviest node does."""

    name: str
    path: str
    weight: float = 0.0
    nodes: list[Node] = field(default_factory=list)
    branches: dict[str, "_Branch"] = field(default_factory=dict)


def tree(arguments: Namespace) -> None:
    with Memory(arguments.space) as memory:
        status: Status | None = None if arguments.all else "active"
        nodes = memory.nodes(status, task=arguments.task, as_of=arguments.as_of, after=LATEST)
        tasks = [] if arguments.as_of else memory.tasks()
    if arguments.task and not (nodes or arguments.as_of or arguments.task in [task.name for task in tasks]):
        raise NotFound(f"there is no task {arguments.task!r}; leave out --task to see them all")
    root = _grown(arguments.space, nodes)
    if arguments.json:
        return print_json(root)
    notes = {ids.task_path(t.name, t.stage): "current stage" for t in tasks if t.stage and t.status == "open"}
    notes |= {ids.task_path(task.name): task.status for task in tasks if task.status != "open"}
    return print("\n".join([root.name + " is empty" * (not nodes), *_lines(root, notes, arguments.limit)]))


def _grown(name: str, nodes: list[Node]) -> _Branch:
    """Heaviest first, at every level."""
    root = _Branch(name, "", max((node.weight for node in nodes), default=0.0))
    for node in sorted(nodes, key=lambda node: node.weight, reverse=True):
        branch = root
        for path in ids.lineage(node.path):
            part = ids.unescape_segment(path.rpartition("/")[2])
            branch = branch.branches.setdefault(part, _Branch(part, path, node.weight))
        branch.nodes.append(node)
    return root


def _lines(branch: _Branch, notes: dict[str, str], most: int) -> Iterator[str]:
    items = [(_leaf(node), iter(())) for node in branch.nodes[:most]]
    if (more := len(branch.nodes) - most) > 0:
        items.append((f"… and {more:,} more", iter(())))
    below = [
        (
            escape_controls(f"{one.name}/  {one.weight:.2f}  {notes.get(one.path, '')}".rstrip()),
            _lines(one, notes, most),
        )
        for one in branch.branches.values()
    ]
    for left, (head, rest) in zip(range(len(items) + len(below), 0, -1), [*items, *below], strict=True):
        yield ("├── " if left > 1 else "└── ") + head
        yield from (("│   " if left > 1 else "    ") + line for line in rest)


def _leaf(node: Node) -> str:
    bar = ("█" * round(node.weight * _BAR)).ljust(_BAR, "░")
    marks = [node.role or node.type, *["pinned"] * node.pinned, *[node.status] * (node.status != "active")]
    return f"{bar} {node.weight:.2f}  {', '.join(marks)}: {one_line(node.text, _TEXT_WIDTH)}".rstrip()
