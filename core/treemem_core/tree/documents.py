"""Recognises the passages of documents without reading their content, and ties each to its document.

A document is a branch. The `derived` list in the branch's usage holds every passage that it has ever had.
"""

from treemem_core.tree.state import Link, NodeState
from treemem_schemas import ids


def is_passage(node: NodeState) -> bool:
    """Returns whether a node is a passage of a document.

    Any other observation has a role, or was written as a memory and so is offered to extraction.
    """
    if node.layer != "observation" or node.role or node.stated or not node.key:
        return False
    return ids.is_in_document(node.path)


def link_to_document(passage_id: str, path: str) -> Link:
    """Returns the change that lists a passage among those of the document at a path."""
    return Link(ids.branch_id(path), "derived", passage_id)
