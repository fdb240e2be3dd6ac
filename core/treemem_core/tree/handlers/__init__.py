"""Holds a handler for each event type, which says what an event of that type changes in a tree."""

# Importing a module registers its handlers.
from treemem_core.tree.handlers import (  # noqa: F401
    consolidation,
    documents,
    edits,
    erasure,
    extractions,
    forgetting,
    markers,
    plans,
    statements,
    tasks,
    undo,
    upkeep,
)
