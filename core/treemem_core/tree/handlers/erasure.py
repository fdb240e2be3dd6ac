"""Handles the erasure of one node, which spreads to every node that may repeat its content."""

from treemem_core.tree import change_links
from treemem_core.tree.draft import Draft
from treemem_core.tree.handlers.edits import existing_node
from treemem_core.tree.handlers.registry import handles
from treemem_core.tree.state import Change, ClearHistory, NodeState, Tree
from treemem_schemas.events import Entry, Erased


@handles(Erased)
def erase(tree: Tree, entry: Entry, data: Erased) -> list[Change]:
    """Erases a node and its copies, a turn's facts or a fact's turns, and the summaries that used any.

    The nodes that an erased summary had absorbed become active again.
    """
    draft = Draft(tree, entry)
    named = _with_copies(draft, [existing_node(tree, data)], with_summaries=False)
    linked: list[NodeState] = []
    for node in named:
        usage = draft.usage(node.id)
        if node.layer == "observation":
            linked += draft.nodes(usage.derived)
        elif not node.overview:  # erasing an overview must not take a whole session with it
            sources = draft.nodes([*usage.inputs, *node.sources])
            linked += [source for source in sources if source.layer == "observation"]
    erased = _with_copies(draft, [*named, *linked], with_summaries=True)
    for node in erased:
        draft.usage(node.id).erased = entry.position
        if node.status != "erased":
            draft.revise(node, status="erased", content=None, purged=None)
    for node in erased:
        change_links.unlink_from(draft, node)
        for source in draft.nodes(node.sources if node.type == "summary" else []):
            if source.status == "archived" and source.absorbed_by == node.id:
                draft.mark(source, status="active", archived_at=None, absorbed_by=None)
    return [*draft.changes(), ClearHistory(dict.fromkeys(node.id for node in erased))]


def _with_copies(draft: Draft, nodes: list[NodeState], with_summaries: bool) -> list[NodeState]:
    """Returns these nodes with their copies, originals and merged duplicates, and theirs in turn.

    `with_summaries` adds every summary and experience that has ever had one of them as a source.
    """
    reached = {node.id: node for node in nodes}
    to_visit = list(reached.values())
    origins: dict[str, set[str]] = {}
    while to_visit:
        node = to_visit.pop()
        neighbours = [old for old in draft.nodes(node.supersedes) if old.merged]
        neighbours += draft.nodes([node.superseded_by] if node.merged and node.superseded_by else [])
        neighbours += draft.nodes([node.copy_of] if node.copy_of else [])
        for other in draft.nodes(draft.usage(node.id).derived):
            if other.id not in origins:
                origins[other.id] = set(other.origins)
            if node.id in origins[other.id] or (with_summaries and other.type in ("summary", "experience")):
                neighbours.append(other)
        for other in neighbours:
            if other.id not in reached:
                reached[other.id] = other
                to_visit.append(other)
    return list(reached.values())
