"""Keeps the category of a node, which is part of its content and so is erased and purged with it."""

from collections.abc import Mapping
from dataclasses import replace

from treemem_core.tree.draft import Draft
from treemem_core.tree.state import Content


def categorise(draft: Draft, categories: Mapping[str, str]) -> None:
    """Gives nodes their categories, passing over any node that is missing or has no content.

    Not even a node's position changes, so that a log whose content is blanked folds to the same shape.
    """
    for node in draft.nodes(categories):
        if node.content and node.content.get("category") != categories[node.id]:
            draft.put(replace(node, content=node.content | {"category": categories[node.id]}))


def without_category(content: Content | None) -> Content:
    """Returns the part of a node's content that its writer gave."""
    return {name: value for name, value in (content or {}).items() if name != "category"}
