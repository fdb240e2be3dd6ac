"""Exports a space's tree as JSON or as Markdown."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from operator import attrgetter
from textwrap import indent

import orjson
from pydantic import BaseModel

from treemem_core.graph.view import GraphView
from treemem_core.prompts.step_view import StepView
from treemem_core.tree.plans import reading_order
from treemem_core.tree.state import NodeState, Tree
from treemem_core.tree.views import to_claim_status, to_snapshot
from treemem_schemas import ids
from treemem_schemas.api import FORMAT_VERSION, TREE_FORMAT

# Control characters, and those that change the direction of text.
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Characters that are markup anywhere, that start a block, or that turn a bare address into a link.
_MARKUP = re.compile(r"[\\`*_\[\]#|~$]|^[-+=:]|:(?=//)|(?<=www)\.")
# The start of an item of a numbered list.
_NUMBERED = re.compile(r"^([0-9]+)([.)])")


def as_json(tree: Tree, now: datetime) -> Iterator[bytes]:
    """Yields the tree as one JSON object, in pieces, with each node's `children` nested in it."""
    view, children = StepView(tree), _children_by_parent(tree)

    def children_as_json(parent_id: str | None) -> Iterator[bytes]:
        """Yields the `children` field of an object that has been left open, and then closes the object."""
        yield b',"children":['
        for number, node in enumerate(children.get(parent_id, ())):
            yield b",\n" if number else b"\n"
            yield orjson.dumps(view.fields(node))[:-1]
            yield from children_as_json(node.id)
        yield b"]}"

    graph = GraphView.of_tree(tree, now)
    head = {
        "format": TREE_FORMAT,
        "version": FORMAT_VERSION,
        "tenant": tree.space.tenant,
        "space": tree.space.name,
        "exported_at": now,
        "position": tree.space.position,
        "tasks": [view.task(task) for task in tree.tasks.values()],
        "plans": {task.name: view.steps(task) for task in tree.tasks.values() if task.steps},
        "claims": [to_claim_status(claim, now).model_dump(exclude={"won"}) for claim in tree.claims.values()],
        "snapshots": list(map(to_snapshot, tree.snapshots)),
        "entities": list(map(graph.entity, graph.search(None))),
        "relations": list(map(graph.relation, graph.edges)),
    }
    yield orjson.dumps(head, default=BaseModel.model_dump)[:-1]
    yield from children_as_json(None)
    yield b"\n"


def as_markdown(tree: Tree, now: datetime) -> Iterator[bytes]:
    """Yields the tree as Markdown, in pieces: a heading for each branch, and a bullet for each other node."""
    view, children = StepView(tree), _children_by_parent(tree)

    statuses = {step.id: step.status for task in tree.tasks.values() for step in view.steps(task)}

    def bullets(nodes: list[NodeState], depth: int) -> Iterator[str]:
        """Yields a bullet for each node, with what hangs from a step nested under it."""
        for node in sorted(nodes, key=reading_order):
            yield indent(_bullet(node, view.weight(node), statuses.get(node.id)), "  " * depth)
            yield from bullets(children.get(node.id, []), depth + 1)

    def section(branch: NodeState) -> Iterator[str]:
        parts = branch.path.split("/")
        title = _escape_markdown(" / ".join(map(ids.unescape_segment, parts)))
        yield f"\n{'#' * min(len(parts) + 1, 6)} {title}\n"
        if task := tree.tasks.get(branch.id):
            yield f"\nStatus: {task.status}." + (
                f" Stage: {_escape_markdown(task.stage)}.\n" if task.stage else "\n"
            )
        below = children.get(branch.id, [])
        if leaves := [node for node in below if node.layer != "branch"]:
            yield "\n"
            yield from bullets(leaves, 0)
        for node in below:
            if node.layer == "branch":
                yield from section(node)

    yield f"# {_escape_markdown(tree.space.name)}\n\nExported on {now:%F at %R} UTC.\n".encode()
    for top in children.get(None, ()):
        yield from map(str.encode, section(top))
    yield from map(str.encode, _graph_as_markdown(GraphView.of_tree(tree, now)))


def _graph_as_markdown(graph: GraphView) -> Iterator[str]:
    """Yields a section with the entities that have aliases, and one with every relation, past ones too."""
    if entities := [entity for entity in map(graph.entity, graph.search(None)) if entity.aliases]:
        yield "\n## Aliases\n\n"
        for entity in entities:
            yield f"- **{_escape_markdown(entity.label)}**: {_escape_markdown(', '.join(entity.aliases))}\n"
    if graph.edges:
        yield "\n## Relations\n\n"
    for one in map(graph.relation, graph.edges):
        period = f"from {one.valid_from.date()}" + (
            f" until {one.valid_until.date()}" if one.valid_until else ""
        )
        words = _escape_markdown(f"{one.subject_label} → {one.relation} → {one.object_label}")
        yield f"- ({', '.join([period, *one.sources])}) {words}\n"


def _children_by_parent(tree: Tree) -> dict[str | None, list[NodeState]]:
    """Returns the nodes that are not erased, by their parent's id, in order of creation."""
    by_parent: dict[str | None, list[NodeState]] = defaultdict(list)
    for node in sorted(tree.nodes.values(), key=attrgetter("created_position", "id")):
        if node.status != "erased":
            # What hung from an erased step moves to its branch.
            is_orphan = node.parent_id and tree.nodes[node.parent_id].status == "erased"
            by_parent[ids.branch_id(node.path) if is_orphan else node.parent_id].append(node)
    return by_parent


def _bullet(node: NodeState, weight: float, step_status: str | None) -> str:
    """Returns a node as a list item: who said it, some notes in brackets, and then its text."""
    content = node.content or {}
    notes = [
        f"step {node.step_number}: {step_status}" if step_status else "",
        node.status if node.status != "active" else "",
        "purged" if node.purged else "",
        "pinned" if node.pinned else "",
        f"key {node.key}" if node.key and not node.is_step else "",
        *(f"tag {tag}" for tag in content.get("tags", ())),
        node.at.date().isoformat(),
        f"weight {weight:.2f}",
        node.id,
    ]
    lines = [_escape_markdown(line) for line in content.get("text", "").splitlines() if line.strip()]
    label = _escape_markdown(content.get("speaker", "").strip() or node.role or node.type)
    # The notes come first, so that no stored text can pass for them.
    return (
        "\\\n  ".join([f"- **{label}** ({_escape_markdown(', '.join(filter(None, notes)))})", *lines]) + "\n"
    )


def _escape_markdown(text: str) -> str:
    """Returns a text as one line that Markdown shows literally, with invisible characters spelled out."""
    line = _INVISIBLE.sub(lambda match: ascii(match[0])[1:-1], " ".join(text.splitlines()).strip())
    return html.escape(_NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", line)), quote=False)
