"""Holds a handler for each event type, which says what an event of that type changes in a tree."""

# Importing a module registers its handlers.
from treemem_core.tree.handlers import edits, erasure, extractions, markers, statements, tasks, undo, upkeep  # noqa: F401
