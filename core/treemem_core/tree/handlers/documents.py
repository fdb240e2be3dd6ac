"""Handles the events that store, replace and forget documents."""

from collections.abc import Collection

from treemem_core.tree import forgetting
from treemem_core.tree.documents import is_passage, link_to_document
from treemem_core.tree.draft import Draft, stored_content
from treemem_core.tree.handlers.registry import handles
from treemem_core.tree.handlers.statements import store_statement
from treemem_core.tree.state import Change, NodeState, Tree
from treemem_schemas.errors import Conflict, NotFound
from treemem_schemas.events import AboutDocument, DocumentForgotten, DocumentStored, Entry, PassageStored


@handles(PassageStored)
def store_passage(tree: Tree, entry: Entry, data: PassageStored) -> list[Change]:
    """Stores a passage. One that is written again keeps its importance and its pin."""
    node_id = data.subject(entry.event.id)
    old = tree.nodes.get(node_id)
    changes = store_statement(
        tree,
        entry,
        data,
        in_current_stage=False,
        type="observation",
        source=data.known_source(),
        content=stored_content(data.content),
        **({"importance": old.importance, "pinned": old.pinned} if old else {}),
    )
    return [*changes, link_to_document(node_id, data.branch_path())]


@handles(DocumentStored)
def store_document(tree: Tree, entry: Entry, data: DocumentStored) -> list[Change]:
    """Makes the listed passages the document, and forgets its others.

    Another writer may have removed a listed passage since it was stored. It then comes back, unless it was
    erased, so that of two versions that are written at once the one that ends last is whole.
    """
    draft, listed = Draft(tree, entry), dict.fromkeys(data.passages)
    passages = _all_passages(tree, draft, data)
    for node_id in listed:
        node = passages.get(node_id)
        if node is None or node.purged:
            raise Conflict(f"the document lacks the passage {node_id}; add the document again")
        if node.is_hidden:
            forgetting.restore(draft, node)
        elif node.status == "discarded":
            draft.revise(node, status="quarantined" if node.screening == "held" else "active")
    _forget(draft, [node for node in passages.values() if node.id not in listed])
    return draft.changes()


@handles(DocumentForgotten)
def forget_document(tree: Tree, entry: Entry, data: DocumentForgotten) -> list[Change]:
    """Forgets every passage of a document."""
    draft = Draft(tree, entry)
    _forget(draft, _all_passages(tree, draft, data).values())
    return draft.changes()


def _all_passages(tree: Tree, draft: Draft, data: AboutDocument) -> dict[str, NodeState]:
    """Returns, by id, every passage that a document has ever had. Raises `NotFound` if it has had none."""
    usage = tree.usage.get(data.subject(draft.entry.event.id))
    # A memory that cites the document's branch is in that list too.
    nodes = [node for node in draft.nodes(usage.derived if usage else []) if is_passage(node)]
    if not nodes:
        raise NotFound(f"there is no document {data.name!r} in this {'task' if data.task else 'space'}")
    return {node.id: node for node in nodes}


def _forget(draft: Draft, passages: Collection[NodeState]) -> None:
    for passage in passages:
        forgetting.forget(draft, draft.node(passage.id))
