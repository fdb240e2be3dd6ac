"""A space's tree, as JSON or as Markdown."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from operator import attrgetter

import orjson
from pydantic import BaseModel

from treemem_core.tree.state import NodeState, Tree
from treemem_core.tree.views import TreeView, to_claim_status, to_snapshot
from treemem_schemas import ids
from treemem_schemas.api.transfer import FORMAT_VERSION, TREE_FORMAT

_UNSEEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# What marks up anywhere; what starts a block; and what makes a bare address a link.
_MARKUP = re.compile(r"[\\`*_\[\]#|~$]|^[-+=:]|:(?=//)|(?<=www)\.")
_NUMBERED = re.compile(r"^([0-9]+)([.)])")


def as_json(tree: Tree, now: datetime) -> Iterator[bytes]:
    view, children = TreeView(tree), _children(tree)

    def nested(parent_id: str | None) -> Iterator[bytes]:
        yield b',"children":['
        for number, node in enumerate(children.get(parent_id, ())):
            yield b",\n" if number else b"\n"
            yield orjson.dumps(view.fields(node))[:-1]
            yield from nested(node.id)
        yield b"]}"

    head = {
        "format": TREE_FORMAT,
        "version": FORMAT_VERSION,
        "tenant": tree.space.tenant,
        "space": tree.space.name,
        "exported_at": now,
        "position": tree.space.position,
        "tasks": [view.task(task) for task in tree.tasks.values()],
        "claims": [to_claim_status(claim, now).model_dump(exclude={"won"}) for claim in tree.claims.values()],
        "snapshots": list(map(to_snapshot, tree.snapshots)),
    }
    yield orjson.dumps(head, default=BaseModel.model_dump)[:-1]
    yield from nested(None)
    yield b"\n"


def as_markdown(tree: Tree, now: datetime) -> Iterator[bytes]:
    view, children = TreeView(tree), _children(tree)

    def section(branch: NodeState) -> Iterator[str]:
        parts = branch.path.split("/")
        yield f"\n{'#' * min(len(parts) + 1, 6)} {_plain(' / '.join(map(ids.unescape_segment, parts)))}\n"
        if task := tree.tasks.get(branch.id):
            yield f"\nStatus: {task.status}." + (f" Stage: {_plain(task.stage)}.\n" if task.stage else "\n")
        below = children.get(branch.id, [])
        for number, node in enumerate(node for node in below if node.layer != "branch"):
            yield "\n" * (number == 0) + _bullet(node, view.weight(node))
        for node in below:
            yield from section(node) if node.layer == "branch" else ()

    yield f"# {_plain(tree.space.name)}\n\nExported on {now:%F at %R} UTC.\n".encode()
    for top in children.get(None, ()):
        yield from map(str.encode, section(top))


def _children(tree: Tree) -> dict[str | None, list[NodeState]]:
    found: dict[str | None, list[NodeState]] = defaultdict(list)
    for node in sorted(tree.nodes.values(), key=attrgetter("created_position", "id")):
        if node.status != "erased":
            found[node.parent_id].append(node)
    return found


def _bullet(node: NodeState, weight: float) -> str:
    content = node.content or {}
    notes = [
        node.status if node.status != "active" else "",
        "purged" if node.purged else "",
        "pinned" if node.pinned else "",
        f"key {node.key}" if node.key else "",
        *(f"tag {tag}" for tag in content.get("tags", ())),
        node.at.date().isoformat(),
        f"weight {weight:.2f}",
        node.id,
    ]
    lines = [_plain(line) for line in content.get("text", "").splitlines() if line.strip()]
    label = _plain(content.get("speaker", "").strip() or node.role or node.type)
    # The notes come first, so that no text can pass for them.
    return "\\\n  ".join([f"- **{label}** ({_plain(', '.join(filter(None, notes)))})", *lines]) + "\n"


def _plain(text: str) -> str:
    """One line that Markdown shows as it is."""
    line = _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], " ".join(text.splitlines()).strip())
    return html.escape(_NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", line)), quote=False)
