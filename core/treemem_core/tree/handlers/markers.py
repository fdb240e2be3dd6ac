"""Handles the events that change no record where they stand."""

from treemem_core.tree.handlers.registry import handles
from treemem_core.tree.state import Change, Tree
from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Blanked, Data, Entry, ErasedAll, Exported, Imported, SessionEnded, Skipped


@handles(Exported, Imported, SessionEnded, ErasedAll, Blanked)
def no_change(tree: Tree, entry: Entry, data: Data) -> list[Change]:
    """Changes nothing, so the event leaves only its line in the journal.

    The end of a session changes when extraction is due. `erase_all` acts on the events before it, through
    `erasure.after_reset`.
    """
    return []


@handles(Skipped)
def skip(tree: Tree, entry: Entry, data: Skipped) -> list[Change]:
    """Checks that a skip names an earlier event. `fold.skipped_positions` does the skipping itself."""
    if data.position >= entry.position:
        raise InvalidInput("only an earlier event can be skipped")
    return []
